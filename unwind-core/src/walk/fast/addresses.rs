//! A shortcut to the bare addresses of a stack whose rules are all cached.

use core::ops::ControlFlow;

use super::HIGHEST_SP;
use super::loops::CarriedRegisters;
use crate::cache::packed_rule::frame_pointer_offset;
use crate::cache::plan;
use crate::model::memory::read_word;
use crate::unwinder::cursor::Cursor;
use crate::{Arch, CodeMap, Memory, Registers, Unwinder, Workspace};

impl<A: Arch, S> Workspace<A, S> {
    /// Calls `visit` with each caller's return address, Thumb bit included, by the rules that the last
    /// [`Walk`](crate::Walk) with this unwinder and code map left here. That spares the set-up of
    /// a walk, which on a short stack costs more than the steps.
    ///
    /// It says whether it got to the root, or to where `visit` broke. If not, a rule was missing,
    /// unusual or not from a table, and you must start again with a walk. It ignores resume points.
    /// `signature_bits` are as for
    /// [`with_pointer_auth_mask`](crate::WalkOptions::with_pointer_auth_mask).
    #[inline(always)]
    #[must_use]
    pub fn for_each_cached_caller(
        &mut self,
        unwinder: &impl Unwinder<A>,
        code: &(impl CodeMap + ?Sized),
        memory: &impl Memory,
        registers: &Registers<A>,
        signature_bits: u64,
        mut visit: impl FnMut(u64) -> ControlFlow<()>,
    ) -> bool {
        let Some(tag) = self.owners.latest_tag(code.version(), unwinder.cache_key()) else {
            return false;
        };
        let (cache, _) = self.store.open::<A>(tag);
        let (at, memory) = (Cursor::start(registers, memory), &memory.quick_part());
        let Some(mut entry) = cache.get::<A>(&at).filter(|_| at.sp <= HIGHEST_SP) else {
            return false;
        };
        let mut now = CarriedRegisters {
            sp: at.sp,
            fp: at.fp,
            thumb_fp: at.thumb_fp,
            highest_sp: at.top.min(HIGHEST_SP),
            address_mask: !signature_bits,
        };
        // Where the frame pointer was last saved, or 0 while `now` has its value.
        let mut fp_slot = 0;
        loop {
            let rule = entry.rule();
            let found = if rule.has(plan::PLAIN) {
                now.by_sp::<A>(memory, &rule)
            } else if rule.has(plan::FROM_FP | plan::FROM_THUMB_FP)
                && !rule.has(plan::NEEDS_CALL)
                && rule.frame_word().is_sp_exact()
                && !rule.frame_word().is_guessed()
            {
                if fp_slot != 0 {
                    let Some(fp) = read_word::<A>(memory, fp_slot) else { return false };
                    (now.fp, fp_slot) = (fp, 0);
                }
                now.by_frame_pointer::<A>(memory, &rule)
            } else {
                return rule.has(plan::ROOT);
            };
            let Some(found) = found else { return false };
            // An entry vouches that its address is code.
            let Some(caller) = cache.caller_of::<A>(entry, found.return_address) else {
                return false;
            };
            (entry, now) = (caller, found.registers);
            let offset = frame_pointer_offset(rule.frame_word());
            if offset != 0 {
                fp_slot = now.sp.wrapping_add_signed(offset.into());
            }
            if visit(found.return_address).is_break() {
                return true;
            }
        }
    }
}
