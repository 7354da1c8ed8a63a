//! The walk while every rule is cached and simple.
//!
//! Whatever it cannot accept it leaves to the general step, which alone decides that a walk has failed.

mod addresses;
mod loops;
mod one_frame;

use core::convert::Infallible;

use self::loops::{CarriedRegisters, FoundCaller, HIGHEST_SP};
pub(super) use self::one_frame::{entry_for_next_frame, next_frame};
use crate::cache::frame_word::FrameWord;
use crate::cache::packed_rule::frame_pointer_offset;
use crate::cache::plan;
use crate::cache::records::{Record, Records};
use crate::cache::table::EntryRef;
use crate::model::memory::read_word;
use crate::unwinder::context::Context;
use crate::unwinder::cursor::{Cursor, MAX_FRAMES, UNKNOWN};
use crate::{Arch, Frame, Memory, ReturnSite};

/// Why the fast walk has paused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    /// The present frame has no cached rule.
    NoRule,
    /// The present frame needs the general step.
    NotSimple,
    Root,
    /// The present frame has a caller, and the buffer has no room for it.
    Full,
}

/// What the walk will do if the buffer fills up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    Stop,
    ContinueLater,
}

/// Writes the frames that follow the one `at` to `buffer`, moves `at` to the last of them, and
/// returns their number. `link` is the LR of an interrupted first frame.
#[inline(always)]
pub(super) fn follow_cached_rules<A: Arch>(
    context: &Context<'_>,
    memory: &impl Memory,
    at: &mut Cursor,
    link: Option<u64>,
    buffer: &mut [Frame],
    when_full: WhenFull,
) -> (usize, Pause) {
    let options = &context.options;
    if options.observer.is_some() || options.skip > 0 || at.sp > HIGHEST_SP {
        return (0, Pause::NotSimple);
    }
    let Some(entry) = context.cache.get::<A>(at) else { return (0, Pause::NoRule) };
    let resume_point = context.next_resume_point::<A>(at);
    let room = buffer.len().min((MAX_FRAMES - 1).saturating_sub(at.depth) as usize);
    let highest_sp = resume_point.map_or(at.top, |point| point.sp);
    let mut now = CarriedRegisters::of(at, highest_sp, context.strip::<A>(u64::MAX));
    let mut walk = FastWalk {
        context,
        memory,
        now: &mut now,
        awaits_resume_point: resume_point.is_some(),
        buffer: buffer.get_mut(..room).unwrap_or_default(),
        count: 0,
        count_at_last_fp: 0,
    };
    let Err(pause) =
        walk.follow::<A>(entry, at.is_sp_exact, link.filter(|_| resume_point.is_none()));
    let fp = if pause == Pause::Root || (pause, when_full) == (Pause::Full, WhenFull::Stop) {
        // No step follows, so the frame pointer is not worth looking for.
        UNKNOWN
    } else {
        walk.load_frame_pointer::<A>();
        walk.now.fp
    };
    if let Some(last) = walk.buffer.get(walk.count.wrapping_sub(1)) {
        // Only a leaf's step can leave SP where it is.
        at.stalls = u8::from(link.is_some() && last.sp == at.sp);
        at.advance_to::<A>(last, walk.count as u32, fp, walk.now.thumb_fp);
    }
    (walk.count, pause)
}

struct FastWalk<'a, 'b, M> {
    context: &'b Context<'a>,
    memory: &'b M,
    now: &'b mut CarriedRegisters,
    awaits_resume_point: bool,
    buffer: &'b mut [Frame],
    count: usize,
    /// What `count` was when the frame pointer was last up to date.
    count_at_last_fp: usize,
}

/// A step that is ready but for the check on its address.
struct PendingStep<'a> {
    found: FoundCaller,
    entry: Option<EntryRef<'a>>,
    word: FrameWord,
    needs_call: bool,
}

impl<'a, M: Memory> FastWalk<'a, '_, M> {
    /// Lets a tight loop go as far as it can, takes the one step that it could not, and so on.
    #[inline(always)]
    fn follow<A: Arch>(
        &mut self,
        mut entry: EntryRef<'a>,
        mut is_sp_exact: bool,
        link: Option<u64>,
    ) -> Result<Infallible, Pause> {
        if let Some(link) = link.filter(|_| entry.rule().is_for_leaf::<A>()) {
            let found = self.now.by_link::<A>(&entry.rule(), link).ok_or(Pause::NotSimple)?;
            entry = self.take::<A>(self.step_to::<A>(entry, found))?;
        }
        loop {
            if entry.has(plan::PLAIN) && is_sp_exact {
                let (free, passed);
                free = self.buffer.get_mut(self.count..).unwrap_or_default();
                (passed, entry) = self.now.through_plain_frames::<A>(
                    self.memory,
                    &self.context.cache,
                    entry,
                    free,
                );
                self.count += passed;
            }
            let next = match self.context.records {
                _ if self.awaits_resume_point => self.by_rule::<A>(entry, is_sp_exact),
                _ if entry.has(plan::ROOT) => return Err(Pause::Root),
                Some(records) if entry.has(plan::RECORD) => self.past_records::<A>(entry, records),
                _ => self.by_rule::<A>(entry, is_sp_exact),
            };
            let next = next?;
            is_sp_exact = next.word.is_sp_exact();
            entry = self.take::<A>(next)?;
        }
    }

    /// Checks the caller's address, writes its frame, and gives its entry.
    #[inline(always)]
    fn take<A: Arch>(&mut self, step: PendingStep<'a>) -> Result<EntryRef<'a>, Pause> {
        let PendingStep { found, entry: caller, word, needs_call } = step;
        // An entry vouches that its address is code, and may know that a call precedes it.
        if caller.is_none_or(|caller| needs_call && !caller.has(plan::FOLLOWS_CALL))
            && !is_return_site::<A>(self.context, found.return_address, needs_call, caller)
        {
            return Err(Pause::NotSimple);
        }
        let no_room = if caller.is_some() { Pause::Full } else { Pause::NotSimple };
        self.now.move_to::<A, _>(&found, word, self.buffer.get_mut(self.count).ok_or(no_room)?);
        self.count += 1;
        caller.ok_or(Pause::NoRule)
    }

    #[inline(always)]
    fn by_rule<A: Arch>(
        &mut self,
        callee: EntryRef<'a>,
        is_sp_exact: bool,
    ) -> Result<PendingStep<'a>, Pause> {
        let rule = callee.rule();
        let found = if rule.has(plan::FROM_SP) && is_sp_exact {
            self.now.by_sp::<A>(self.memory, &rule)
        } else if rule.has(plan::FROM_FP | plan::FROM_THUMB_FP)
            // A bound for SP cannot tell whether a resume point was met.
            && (rule.frame_word().is_sp_exact() || !self.awaits_resume_point)
        {
            self.load_frame_pointer::<A>();
            self.now.by_frame_pointer::<A>(self.memory, &rule)
        } else {
            None
        };
        Ok(self.step_to::<A>(callee, found.ok_or(Pause::NotSimple)?))
    }

    #[inline(always)]
    fn step_to<A: Arch>(&self, callee: EntryRef<'a>, found: FoundCaller) -> PendingStep<'a> {
        let (rule, cache) = (callee.rule(), &self.context.cache);
        let entry = cache.caller_of::<A>(callee, found.return_address);
        PendingStep {
            found,
            entry,
            word: rule.frame_word(),
            needs_call: rule.has(plan::NEEDS_CALL),
        }
    }

    /// Goes through the callers that are among the `records`, and adds the first that is not.
    #[inline(always)]
    fn past_records<A: Arch>(
        &mut self,
        first: EntryRef<'a>,
        records: Records<'_>,
    ) -> Result<PendingStep<'a>, Pause> {
        self.load_frame_pointer::<A>();
        let free = self.buffer.get_mut(self.count..).unwrap_or_default();
        let (passed, last) =
            self.now.through_records::<A>(self.memory, records, Record::of(&first.rule()), free);
        self.count += passed;
        self.count_at_last_fp = self.count;

        let found = self.now.by_record::<A>(self.memory).ok_or(Pause::NotSimple)?;
        if self.count == self.buffer.len()
            && records.get(found.return_address, last.stop_bits()).is_some()
        {
            return Err(Pause::Full);
        }
        let entry = self.context.cache.caller::<A>(found.return_address);
        if let Some(entry) = entry.filter(|entry| entry.has(plan::RECORD)) {
            records.insert(found.return_address, Record::of(&entry.rule()));
        }
        Ok(PendingStep { found, entry, word: last.frame_word(), needs_call: last.needs_call() })
    }

    /// Brings the frame pointer up to date. Most frames never need it, so a step only notes where it
    /// was saved, and the youngest such slot is read here.
    #[inline(always)]
    fn load_frame_pointer<A: Arch>(&mut self) {
        let frames = self.buffer.get(self.count_at_last_fp..self.count).unwrap_or_default();
        if let Some(frame) = frames.iter().rfind(|frame| frame_pointer_offset(frame.word) != 0) {
            let slot = frame.sp.wrapping_add_signed(frame_pointer_offset(frame.word).into());
            self.now.fp = read_word::<A>(self.memory, slot).unwrap_or(UNKNOWN);
        }
        self.count_at_last_fp = self.count;
    }
}

/// Asks the code map about a return address with its Thumb bit, and tells its entry the outcome.
#[cold]
#[inline(never)]
fn is_return_site<A: Arch>(
    context: &Context<'_>,
    return_address: u64,
    needs_call: bool,
    entry: Option<EntryRef<'_>>,
) -> bool {
    let thumb_bit = return_address & u64::from(A::HAS_THUMB);
    let address = return_address ^ thumb_bit;
    let is_plausible =
        address.checked_sub(1).and_then(|call| context.code_at(call)).is_some_and(|code| {
            !needs_call
                || context.options.trusts_addresses
                || code.return_site::<A>(address, thumb_bit == 1) != ReturnSite::Implausible
        });
    if let Some(entry) = entry.filter(|_| is_plausible && needs_call) {
        entry.note_follows_call();
    }
    is_plausible
}
