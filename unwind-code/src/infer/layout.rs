//! Where a function keeps its caller's values at one instruction.

use unwind_core::{Abi, Arch, Architecture, Location, Register, Rule};

use crate::machine::state::State;
use crate::machine::value::{Value, number};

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

/// A rule, for all registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) base: Register,
    pub(crate) offset: i32,
    pub(crate) is_sp_exact: bool,
    pub(crate) return_address: Location,
    /// In the order of [`Abi::callee_saved`].
    pub(crate) saved: [Location; MOST_SAVED],
}

impl Layout {
    /// That of a function's first instruction.
    pub(crate) fn at_entry<A: Arch>() -> Self {
        let word = A::WORD as i32;
        let (offset, return_address) = if A::CALL_PUSHES_RETURN_ADDRESS {
            (word, Location::Saved(-word))
        } else {
            (0, A::LR.map_or(Location::Unknown, Location::Register))
        };
        Self {
            base: A::SP,
            offset,
            is_sp_exact: true,
            return_address,
            saved: [Location::Unchanged; MOST_SAVED],
        }
    }

    pub(crate) fn of_rule<A: Arch>(rule: &Rule, abi: Abi) -> Self {
        let mut saved = [Location::Unknown; MOST_SAVED];
        for (location, &register) in saved.iter_mut().zip(abi.callee_saved(A::ID)) {
            if register == A::FP {
                *location = rule.frame_pointer();
            } else if Some(register) == A::THUMB_FP {
                *location = rule.thumb_frame_pointer();
            }
        }
        let (base, offset) = rule.caller_sp();
        Self {
            base,
            offset,
            is_sp_exact: rule.is_sp_exact(),
            return_address: rule.return_address(),
            saved,
        }
    }

    /// The layout of a frame that has come to `state` from its first instruction.
    pub(crate) fn of_replay<A: Arch>(state: &State) -> Option<Self> {
        let mut layout = Self::at_entry::<A>();
        let caller_sp = layout.offset;
        let depth_of = |register: Register| match state.get(number(register)) {
            Value::Sum(root, offset) if root == number(A::SP) => Some(offset),
            _ => None,
        };
        let floor = depth_of(A::SP).unwrap_or(i32::MIN);
        let locate = |register: Register| {
            let original = Value::Sum(number(register), 0);
            let slots = state
                .slots()
                .iter()
                .filter(|slot| slot.root == number(A::SP) && slot.offset >= floor);
            match slots.filter(|slot| slot.value == original).map(|slot| slot.offset).next() {
                Some(slot) => Location::Saved(slot.saturating_sub(caller_sp)),
                None if state.get(number(register)) == original => Location::Register(register),
                None => Location::Unknown,
            }
        };
        for (location, &register) in layout.saved.iter_mut().zip(state.callee_saved::<A>()) {
            *location = locate(register);
        }
        if let Some(lr) = A::LR {
            layout.return_address =
                Some(locate(lr)).filter(|&location| location != Location::Unknown)?;
        }

        // Another path may have run an `alloca`, so a frame pointer at its record is the safer base.
        let is_at_record = |&fp: &Register| match (depth_of(fp), locate(fp)) {
            (Some(depth), Location::Saved(slot)) => {
                let above = i64::from(depth) - i64::from(caller_sp) - i64::from(slot);
                // GCC's A32 code points it one word into the record, and the old APCS three.
                above == 0 || (A::ID == Architecture::Arm && fp == A::FP && matches!(above, 4 | 12))
            }
            _ => false,
        };
        let frame_pointers = || [A::THUMB_FP, Some(A::FP)].into_iter().flatten();
        let mut bases =
            frame_pointers().filter(is_at_record).chain([A::SP]).chain(frame_pointers());
        let (base, depth) = bases.find_map(|base| Some((base, depth_of(base)?)))?;
        (layout.base, layout.offset) =
            (base, caller_sp.checked_sub(depth).filter(|&offset| offset >= 0)?);
        Some(layout)
    }
}
