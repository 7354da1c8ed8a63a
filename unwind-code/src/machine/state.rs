//! The registers and stack slots at one point of a path.

use unwind_core::{Abi, Arch, Register};

use crate::isa::effect::{Effect, Reg};
use crate::machine::value::{
    FIRST_OPAQUE, INDIRECT, Root, Value, general_registers, is_frame_pointer, number,
};

/// Room for the general registers and the program counter, by their numbers.
pub(super) const REGISTERS: usize = 33;
const SLOTS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub(crate) root: Root,
    pub(crate) offset: i32,
    pub(crate) value: Value,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct State {
    registers: [Value; REGISTERS],
    slots: [Slot; SLOTS],
    slot_count: u8,
    abi: Abi,
    /// The ABI's callee-saved registers, as a bit for each.
    callee_saved: u32,
    last_opaque: Root,
    /// The address, as root and offset, that [`INDIRECT`] was loaded from.
    pub(crate) indirect: Option<(Root, i32)>,
    /// The code has saved a dead link register, so the path has run into another function.
    pub(crate) has_strayed: bool,
    /// SP has moved by a register's initial value, which only a sample can tell.
    pub(crate) needs_amount: bool,
}

impl State {
    pub(crate) const BLANK: Self = Self {
        registers: [Value::Unknown; REGISTERS],
        slots: [Slot { root: 0, offset: 0, value: Value::Unknown }; SLOTS],
        slot_count: 0,
        abi: Abi::SystemV,
        callee_saved: 0,
        last_opaque: FIRST_OPAQUE,
        indirect: None,
        has_strayed: false,
        needs_amount: false,
    };

    /// Gives every register its own initial value.
    pub(crate) fn reset<A: Arch>(&mut self, abi: Abi) {
        const { assert!((A::PC.number() as usize) < REGISTERS && A::GENERAL_REGISTERS <= 32) };
        self.abi = abi;
        self.callee_saved =
            abi.callee_saved(A::ID).iter().fold(0, |set, register| set | 1 << register.number());
        for (register, value) in general_registers::<A>().zip(&mut self.registers) {
            *value = Value::Sum(register, 0);
        }
        self.set::<A>(number(A::PC), Value::Unknown);
        (self.slot_count, self.last_opaque, self.indirect, self.has_strayed) =
            (0, FIRST_OPAQUE, None, false);
        self.needs_amount = false;
    }

    pub(crate) fn abi(&self) -> Abi {
        self.abi
    }

    pub(crate) fn callee_saved<A: Arch>(&self) -> &'static [Register] {
        self.abi.callee_saved(A::ID)
    }

    #[inline]
    pub(crate) fn is_callee_saved(&self, register: Reg) -> bool {
        register < 32 && self.callee_saved >> register & 1 == 1
    }

    /// Whether it is a callee-saved register that still has its initial value.
    #[inline]
    pub(crate) fn is_unsaved(&self, register: Reg) -> bool {
        self.is_callee_saved(register) && self.get(register) == Value::Sum(register, 0)
    }

    /// Whether a call may overwrite the register, and it is not the link register.
    #[inline]
    pub(crate) fn is_scratch<A: Arch>(&self, register: Reg) -> bool {
        !self.is_callee_saved(register)
            && register != number(A::SP)
            && A::LR.is_none_or(|lr| register != number(lr))
    }

    #[inline]
    pub(crate) fn get(&self, register: Reg) -> Value {
        self.registers.get(usize::from(register)).copied().unwrap_or(Value::Unknown)
    }

    #[inline]
    pub(crate) fn sp<A: Arch>(&self) -> Value {
        self.get(number(A::SP))
    }

    /// Whether something was pushed, and SP is back where it started.
    pub(crate) fn has_closed_frame<A: Arch>(&self) -> bool {
        self.sp::<A>() == Value::Sum(number(A::SP), 0)
            && self.slots().iter().any(|slot| slot.offset < 0)
    }

    pub(crate) fn knows_sp<A: Arch>(&self) -> bool {
        matches!(self.sp::<A>(), Value::Sum(..FIRST_OPAQUE, _))
    }

    /// SP always keeps a root, so that what is pushed can be found again.
    #[inline]
    pub(crate) fn set<A: Arch>(&mut self, register: Reg, value: Value) {
        let value = if register == number(A::SP) { self.as_stack_address(value) } else { value };
        if let Some(place) = self.registers.get_mut(usize::from(register)) {
            *place = value;
        }
    }

    fn as_stack_address(&mut self, value: Value) -> Value {
        match value {
            Value::Sum(..) => value,
            Value::Loaded(root, offset)
                if root != INDIRECT
                    && *self.indirect.get_or_insert((root, offset)) == (root, offset) =>
            {
                Value::Sum(INDIRECT, 0)
            }
            _ => {
                self.last_opaque = self.last_opaque.wrapping_add(1).max(FIRST_OPAQUE);
                Value::Sum(self.last_opaque, 0)
            }
        }
    }

    /// The scratch registers that still have their initial values, as a bit for each.
    pub(crate) fn untouched<A: Arch>(&self) -> u32 {
        let untouched = general_registers::<A>()
            .filter(|&r| self.is_scratch::<A>(r))
            .filter(|&r| self.get(r) == Value::Sum(r, 0));
        untouched.fold(0, |set, register| set | 1 << register)
    }

    pub(crate) fn slots(&self) -> &[Slot] {
        self.slots.get(..self.slot_count.into()).unwrap_or(&[])
    }

    pub(crate) fn load(&self, address: Value) -> Value {
        let Value::Sum(root, offset) = address else { return Value::Unknown };
        match self.slots().iter().find(|slot| (slot.root, slot.offset) == (root, offset)) {
            Some(slot) => slot.value,
            None if root >= FIRST_OPAQUE => Value::Unknown,
            None => Value::Loaded(root, offset),
        }
    }

    fn store<A: Arch>(&mut self, address: Value, value: Value) {
        let Value::Sum(root, offset) = address else { return };
        let is_stack = root == number(A::SP) || root >= INDIRECT || is_frame_pointer::<A>(root);
        if !is_stack && !matches!(self.sp::<A>(), Value::Sum(sp_root, _) if sp_root == root) {
            return;
        }
        self.has_strayed |= value == Value::Dead;
        // Spills can outnumber the slots, so the registers that a caller needs come first.
        let is_vital = |value| match value {
            Value::Sum(from, 0) => {
                self.is_callee_saved(from) || A::LR.is_some_and(|lr| from == number(lr))
            }
            _ => false,
        };
        let slots = self.slots();
        let index = match slots.iter().position(|slot| (slot.root, slot.offset) == (root, offset)) {
            Some(index) => Some(index),
            None if matches!(value, Value::Unknown | Value::Constant(_)) => None,
            None if slots.len() < SLOTS => Some(slots.len()),
            None => slots.iter().rposition(|slot| !is_vital(slot.value)),
        };
        if let Some((index, slot)) =
            index.and_then(|index| Some((index, self.slots.get_mut(index)?)))
        {
            *slot = Slot { root, offset, value };
            self.slot_count = self.slot_count.max(index as u8 + 1);
        }
    }

    #[inline]
    pub(crate) fn apply<A: Arch>(&mut self, effect: Effect) {
        match effect {
            Effect::Add { to, from, amount } => {
                let value = self.get(from);
                let value = if to == number(A::SP) { self.as_stack_address(value) } else { value };
                self.set::<A>(to, value.plus(amount));
            }
            Effect::AddRegister { to, from, by, subtract } => {
                self.needs_amount |=
                    to == number(A::SP) && matches!(self.get(by), Value::Sum(_, 0));
                let value = match (self.get(from), self.get(by)) {
                    (value, Value::Constant(amount)) if subtract => {
                        value.plus(amount.saturating_neg())
                    }
                    (value, Value::Constant(amount)) => value.plus(amount),
                    (Value::Constant(amount), value) if !subtract => value.plus(amount),
                    _ => Value::Unknown,
                };
                self.set::<A>(to, value);
            }
            Effect::Constant { to, value } => self.set::<A>(to, Value::Constant(value)),
            Effect::SetHigh { to, value } => {
                let value = match self.get(to) {
                    Value::Constant(old) => Value::Constant(old & 0xffff | i32::from(value) << 16),
                    _ => Value::Unknown,
                };
                self.set::<A>(to, value);
            }
            Effect::Load { to, base, offset } => {
                self.set::<A>(to, self.load(self.get(base).plus(offset)))
            }
            Effect::Store { from, base, offset } => {
                self.store::<A>(self.get(base).plus(offset), self.get(from))
            }
            Effect::LoadMany { set, base, offset } => {
                let first = self.get(base).plus(offset);
                for (register, offset) in members(set.into()).zip((0..).step_by(4)) {
                    self.set::<A>(register, self.load(first.plus(offset)));
                }
            }
            Effect::StoreMany { set, base, offset } => {
                let first = self.get(base).plus(offset);
                for (register, offset) in members(set.into()).zip((0..).step_by(4)) {
                    self.store::<A>(first.plus(offset), self.get(register));
                }
            }
            Effect::StoreBelowSp(set) => {
                for (register, depth) in members(set).zip(1..) {
                    self.store::<A>(
                        self.sp::<A>().plus(-depth * A::WORD as i32),
                        self.get(register),
                    );
                }
            }
            Effect::Clobber(set) => {
                members(set).for_each(|register| self.set::<A>(register, Value::Unknown))
            }
        }
    }

    /// Makes the registers unknown that a call need not preserve, the link register aside.
    pub(crate) fn forget_scratch<A: Arch>(&mut self) {
        let pc = number(A::PC);
        for register in general_registers::<A>().chain([pc]) {
            if self.is_scratch::<A>(register) {
                self.set::<A>(register, Value::Unknown);
            }
        }
    }

    /// What a call leaves behind.
    pub(crate) fn return_from_call<A: Arch>(&mut self) {
        self.forget_scratch::<A>();
        if let Some(lr) = A::LR {
            self.set::<A>(number(lr), Value::Dead);
        }
    }
}

pub(crate) fn members(mut set: u32) -> impl Iterator<Item = Reg> {
    core::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as Reg);
        set &= set.wrapping_sub(1);
        lowest
    })
}
