//! The shape of a frame at one instruction, in terms of the function's entry.
//!
//! A [`State`](super::state::State) knows all that one path has computed. A shape keeps only what
//! the way to the caller depends on. So most of a function has one shape, and the shapes of two
//! paths that meet can be compared.

use unwind_core::{Abi, Arch, Architecture};

use crate::isa::effect::{NOWHERE, Reg};
use crate::machine::value::number;
use crate::os;

/// The most callee-saved registers that any ABI has on any architecture.
pub(crate) const MOST_SAVED: usize = {
    let (mut most, mut pair) = (0, 0);
    while pair < Abi::ALL.len() * Architecture::ALL.len() {
        let abi = Abi::ALL[pair % Abi::ALL.len()];
        let count = abi.callee_saved(Architecture::ALL[pair / Abi::ALL.len()]).len();
        most = if count > most { count } else { most };
        pair += 1;
    }
    most
};

/// An address in the stack. It counts from SP at the entry, or from SP just after the function
/// moved that by an unknown amount. The low bit says which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot(i32);

impl Spot {
    pub(crate) const UNKNOWN: Self = Self(i32::MIN);
    pub(crate) const ENTRY: Self = Self(0);
    pub(super) const REALIGNED: Self = Self(1);

    #[inline]
    pub(crate) fn plus(self, bytes: i32) -> Self {
        let sum = bytes.checked_mul(2).and_then(|amount| self.0.checked_add(amount));
        sum.filter(|_| self != Self::UNKNOWN).map_or(Self::UNKNOWN, Self)
    }

    /// How many bytes this lies above `other`, if both count from the same place.
    #[inline]
    pub(crate) fn above(self, other: Self) -> Option<i32> {
        let are_related =
            self != Self::UNKNOWN && other != Self::UNKNOWN && (self.0 ^ other.0) & 1 == 0;
        are_related.then_some((self.0 >> 1) - (other.0 >> 1))
    }

    #[inline]
    pub(crate) fn counts_from_entry(self) -> bool {
        self.above(Self::ENTRY).is_some()
    }

    pub(super) fn is_realigned(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A register that points into the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pointer {
    pub(crate) register: Reg,
    pub(crate) to: Spot,
    /// It is a frame pointer, and points at the caller's value of itself.
    pub(crate) is_at_record: bool,
}

impl Pointer {
    pub(super) const NONE: Self = Self::new(NOWHERE, Spot::UNKNOWN);

    pub(super) const fn new(register: Reg, to: Spot) -> Self {
        Self { register, to, is_at_record: false }
    }
}

/// A slot in which a function that has realigned its stack keeps the way back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SavedPointer {
    pub(crate) slot: Spot,
    pub(crate) to: Spot,
}

impl SavedPointer {
    pub(super) const NONE: Self = Self { slot: Spot::UNKNOWN, to: Spot::UNKNOWN };
}

/// What the caller's SP is found from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Register(Pointer),
    /// A saved pointer, whose slot is found from this register.
    Memory(Pointer, SavedPointer),
}

/// Where one of the caller's values is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    Register(Reg),
    Slot(Spot),
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) sp: Spot,
    pub(super) frame_pointer: Pointer,
    /// Another register that may be the only way back to the entry's SP.
    pub(super) copy_of_sp: Pointer,
    pub(super) saved_sp: SavedPointer,
    /// The ABI's callee-saved registers, as a bit for each.
    pub(super) callee_saved: u32,
    /// Those that hold the caller's values. A register counts as overwritten from when it is saved
    /// until it is restored, so that paths agree whether they have used it or not.
    pub(super) intact: u32,
    /// Where they are saved, in the order of their numbers.
    pub(super) slots: [Spot; MOST_SAVED],
    /// The register that holds the return address, if its slot does not or is no longer needed.
    pub(super) return_register: Reg,
    pub(super) return_slot: Spot,
}

impl Shape {
    pub(crate) const BLANK: Self = Self {
        sp: Spot::UNKNOWN,
        frame_pointer: Pointer::NONE,
        copy_of_sp: Pointer::NONE,
        saved_sp: SavedPointer::NONE,
        callee_saved: 0,
        intact: 0,
        slots: [Spot::UNKNOWN; MOST_SAVED],
        return_register: NOWHERE,
        return_slot: Spot::UNKNOWN,
    };

    pub(crate) fn at_entry<A: Arch>(abi: Abi) -> Self {
        let registers = abi.callee_saved(A::ID).iter();
        let callee_saved = registers.fold(0, |set, register| set | 1 << register.number());
        Self {
            sp: Spot::ENTRY,
            callee_saved,
            intact: callee_saved,
            return_register: A::LR.map_or(NOWHERE, number),
            return_slot: if A::CALL_PUSHES_RETURN_ADDRESS { Spot::ENTRY } else { Spot::UNKNOWN },
            ..Self::BLANK
        }
    }

    /// The caller's SP.
    pub(crate) fn caller_sp<A: Arch>() -> Spot {
        Spot::ENTRY.plus(if A::CALL_PUSHES_RETURN_ADDRESS { A::WORD as i32 } else { 0 })
    }

    #[inline]
    pub(crate) fn is_callee_saved(&self, register: Reg) -> bool {
        register < 32 && self.callee_saved >> register & 1 == 1
    }

    /// A callee-saved register's place in `slots`.
    #[inline]
    pub(super) fn index_of(&self, register: Reg) -> usize {
        (self.callee_saved & !(u32::MAX << (register & 31))).count_ones() as usize
    }

    /// Where a callee-saved register was saved, whether or not it has been restored since.
    #[inline]
    pub(super) fn slot_of(&self, register: Reg) -> Spot {
        self.slots.get(self.index_of(register)).copied().unwrap_or(Spot::UNKNOWN)
    }

    pub(crate) fn whereabouts_of(&self, callee_saved: Reg) -> Whereabouts {
        let is_intact = self.intact >> (callee_saved & 31) & 1 == 1;
        Self::whereabouts(
            if is_intact { callee_saved } else { NOWHERE },
            self.slot_of(callee_saved),
        )
    }

    pub(crate) fn return_address(&self) -> Whereabouts {
        Self::whereabouts(self.return_register, self.return_slot)
    }

    fn whereabouts(register: Reg, slot: Spot) -> Whereabouts {
        match (register, slot) {
            (NOWHERE, Spot::UNKNOWN) => Whereabouts::Lost,
            (NOWHERE, slot) => Whereabouts::Slot(slot),
            (register, _) => Whereabouts::Register(register),
        }
    }

    pub(crate) fn has_record(&self) -> bool {
        self.frame_pointer.is_at_record && self.frame_pointer.to.counts_from_entry()
    }

    /// The registers from which a slot may be found, the most reliable first. Another path may have
    /// run an `alloca`, so a frame pointer at its record goes before SP.
    pub(crate) fn pointers<A: Arch>(&self) -> [Pointer; 3] {
        let sp = Pointer::new(number(A::SP), self.sp);
        match self.frame_pointer {
            record if record.is_at_record => [record, sp, self.copy_of_sp],
            other => [sp, other, self.copy_of_sp],
        }
    }

    pub(crate) fn base<A: Arch>(&self) -> Option<Base> {
        let related_to =
            |spot: Spot| self.pointers::<A>().into_iter().find(|it| it.to.above(spot).is_some());
        match related_to(Spot::ENTRY) {
            Some(pointer) => Some(Base::Register(pointer)),
            None => Some(Base::Memory(related_to(self.saved_sp.slot)?, self.saved_sp)),
        }
    }

    /// Whether it leads to the caller.
    pub(crate) fn is_usable<A: Arch>(&self) -> bool {
        self.return_address() != Whereabouts::Lost && self.base::<A>().is_some()
    }

    /// Whether a function could be entered like this.
    pub(crate) fn is_frameless<A: Arch>(&self) -> bool {
        let at_entry = match A::LR {
            Some(lr) => Whereabouts::Register(number(lr)),
            None => Whereabouts::Slot(Spot::ENTRY),
        };
        self.sp == Spot::ENTRY && self.return_address() == at_entry
    }

    /// Whether a function could make a call like this. It must have aligned the stack, which a
    /// pushed return address leaves out of line, or else have saved the link register.
    pub(crate) fn fits_a_call<A: Arch>(&self, abi: Abi) -> bool {
        if A::CALL_PUSHES_RETURN_ADDRESS {
            let is_aligned = |bytes| bytes % os::stack_alignment::<A>(abi) == 0;
            self.has_record() || Self::caller_sp::<A>().above(self.sp).is_none_or(is_aligned)
        } else {
            self.return_slot != Spot::UNKNOWN
        }
    }

    /// Whether the stack holds nothing yet but saved registers.
    pub(crate) fn has_no_locals(&self) -> bool {
        self.sp == self.return_slot || self.slots.contains(&self.sp)
    }

    /// This shape without what its rule does not need, so that more instructions share it.
    pub(crate) fn essentials(mut self) -> Self {
        if self.has_record() {
            self.sp = Spot::UNKNOWN;
        }
        if self.sp.counts_from_entry() || self.has_record() {
            self.copy_of_sp = Pointer::NONE;
        }
        self
    }

    /// This shape in a function that moves SP in ways that not all paths show, as by an `alloca` in
    /// a loop. Its frame pointer is then the only base, wherever it is set.
    pub(crate) fn by_frame_pointer(self) -> Self {
        let sp = if self.frame_pointer.to.counts_from_entry() { Spot::UNKNOWN } else { self.sp };
        Self { sp, ..self }
    }

    /// This shape while a function that it has called is running.
    ///
    /// Hand-written code may know that its callee leaves a scratch register alone. So one without
    /// which there would be no way to the caller is taken to survive, unless it is LR.
    pub(crate) fn during_call<A: Arch>(mut self) -> Self {
        if A::LR.is_some_and(|lr| number(lr) == self.return_register) {
            self.return_register = NOWHERE;
        }
        let without_copy = Self { copy_of_sp: Pointer::NONE, ..self };
        let may_be_lost = !self.is_callee_saved(self.copy_of_sp.register);
        if may_be_lost && without_copy.base::<A>().is_some() { without_copy } else { self }
    }

    /// What holds both here and in a shape that another path has brought to the same instruction.
    pub(crate) fn shared_with(&self, other: &Self) -> Self {
        fn shared<T: PartialEq>(one: T, other: T, nothing: T) -> T {
            if one == other { one } else { nothing }
        }
        let mut slots = self.slots;
        for (slot, &other) in slots.iter_mut().zip(&other.slots) {
            *slot = shared(*slot, other, Spot::UNKNOWN);
        }
        let frame_pointer = shared(self.frame_pointer, other.frame_pointer, Pointer::NONE);
        // The essentials of a frame with a record lack SP, which later saves are still made from.
        let sp = if other.has_record() && frame_pointer.is_at_record { self.sp } else { other.sp };
        Self {
            sp: shared(self.sp, sp, Spot::UNKNOWN),
            frame_pointer,
            copy_of_sp: shared(self.copy_of_sp, other.copy_of_sp, Pointer::NONE),
            saved_sp: shared(self.saved_sp, other.saved_sp, SavedPointer::NONE),
            callee_saved: self.callee_saved,
            intact: self.intact & other.intact,
            slots,
            return_register: shared(self.return_register, other.return_register, NOWHERE),
            return_slot: shared(self.return_slot, other.return_slot, Spot::UNKNOWN),
        }
    }

    /// Whether both find the caller's SP and the return address in the same way.
    pub(crate) fn has_same_caller<A: Arch>(&self, other: &Self) -> bool {
        self.base::<A>() == other.base::<A>() && self.return_address() == other.return_address()
    }

    /// Whether they also agree on every callee-saved register.
    pub(crate) fn has_same_rule<A: Arch>(&self, other: &Self) -> bool {
        self.has_same_caller::<A>(other)
            && super::state::members(self.callee_saved)
                .all(|register| self.whereabouts_of(register) == other.whereabouts_of(register))
    }

    /// A number that equal shapes share, and few others.
    pub(crate) fn digest(&self) -> u16 {
        let spots =
            [self.sp, self.frame_pointer.to, self.return_slot].into_iter().chain(self.slots);
        let sum = spots.fold(self.intact, |sum, spot| sum.rotate_left(5) ^ spot.0 as u32);
        (sum.wrapping_mul(0x9e37_79b9) >> 16) as u16
    }
}
