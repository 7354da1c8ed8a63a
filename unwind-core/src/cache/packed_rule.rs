//! A rule in 20 bytes, so that a cache entry takes half a cache line.

use crate::cache::frame_word::FrameWord;
use crate::cache::plan;
use crate::{Answer, Arch, FrameKind, Location, Method, Register, Rule};

// What the rule keeps in the spare bits of its frame's word: its plan, the kinds of its three
// locations, one flag, and the operand of the frame pointer's location.
const PLAN_SHIFT: u32 = 8;
const RETURN_ADDRESS_KIND_SHIFT: u32 = 24;
const FP_KIND_SHIFT: u32 = 26;
const THUMB_FP_KIND_SHIFT: u32 = 28;
const FOR_INDIRECT_CALLS: u64 = 1 << 30;
const FP_OPERAND_SHIFT: u32 = 32;

/// A rule with its [`plan`], or the mark of a root.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PackedRule {
    /// The [`FrameWord`]. As bytes, it needs no padding.
    word: [u8; 8],
    sp_offset: i32,
    return_address_operand: i32,
    thumb_fp_operand: i16,
    base: Register,
}

/// A location as two bits for its kind, and an operand: an offset, a register's number or 0.
fn pack(location: Location) -> (u64, i32) {
    match location {
        Location::Saved(offset) => (0, offset),
        Location::Register(register) => (1, register.number().into()),
        Location::Unchanged => (2, 0),
        Location::Unknown => (3, 0),
    }
}

#[inline(always)]
fn unpack(kind: u64, operand: i32) -> Location {
    match kind & 3 {
        0 => Location::Saved(operand),
        1 => Location::Register(Register::new(operand as u16)),
        2 => Location::Unchanged,
        _ => Location::Unknown,
    }
}

impl PackedRule {
    pub(crate) const ROOT: Self = Self {
        word: ((plan::ROOT as u64) << PLAN_SHIFT).to_le_bytes(),
        sp_offset: 0,
        return_address_operand: 0,
        thumb_fp_operand: 0,
        base: Register::new(0),
    };

    #[inline]
    pub(crate) fn new<A: Arch>(rule: &Rule) -> Self {
        let (base, sp_offset) = rule.caller_sp();
        let (return_address_kind, return_address_operand) = pack(rule.return_address());
        let (fp_kind, fp_operand) = pack(rule.frame_pointer());
        // A rule has no Thumb frame pointer whose offset needs more than 16 bits.
        let (thumb_fp_kind, thumb_fp_operand) = pack(rule.thumb_frame_pointer());
        let frame = FrameWord::new(FrameKind::Return, rule.method());
        let word = frame.with_exact_sp(rule.is_sp_exact()).with_guess(rule.is_guessed()).0
            | u64::from(plan::of::<A>(rule)) << PLAN_SHIFT
            | return_address_kind << RETURN_ADDRESS_KIND_SHIFT
            | fp_kind << FP_KIND_SHIFT
            | thumb_fp_kind << THUMB_FP_KIND_SHIFT
            | (fp_operand as u64) << FP_OPERAND_SHIFT;
        Self {
            word: word.to_le_bytes(),
            sp_offset,
            return_address_operand,
            thumb_fp_operand: thumb_fp_operand as i16,
            base,
        }
    }

    /// This rule, for use only if the caller has made no direct call. Only the general step looks
    /// at that, so the rule loses its plan.
    #[cold]
    pub(crate) fn for_indirect_calls(mut self) -> Self {
        let without_plan = self.frame_word().0 & !(u64::from(!plan::NEEDS_CALL) << PLAN_SHIFT);
        self.word = (without_plan | FOR_INDIRECT_CALLS).to_le_bytes();
        self
    }

    #[inline(always)]
    pub(crate) fn is_for_indirect_calls(&self) -> bool {
        self.frame_word().0 & FOR_INDIRECT_CALLS != 0
    }

    /// The answer that was packed.
    #[inline]
    pub(crate) fn answer(&self) -> Answer {
        if self.has(plan::ROOT) {
            return Answer::Root;
        }
        let word = self.frame_word();
        let return_address =
            unpack(word.0 >> RETURN_ADDRESS_KIND_SHIFT, self.return_address_operand);
        let rule = Rule::new(self.method(), self.base, self.sp_offset, return_address)
            .with_frame_pointer(unpack(word.0 >> FP_KIND_SHIFT, frame_pointer_offset(word)))
            .with_thumb_frame_pointer(self.thumb_frame_pointer());
        let rule = if word.is_sp_exact() { rule } else { rule.with_inexact_sp() };
        Answer::Rule(if word.is_guessed() { rule.guessed() } else { rule })
    }

    /// The word of the frame that the rule finds.
    #[inline(always)]
    pub(crate) fn frame_word(&self) -> FrameWord {
        FrameWord(u64::from_le_bytes(self.word))
    }

    #[inline(always)]
    fn method(&self) -> Method {
        self.frame_word().method()
    }

    /// Whether the rule's plan has any of these bits.
    #[inline(always)]
    pub(crate) fn has(&self, bits: u8) -> bool {
        self.frame_word().0 & u64::from(bits) << PLAN_SHIFT != 0
    }

    #[inline(always)]
    pub(crate) fn add_to_plan(&mut self, bits: u8) {
        self.word = (self.frame_word().0 | u64::from(bits) << PLAN_SHIFT).to_le_bytes();
    }

    #[inline(always)]
    pub(crate) fn sp_offset(&self) -> i32 {
        self.sp_offset
    }

    #[inline(always)]
    pub(crate) fn thumb_frame_pointer(&self) -> Location {
        unpack(self.frame_word().0 >> THUMB_FP_KIND_SHIFT, self.thumb_fp_operand.into())
    }

    /// Whether it is the rule of a function that has saved nothing: it counts exactly from SP, and
    /// leaves the return address in LR and the frame pointers as they are.
    #[inline(always)]
    pub(crate) fn is_for_leaf<A: Arch>(&self) -> bool {
        let word = self.frame_word();
        let is_in_link =
            match unpack(word.0 >> RETURN_ADDRESS_KIND_SHIFT, self.return_address_operand) {
                Location::Register(holder) => Some(holder) == A::LR,
                location => location == Location::Unchanged,
            };
        let frame_pointers = [unpack(word.0 >> FP_KIND_SHIFT, 0), self.thumb_frame_pointer()];
        is_in_link
            && frame_pointers == [Location::Unchanged; 2]
            && (self.base, word.is_sp_exact()) == (A::SP, true)
            && self.sp_offset >= 0
            && !self.is_for_indirect_calls()
    }

    /// Where a simple rule has its return address, from the caller's SP.
    #[inline(always)]
    pub(crate) fn return_address_offset<A: Arch>(&self) -> i32 {
        plan::fixed_return_address_offset::<A>().unwrap_or(self.return_address_operand)
    }

    /// Where the lowest of a simple rule's slots is, from the caller's SP.
    #[inline(always)]
    pub(crate) fn lowest_offset(&self) -> i32 {
        let frame_pointer = frame_pointer_offset(self.frame_word());
        self.return_address_operand.min(frame_pointer).min(self.thumb_fp_operand.into())
    }
}

/// For the word of a simple rule, or of a frame that such a rule found: where the callee saved the
/// frame pointer, from the frame's SP. It is 0 if the callee left the frame pointer alone.
#[inline(always)]
pub(crate) fn frame_pointer_offset(word: FrameWord) -> i32 {
    (word.0 >> FP_OPERAND_SHIFT) as i32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arm, X86_64};

    fn check(rule: Rule) {
        for rule in [rule, rule.with_inexact_sp(), rule.guessed()] {
            for mut packed in [PackedRule::new::<X86_64>(&rule), PackedRule::new::<Arm>(&rule)] {
                packed.add_to_plan(!plan::ROOT);
                assert_eq!(packed.answer(), Answer::Rule(rule));
                let word = packed.frame_word();
                assert_eq!((word.kind(), word.gap()), (FrameKind::Return, None));
                assert!(word.has_sp() && !word.is_thumb());
            }
        }
    }

    #[test]
    fn every_rule_comes_back() {
        let [low, high] = [0, u16::MAX].map(|number| Location::Register(Register::new(number)));
        let others = [low, high, Location::Unchanged, Location::Unknown];
        let slots = [i32::MIN, -0x8001, -0x8000, -8, 0, 0x7fff, 0x8000, i32::MAX];
        let locations = || slots.into_iter().map(Location::Saved).chain(others);
        for (&method, offset) in Method::ALL.iter().zip(slots.into_iter().cycle()) {
            for return_address in locations() {
                let rule = Rule::new(method, Register::new(offset as u16), offset, return_address);
                for rule in locations().map(|location| rule.with_frame_pointer(location)) {
                    locations().for_each(|location| check(rule.with_thumb_frame_pointer(location)));
                }
            }
        }
        assert_eq!(PackedRule::ROOT.answer(), Answer::Root);
    }
}
