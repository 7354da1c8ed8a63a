//! The walk while every rule is cached and simple.
//!
//! Whatever it cannot accept it leaves to the general step, which alone decides that a walk has failed.

use super::stride::Carried;
use super::{MAX_FRAMES, Walk};
use crate::cache::Slot;
use crate::cursor::UNKNOWN;
use crate::facts::Traits;
use crate::records::Record;
use crate::step::Scene;
use crate::{Arch, CodeMap, Frame, Memory, ReturnSite, Unwinder, plan};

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
        if options.observer.is_some() || options.skip > 0 || !(1..=HIGHEST_SP).contains(&at.sp) {
            return (0, Pause::NotSimple);
        }
        let Some(mut entry) = scene.cache.get::<A>(at) else { return (0, Pause::NoRule) };
        let Scene { cache, records, code, .. } = scene;
        let resume_point = at.next_resume_point(options.resume_points);
        let room = buffer.len().min((MAX_FRAMES - 1).saturating_sub(at.depth) as usize);
        let buffer = buffer.get_mut(..room).unwrap_or_default();
        let mut now = Carried {
            sp: at.sp,
            fp: at.fp,
            thumb_fp: at.thumb_fp,
            highest_sp: resume_point.map_or(at.top, |point| point.sp).min(HIGHEST_SP),
            address_mask: scene.strip::<A>(u64::MAX),
        };
        let (mut count, mut is_sp_exact) = (0, at.is_sp_exact);
        // How many frames had been written when `now.fp` was last up to date.
        let mut fp_count = 0;

        let pause = loop {
            if entry.has(plan::PLAIN) && is_sp_exact {
                let (free, passed);
                free = buffer.get_mut(count..).unwrap_or_default();
                (passed, entry) = now.through_plain_frames::<A>(memory, cache, entry, free);
                count += passed;
            }
            let rule = entry.rule();
            let (found, caller, facts, needs_call);
            if let Some(records) = *records
                && entry.has(plan::RECORD)
                && resume_point.is_none()
            {
                now.load_frame_pointer::<A>(memory, buffer.get(fp_count..count));
                let free = buffer.get_mut(count..).unwrap_or_default();
                let (passed, record) =
                    now.through_records::<A>(memory, records, Record::of(&rule), free);
                count += passed;
                fp_count = count;
                let Some(next) = now.by_record::<A>(memory) else { break Pause::NotSimple };
                (facts, needs_call) = (record.facts(), record.needs_call());
                (caller, found) = (cache.caller::<A>(next.return_address), next);
                if let Some(caller) = caller.filter(|caller| caller.has(plan::RECORD)) {
                    records.insert(found.return_address, Record::of(&caller.rule()));
                }
            } else {
                let next = if entry.has(plan::ROOT) && resume_point.is_none() {
                    break Pause::Root;
                } else if entry.has(plan::FROM_SP) && is_sp_exact {
                    now.by_sp::<A>(memory, &rule)
                } else if entry.has(plan::FROM_FP | plan::FROM_THUMB_FP)
                    // A bound for SP cannot tell whether a resume point was met.
                    && (rule.is_sp_exact() || resume_point.is_none())
                {
                    now.load_frame_pointer::<A>(memory, buffer.get(fp_count..count));
                    fp_count = count;
                    now.by_frame_pointer::<A>(memory, &rule)
                } else {
                    None
                };
                let Some(next) = next else { break Pause::NotSimple };
                (facts, needs_call) = (rule.facts(), entry.has(plan::NEEDS_CALL));
                found = next;
                caller = (cache.same_caller(entry, found.return_address))
                    .or_else(|| cache.other_caller::<A>(entry, found.return_address));
            }

            // An entry vouches that its address is code, and may know that a call precedes it.
            if caller.is_none_or(|caller| needs_call && !caller.has(plan::FOLLOWS_CALL))
                && !is_return_site::<A>(*code, found.return_address, needs_call, caller)
            {
                break Pause::NotSimple;
            }
            let Some(frame) = buffer.get_mut(count) else {
                break if caller.is_some() { Pause::Full } else { Pause::NotSimple };
            };
            now.move_to::<A>(&found, facts, frame);
            (count, is_sp_exact) = (count + 1, !facts.traits().has(Traits::SP_AT_LEAST));
            let Some(caller) = caller else { break Pause::NoRule };
            entry = caller;
        };

        if let Some(last) = buffer.get(count.wrapping_sub(1)) {
            match pause {
                Pause::Root | Pause::Full => now.fp = UNKNOWN,
                _ => now.load_frame_pointer::<A>(memory, buffer.get(fp_count..count)),
            }
            at.return_to::<A>(last.address | u64::from(last.is_thumb()));
            (at.sp, at.fp, at.thumb_fp) = (now.sp, now.fp, now.thumb_fp);
            (at.is_sp_exact, at.method) =
                (!last.facts.traits().has(Traits::SP_AT_LEAST), last.method());
            (at.follows_call, at.stalls) = (last.method().needs_call(), 0);
            at.depth += count as u32;
        }
        (count, pause)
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
