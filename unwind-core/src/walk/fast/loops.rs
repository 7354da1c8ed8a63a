//! One step by a simple rule, and the tight loops that take most of them.
//!
//! A step makes the same checks as `check.rs`, in a form that costs a few instructions; those that
//! depend on the rule alone were made when it got its [`plan`]. The loops call nothing and stop at
//! anything unusual, so that all their state stays in the processor's registers.

use core::hint::select_unpredictable;

use crate::cache::frame_word::FrameWord;
use crate::cache::packed_rule::{PackedRule, frame_pointer_offset};
use crate::cache::plan;
use crate::cache::records::{Record, Records};
use crate::cache::table::{Cache, EntryRef};
use crate::model::memory::read_word;
use crate::unwinder::cursor::{Cursor, known};
use crate::{Arch, Frame, Location, Memory};

/// From here down, adding a rule's offset to SP cannot wrap.
pub(super) const HIGHEST_SP: u64 = u64::MAX - (1 << 32);

/// The registers that go from frame to frame, and what bounds them.
#[derive(Clone, Copy)]
pub(super) struct CarriedRegisters {
    pub(super) sp: u64,
    /// Only a step by a record keeps it up to date. The others leave its slot in the frame's word.
    pub(super) fp: u64,
    /// Where the frame pointer was saved last, or 0, if the frames [forget](Slot::FORGETS_WORD) that.
    pub(super) fp_slot: u64,
    pub(super) thumb_fp: u64,
    pub(super) highest_sp: u64,
    pub(super) address_mask: u64,
}

/// A caller that has passed every check but that of its address.
pub(super) struct FoundCaller {
    /// With the Thumb bit.
    pub(super) return_address: u64,
    pub(super) registers: CarriedRegisters,
}

/// Where a loop puts a frame: whole, or as a bare return address.
pub(super) trait Slot {
    /// Whether the frame's word is lost, so that the loop must note where the frame pointer was saved.
    const FORGETS_WORD: bool;

    fn write<A: Arch>(&mut self, found: &FoundCaller, word: FrameWord);
}

impl Slot for Frame {
    const FORGETS_WORD: bool = false;

    #[inline(always)]
    fn write<A: Arch>(&mut self, found: &FoundCaller, word: FrameWord) {
        let thumb_bit = found.return_address & u64::from(A::HAS_THUMB);
        let (address, sp) = (found.return_address ^ thumb_bit, found.registers.sp);
        *self = Frame { address, sp, word: word.with_thumb(thumb_bit == 1) };
    }
}

impl Slot for usize {
    const FORGETS_WORD: bool = true;

    #[inline(always)]
    fn write<A: Arch>(&mut self, found: &FoundCaller, _: FrameWord) {
        *self = found.return_address as usize;
    }
}

/// Has `step` write one frame after another until it fails, and counts them. Going by pairs halves
/// the counting.
#[inline(always)]
fn fill<T>(buffer: &mut [T], mut step: impl FnMut(&mut T) -> Option<()>) -> usize {
    let (mut count, (pairs, rest)) = (0, buffer.as_chunks_mut());
    for [first, second] in pairs {
        if step(first).is_none() {
            return count;
        }
        if step(second).is_none() {
            return count + 1;
        }
        count += 2;
    }
    count + usize::from(rest.first_mut().and_then(step).is_some())
}

impl CarriedRegisters {
    #[inline(always)]
    pub(super) fn of(at: &Cursor, highest_sp: u64, address_mask: u64) -> Self {
        let (&Cursor { sp, fp, thumb_fp, .. }, highest_sp) = (at, highest_sp.min(HIGHEST_SP));
        Self { sp, fp, fp_slot: 0, thumb_fp, highest_sp, address_mask }
    }

    /// Steps while each rule is plain and each caller has an entry.
    ///
    /// Gives the number of frames, and the last one's entry.
    #[inline(never)]
    pub(super) fn through_plain_frames<'a, A: Arch>(
        &mut self,
        memory: &impl Memory,
        cache: &Cache<'a>,
        mut entry: EntryRef<'a>,
        buffer: &mut [impl Slot],
    ) -> (usize, EntryRef<'a>) {
        let (mut now, memory, mut count) = (*self, &memory.quick_part(), 0);
        // The innermost loop goes only by the last caller, and so needs few registers.
        let same = |entry, address| cache.same_caller(entry, address);
        let other = |entry, address| cache.other_caller::<A>(entry, address);
        loop {
            let free = buffer.get_mut(count..).unwrap_or_default();
            count += fill(
                free,
                #[inline(always)]
                |slot| now.step_plainly::<A>(memory, &mut entry, same, slot),
            );
            let Some(slot) = buffer.get_mut(count) else { break };
            let Some(()) = now.step_plainly::<A>(memory, &mut entry, other, slot) else { break };
            count += 1;
        }
        (self.sp, self.fp_slot, self.thumb_fp) = (now.sp, now.fp_slot, now.thumb_fp);
        (count, entry)
    }

    #[inline(always)]
    fn step_plainly<'a, A: Arch>(
        &mut self,
        memory: &impl Memory,
        entry: &mut EntryRef<'a>,
        caller_of: impl Fn(EntryRef<'a>, u64) -> Option<EntryRef<'a>>,
        slot: &mut impl Slot,
    ) -> Option<()> {
        let rule = Some(entry.rule()).filter(|rule| rule.has(plan::PLAIN))?;
        let found = self.by_sp::<A>(memory, &rule)?;
        *entry = caller_of(*entry, found.return_address)?;
        self.move_to::<A, _>(&found, rule.frame_word(), slot);
        Some(())
    }

    /// Steps while each caller is among the `records`.
    ///
    /// Gives the number of frames, and the last one's record.
    #[inline(never)]
    pub(super) fn through_records<A: Arch>(
        &mut self,
        memory: &impl Memory,
        records: Records<'_>,
        mut record: Record,
        buffer: &mut [Frame],
    ) -> (usize, Record) {
        let (mut now, memory, stop_bits) = (*self, &memory.quick_part(), record.stop_bits());
        let count = fill(
            buffer,
            #[inline(always)]
            |frame| {
                let found = now.by_record::<A>(memory)?;
                let next = records.get(found.return_address, stop_bits)?;
                now.move_to::<A, _>(&found, record.frame_word(), frame);
                record = next;
                Some(())
            },
        );
        (self.sp, self.fp) = (now.sp, now.fp);
        (count, record)
    }

    #[inline(always)]
    pub(super) fn by_sp<A: Arch>(
        &self,
        memory: &impl Memory,
        rule: &PackedRule,
    ) -> Option<FoundCaller> {
        self.with_caller_sp::<A>(memory, rule, self.sp.wrapping_add_signed(rule.sp_offset().into()))
    }

    #[inline(always)]
    pub(super) fn by_link<A: Arch>(&self, rule: &PackedRule, link: u64) -> Option<FoundCaller> {
        let sp = self.sp.wrapping_add_signed(rule.sp_offset().into());
        (sp <= self.highest_sp).then(|| Self { sp, ..*self }.returning_to::<A>(link))
    }

    #[inline(always)]
    pub(super) fn by_frame_pointer<A: Arch>(
        &self,
        memory: &impl Memory,
        rule: &PackedRule,
    ) -> Option<FoundCaller> {
        let is_thumb = A::HAS_THUMB && rule.has(plan::FROM_THUMB_FP);
        let sp = known(if is_thumb { self.thumb_fp } else { self.fp })?
            .wrapping_add_signed(rule.sp_offset().into());
        sp.checked_add_signed(rule.lowest_offset().into()).filter(|&slot| slot >= self.sp)?;
        self.with_caller_sp::<A>(memory, rule, sp)
    }

    #[inline(always)]
    pub(super) fn by_record<A: Arch>(&self, memory: &impl Memory) -> Option<FoundCaller> {
        if self.fp < self.sp || self.fp > self.highest_sp.saturating_sub(2 * A::WORD) {
            return None;
        }
        let fp = read_word::<A>(memory, self.fp)?;
        let return_address = read_word::<A>(memory, self.fp + A::WORD)?;
        Some(Self { sp: self.fp + 2 * A::WORD, fp, ..*self }.returning_to::<A>(return_address))
    }

    /// The caller with this SP. None of the rule's slots lies below the present SP.
    #[inline(always)]
    fn with_caller_sp<A: Arch>(
        &self,
        memory: &impl Memory,
        rule: &PackedRule,
        sp: u64,
    ) -> Option<FoundCaller> {
        if sp > self.highest_sp {
            return None;
        }
        let slot = |offset: i32| sp.wrapping_add_signed(offset.into());
        let return_address = read_word::<A>(memory, slot(rule.return_address_offset::<A>()))?;
        let thumb_fp = match rule.thumb_frame_pointer() {
            Location::Saved(offset) if A::HAS_THUMB => read_word::<A>(memory, slot(offset))?,
            _ => self.thumb_fp,
        };
        Some(Self { sp, thumb_fp, ..*self }.returning_to::<A>(return_address))
    }

    #[inline(always)]
    fn returning_to<A: Arch>(self, word: u64) -> FoundCaller {
        let mask = if A::SIGNS_RETURN_ADDRESSES { self.address_mask } else { u64::MAX };
        FoundCaller { return_address: word & mask, registers: self }
    }

    /// Writes the caller's frame and takes on its registers.
    #[inline(always)]
    pub(super) fn move_to<A: Arch, T: Slot>(
        &mut self,
        found: &FoundCaller,
        word: FrameWord,
        slot: &mut T,
    ) {
        slot.write::<A>(found, word);
        *self = found.registers;
        if T::FORGETS_WORD {
            let offset = frame_pointer_offset(word);
            let saved_at = self.sp.wrapping_add_signed(offset.into());
            self.fp_slot = select_unpredictable(offset != 0, saved_at, self.fp_slot);
        }
    }
}
