//! A shortcut to the bare addresses of a stack whose rules are all cached.

use super::loops::{CarriedRegisters, HIGHEST_SP};
use crate::cache::plan;
use crate::model::memory::read_word;
use crate::unwinder::cursor::{Cursor, MAX_FRAMES};
use crate::{Arch, CodeMap, Memory, Registers, Unwinder, Workspace};

impl<A: Arch, S> Workspace<A, S> {
    /// Puts each caller's return address in `buffer`, Thumb bit included, by the rules that the last
    /// [`Walk`](crate::Walk) with this unwinder and code map left here. That spares the set-up of
    /// a walk, which on a short stack costs more than the steps.
    ///
    /// It counts them, if it gets to the root or fills the buffer. If not, a rule was missing,
    /// unusual or not from a table, and you must start again with a walk. It ignores resume points,
    /// and is for a stack of this host. `signature_bits` are as for
    /// [`with_pointer_auth_mask`](crate::WalkOptions::with_pointer_auth_mask).
    #[inline(always)]
    pub fn cached_callers(
        &mut self,
        unwinder: &impl Unwinder<A>,
        code: &(impl CodeMap + ?Sized),
        memory: &impl Memory,
        registers: &Registers<A>,
        signature_bits: u64,
        buffer: &mut [usize],
    ) -> Option<usize> {
        let room = buffer.len().min(MAX_FRAMES as usize - 1);
        let buffer = buffer.get_mut(..room)?;
        let tag = self.owners.latest_tag(code.version(), unwinder.cache_key())?;
        let (cache, _) = self.store.open::<A>(tag);
        let (at, memory) = (Cursor::start(registers, memory), &memory.quick_part());
        let mut entry =
            cache.get_again::<A>(&at, &mut self.first_place).filter(|_| at.sp <= HIGHEST_SP)?;
        let (mut now, mut count) = (CarriedRegisters::of(&at, at.top, !signature_bits), 0);
        loop {
            if entry.has(plan::PLAIN) {
                let (free, passed) = (buffer.get_mut(count..)?, count);
                (count, entry) = now.through_plain_frames::<A>(memory, &cache, entry, free);
                count += passed;
            }
            let rule = entry.rule();
            let Some(slot) = buffer.get_mut(count).filter(|_| !rule.has(plan::ROOT)) else {
                return Some(count);
            };
            let is_proof = rule.frame_word().is_sp_exact() && !rule.frame_word().is_guessed();
            if !rule.has(plan::FROM_FP | plan::FROM_THUMB_FP)
                || rule.has(plan::NEEDS_CALL)
                || !is_proof
            {
                return None;
            }
            if now.fp_slot != 0 {
                (now.fp, now.fp_slot) = (read_word::<A>(memory, now.fp_slot)?, 0);
            }
            let found = now.by_frame_pointer::<A>(memory, &rule)?;
            // An entry vouches that its address is code.
            entry = cache.caller_of::<A>(entry, found.return_address)?;
            now.move_to::<A, _>(&found, rule.frame_word(), slot);
            count += 1;
        }
    }
}
