//! What analysis has found out about a caller, and the rule that says the same.

use unwind_core::{Abi, Arch, Location, Method, Register, Rule};

use crate::function::entry::Popped;
use crate::infer::layout::Layout;
use crate::machine::shape::{Base, MOST_SAVED, Shape, Spot, Whereabouts};
use crate::machine::state::State;
use crate::machine::value::{INDIRECT, Root, Value, is_frame_pointer, number};

/// The caller's values, in terms of the registers and memory of the frame that was asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    pub(crate) sp: (Root, i32),
    pub(crate) is_sp_exact: bool,
    pub(crate) return_address: Value,
    pub(crate) abi: Abi,
    /// In the order of [`Abi::callee_saved`].
    pub(crate) saved: [Value; MOST_SAVED],
    /// As [`State::untouched`]. Hand-written callers keep values in these across a call.
    pub(crate) untouched: u32,
    /// As [`State::indirect`].
    pub(crate) indirect: Option<(Root, i32)>,
}

impl Finding {
    /// For a path that has just returned to `return_address`.
    pub(crate) fn at_return<A: Arch>(state: &State, return_address: Value) -> Option<Self> {
        Self::unchecked::<A>(state, return_address).filter(Self::is_coherent::<A>)
    }

    /// The same, even if no ordinary function could return so.
    pub(crate) fn unchecked<A: Arch>(state: &State, return_address: Value) -> Option<Self> {
        let Value::Sum(root, offset) = state.sp::<A>() else { return None };
        let mut saved = [Value::Unknown; MOST_SAVED];
        for (value, &register) in saved.iter_mut().zip(state.callee_saved::<A>()) {
            *value = state.get(number(register));
        }
        let mut finding = Self {
            sp: (root, offset),
            is_sp_exact: true,
            return_address,
            abi: state.abi(),
            saved,
            untouched: state.untouched::<A>(),
            indirect: state.indirect,
        };
        // Code that pops a varying number of arguments leaves only a bound.
        if let Value::Loaded(slot_root, slot) = return_address
            && (root > INDIRECT
                || (is_frame_pointer::<A>(slot_root)
                    && ![slot_root, number(A::SP), INDIRECT].contains(&root)))
        {
            (finding.sp, finding.is_sp_exact) =
                ((slot_root, slot.checked_add(A::WORD as i32)?), false);
        }
        Some(finding)
    }

    /// For a path that has come to an instruction whose layout is known.
    pub(crate) fn through<A: Arch>(state: &State, layout: &Layout) -> Option<Self> {
        let base = u8::try_from(layout.base.number()).ok()?;
        let sp @ Value::Sum(root, offset) = state.get(base).plus(layout.offset) else {
            return None;
        };
        let value_at = |location, own: Option<Register>| match (location, own) {
            (Location::Saved(offset), _) => state.load(sp.plus(offset)),
            (Location::Register(register), _) | (Location::Unchanged, Some(register)) => {
                u8::try_from(register.number())
                    .map_or(Value::Unknown, |register| state.get(register))
            }
            _ => Value::Unknown,
        };
        let mut saved = [Value::Unknown; MOST_SAVED];
        for ((value, location), &register) in
            saved.iter_mut().zip(layout.saved).zip(state.callee_saved::<A>())
        {
            *value = value_at(location, Some(register));
        }
        let return_address = value_at(layout.return_address, A::LR);
        let finding = Self {
            sp: (root, offset),
            is_sp_exact: layout.is_sp_exact,
            return_address,
            abi: state.abi(),
            saved,
            untouched: state.untouched::<A>(),
            indirect: state.indirect,
        };
        finding.is_coherent::<A>().then_some(finding)
    }

    /// For a path that has come to an instruction whose shape is known.
    pub(crate) fn of_shape<A: Arch>(
        state: &State,
        shape: &Shape,
        popped: Option<Popped>,
    ) -> Option<Self> {
        let mut indirect = state.indirect;
        let (origin, known_spot) = match shape.base::<A>()? {
            Base::Register(pointer) => (state.get(pointer.register), pointer.to),
            Base::Memory(pointer, saved) => {
                match state.load(state.get(pointer.register).plus(saved.slot.above(pointer.to)?)) {
                    Value::Loaded(root, slot) if indirect.is_none() => {
                        indirect = Some((root, slot));
                        (Value::Sum(INDIRECT, 0), saved.to)
                    }
                    value => (value, saved.to),
                }
            }
        };
        let address_of = |spot: Spot| {
            let others = shape.pointers::<A>().map(|it| (state.get(it.register), it.to));
            let mut all = [(origin, known_spot)].into_iter().chain(others);
            all.find_map(|(value, to)| Some(value.plus(spot.above(to)?))).unwrap_or(Value::Unknown)
        };
        let value_at = |whereabouts| match whereabouts {
            Whereabouts::Register(register) => state.get(register),
            Whereabouts::Slot(slot) => state.load(address_of(slot)),
            Whereabouts::Lost => Value::Unknown,
        };
        let arguments = if let Some(Popped::Always(bytes)) = popped { bytes } else { 0 };
        let Value::Sum(root, offset) = address_of(Shape::caller_sp::<A>().plus(arguments)) else {
            return None;
        };
        let mut saved = [Value::Unknown; MOST_SAVED];
        for (value, &register) in saved.iter_mut().zip(state.callee_saved::<A>()) {
            *value = value_at(shape.whereabouts_of(number(register)));
        }
        let finding = Self {
            sp: (root, offset),
            is_sp_exact: popped != Some(Popped::Varying),
            return_address: value_at(shape.return_address()),
            abi: state.abi(),
            saved,
            untouched: state.untouched::<A>(),
            indirect,
        };
        finding.is_coherent::<A>().then_some(finding)
    }

    /// Whether both lead to the same return address and SP.
    pub(crate) fn has_same_caller(&self, other: &Self) -> bool {
        (self.sp, self.return_address) == (other.sp, other.return_address)
    }

    /// Whether it is that of a function's first instruction.
    pub(crate) fn is_frameless<A: Arch>(&self) -> bool {
        let is_in_place = match A::LR {
            Some(lr) => self.return_address == Value::Sum(number(lr), 0),
            None => self.return_address == Value::Loaded(number(A::SP), 0),
        };
        is_in_place && self.sp == (number(A::SP), Layout::at_entry::<A>().offset)
    }

    /// Whether a function could return so: SP has not fallen, and the return address was in a
    /// register or in the frame that is now gone.
    fn is_coherent<A: Arch>(&self) -> bool {
        let (root, offset) = self.sp;
        let is_from_sp = root == number(A::SP);
        let is_known = root < INDIRECT
            || (root == INDIRECT && self.indirect.is_some_and(|(from, _)| from < INDIRECT));
        is_known
            && (offset >= 0 || !is_from_sp)
            && match self.return_address {
                Value::Sum(from, 0) => from < INDIRECT && from != number(A::SP),
                Value::Loaded(from, slot) if from == root => {
                    slot < offset && (slot >= 0 || !is_from_sp)
                }
                Value::Loaded(from, _) => from == number(A::SP) || is_frame_pointer::<A>(from),
                _ => false,
            }
    }

    /// The caller's value of each callee-saved register.
    pub(crate) fn saved_registers<A: Arch>(&self) -> impl Iterator<Item = (Value, Register)> {
        self.saved.iter().copied().zip(self.abi.callee_saved(A::ID).iter().copied())
    }

    /// Whether every callee-saved register is as it was, or has come back from the stack.
    pub(crate) fn keeps_the_abi<A: Arch>(&self) -> bool {
        self.saved_registers::<A>().all(|(value, register)| match value {
            // On x86, one that comes back from another register counts too.
            Value::Sum(from, 0) => {
                from == number(register) || (A::CALL_PUSHES_RETURN_ADDRESS && from < INDIRECT)
            }
            Value::Loaded(from, _) => {
                from == self.sp.0 || from == number(A::SP) || is_frame_pointer::<A>(from)
            }
            _ => false,
        })
    }

    /// Whether it ends in popping a frame record.
    pub(crate) fn is_from_frame_pointer<A: Arch>(&self) -> bool {
        is_frame_pointer::<A>(self.sp.0)
    }

    /// The same as a rule, if one can say it.
    pub(crate) fn to_rule<A: Arch>(self, method: Method) -> Option<Rule> {
        let (root, offset) = self.sp;
        let locate = |value, own: Option<Register>| match value {
            Value::Sum(from, 0) if own.is_some_and(|own| number(own) == from) => {
                Some(Location::Unchanged)
            }
            Value::Sum(from, 0) if from < INDIRECT => {
                Some(Location::Register(Register::new(from.into())))
            }
            Value::Loaded(from, slot) if from == root => {
                slot.checked_sub(offset).map(Location::Saved)
            }
            Value::Loaded(from, _) if from == number(A::SP) || is_frame_pointer::<A>(from) => None,
            _ => Some(Location::Unknown),
        };
        let base = (root < INDIRECT).then_some(Register::new(root.into()))?;
        let mut rule = Rule::new(method, base, offset, locate(self.return_address, None)?);
        for (value, register) in self.saved_registers::<A>() {
            if register == A::FP {
                rule = rule.with_frame_pointer(locate(value, Some(register))?);
            } else if Some(register) == A::THUMB_FP {
                rule = rule.with_thumb_frame_pointer(locate(value, Some(register))?);
            }
        }
        Some(if self.is_sp_exact { rule } else { rule.with_inexact_sp() })
    }
}
