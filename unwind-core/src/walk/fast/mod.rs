//! The walk while every rule is cached and simple.
//!
//! Whatever it cannot accept it leaves to the general step, which alone decides that a walk has failed.

mod loops;

use core::convert::Infallible;

use self::loops::{Carried, Found};
use super::{MAX_FRAMES, Walk};
use crate::cache::frame_word::{Facts, Traits};
use crate::cache::plan;
use crate::cache::records::{Record, Records};
use crate::cache::table::Slot;
use crate::model::memory::read_word;
use crate::unwinder::cursor::UNKNOWN;
use crate::unwinder::step::Scene;
use crate::{Arch, CodeMap, Frame, Memory, ReturnSite, Unwinder};

/// From here down, adding a rule's offset to SP cannot wrap.
const HIGHEST_SP: u64 = u64::MAX - (1 << 32);

/// Why the warm loop ended.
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

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'_, A, U, M> {
    /// Writes the frames that follow the present one to `buffer`, and returns their number.
    #[inline(always)]
    pub(super) fn follow_cached_rules(&mut self, buffer: &mut [Frame]) -> (usize, Pause) {
        let (scene, memory, at) = (&self.scene, self.memory, &mut self.at);
        let options = &scene.options;
        if options.observer.is_some() || options.skip > 0 || at.sp > HIGHEST_SP {
            return (0, Pause::NotSimple);
        }
        let Some(entry) = scene.cache.get::<A>(at) else { return (0, Pause::NoRule) };
        let resume_point = scene.next_resume_point::<A>(at);
        let room = buffer.len().min((MAX_FRAMES - 1).saturating_sub(at.depth) as usize);
        let mut now = Carried {
            sp: at.sp,
            fp: at.fp,
            thumb_fp: at.thumb_fp,
            highest_sp: resume_point.map_or(at.top, |point| point.sp).min(HIGHEST_SP),
            address_mask: scene.strip::<A>(u64::MAX),
        };
        let mut run = Run {
            scene,
            memory,
            now: &mut now,
            awaits_resume_point: resume_point.is_some(),
            buffer: buffer.get_mut(..room).unwrap_or_default(),
            count: 0,
            count_at_fp: 0,
        };
        let Err(pause) = run.go::<A>(entry, at.is_sp_exact);
        match pause {
            Pause::Root | Pause::Full => run.now.fp = UNKNOWN,
            Pause::NoRule | Pause::NotSimple => run.load_frame_pointer::<A>(),
        }
        if let Some(last) = run.buffer.get(run.count.wrapping_sub(1)) {
            at.return_to::<A>(last.address | u64::from(last.is_thumb()));
            (at.sp, at.fp, at.thumb_fp) = (run.now.sp, run.now.fp, run.now.thumb_fp);
            at.is_sp_exact = !last.facts.traits().has(Traits::SP_AT_LEAST);
            (at.method, at.follows_call, at.stalls) =
                (last.method(), last.method().needs_call(), 0);
            at.depth += run.count as u32;
        }
        (run.count, pause)
    }
}

/// The loop's state.
struct Run<'a, 'b, M> {
    scene: &'b Scene<'a>,
    memory: &'b M,
    now: &'b mut Carried,
    awaits_resume_point: bool,
    buffer: &'b mut [Frame],
    count: usize,
    /// What `count` was when the frame pointer was last up to date.
    count_at_fp: usize,
}

/// A step that is ready but for the check on its address.
struct Next<'a> {
    found: Found,
    entry: Option<Slot<'a>>,
    facts: Facts,
    needs_call: bool,
}

impl<'a, M: Memory> Run<'a, '_, M> {
    /// Lets a tight loop go as far as it can, takes the one step that it could not, and so on.
    #[inline(always)]
    fn go<A: Arch>(
        &mut self,
        mut entry: Slot<'a>,
        mut is_sp_exact: bool,
    ) -> Result<Infallible, Pause> {
        loop {
            if entry.has(plan::PLAIN) && is_sp_exact {
                let (free, passed);
                free = self.buffer.get_mut(self.count..).unwrap_or_default();
                (passed, entry) =
                    self.now.through_plain_frames::<A>(self.memory, &self.scene.cache, entry, free);
                self.count += passed;
            }
            let next = match self.scene.records {
                _ if self.awaits_resume_point => self.by_rule::<A>(entry, is_sp_exact),
                _ if entry.has(plan::ROOT) => return Err(Pause::Root),
                Some(records) if entry.has(plan::RECORD) => self.past_records::<A>(entry, records),
                _ => self.by_rule::<A>(entry, is_sp_exact),
            };
            let Next { found, entry: caller, facts, needs_call } = next?;

            // An entry vouches that its address is code, and may know that a call precedes it.
            if caller.is_none_or(|caller| needs_call && !caller.has(plan::FOLLOWS_CALL))
                && !is_return_site::<A>(self.scene.code, found.return_address, needs_call, caller)
            {
                return Err(Pause::NotSimple);
            }
            let no_room = if caller.is_some() { Pause::Full } else { Pause::NotSimple };
            self.now.move_to::<A>(&found, facts, self.buffer.get_mut(self.count).ok_or(no_room)?);
            self.count += 1;
            is_sp_exact = !facts.traits().has(Traits::SP_AT_LEAST);
            entry = caller.ok_or(Pause::NoRule)?;
        }
    }

    #[inline(always)]
    fn by_rule<A: Arch>(&mut self, callee: Slot<'a>, is_sp_exact: bool) -> Result<Next<'a>, Pause> {
        let (rule, cache) = (callee.rule(), &self.scene.cache);
        let found = if rule.has(plan::FROM_SP) && is_sp_exact {
            self.now.by_sp::<A>(self.memory, &rule)
        } else if rule.has(plan::FROM_FP | plan::FROM_THUMB_FP)
            // A bound for SP cannot tell whether a resume point was met.
            && (rule.is_sp_exact() || !self.awaits_resume_point)
        {
            self.load_frame_pointer::<A>();
            self.now.by_frame_pointer::<A>(self.memory, &rule)
        } else {
            None
        };
        let found = found.ok_or(Pause::NotSimple)?;
        let entry = (cache.same_caller(callee, found.return_address))
            .or_else(|| cache.other_caller::<A>(callee, found.return_address));
        Ok(Next { found, entry, facts: rule.facts(), needs_call: rule.has(plan::NEEDS_CALL) })
    }

    /// Goes through the callers that are among the `records`, and adds the first that is not.
    #[inline(always)]
    fn past_records<A: Arch>(
        &mut self,
        first: Slot<'a>,
        records: Records<'_>,
    ) -> Result<Next<'a>, Pause> {
        self.load_frame_pointer::<A>();
        let free = self.buffer.get_mut(self.count..).unwrap_or_default();
        let (passed, last) =
            self.now.through_records::<A>(self.memory, records, Record::of(&first.rule()), free);
        self.count += passed;
        self.count_at_fp = self.count;

        let found = self.now.by_record::<A>(self.memory).ok_or(Pause::NotSimple)?;
        if self.count == self.buffer.len()
            && records.get(found.return_address, last.refusal()).is_some()
        {
            return Err(Pause::Full);
        }
        let entry = self.scene.cache.caller::<A>(found.return_address);
        if let Some(entry) = entry.filter(|entry| entry.has(plan::RECORD)) {
            records.insert(found.return_address, Record::of(&entry.rule()));
        }
        Ok(Next { found, entry, facts: last.facts(), needs_call: last.needs_call() })
    }

    /// Most frames never need it, so it is read only now, from where it was last saved.
    #[inline(always)]
    fn load_frame_pointer<A: Arch>(&mut self) {
        let frames = self.buffer.get(self.count_at_fp..self.count).unwrap_or_default();
        if let Some(frame) = frames.iter().rfind(|frame| frame.facts.frame_pointer_offset() != 0) {
            let slot = frame.sp.wrapping_add_signed(frame.facts.frame_pointer_offset().into());
            self.now.fp = read_word::<A>(self.memory, slot).unwrap_or(UNKNOWN);
        }
        self.count_at_fp = self.count;
    }
}

/// Asks the code map about a return address with its Thumb bit, and tells its entry the outcome.
#[cold]
#[inline(never)]
fn is_return_site<A: Arch>(
    code: &dyn CodeMap,
    return_address: u64,
    needs_call: bool,
    entry: Option<Slot<'_>>,
) -> bool {
    let thumb_bit = return_address & u64::from(A::THUMB_FP.is_some());
    let address = return_address ^ thumb_bit;
    let is_plausible =
        address.checked_sub(1).and_then(|call| code.code_at(call)).is_some_and(|code| {
            !needs_call || code.return_site::<A>(address, thumb_bit == 1) != ReturnSite::Implausible
        });
    if let Some(entry) = entry.filter(|_| is_plausible && needs_call) {
        entry.note_follows_call();
    }
    is_plausible
}
