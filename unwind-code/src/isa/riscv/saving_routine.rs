//! With `-msave-restore`, a prologue is a call through t0 to a routine that saves registers.
//!
//! Such a routine counts as a part of the function that has called it. A thread within one has the
//! function's caller as its own, just as in the routine that the function ends by jumping to.

use unwind_core::{Arch, Location, Method, Register, Rule, Step};

use super::fetch::{parse, upper_address};
use super::operation::{Operation, RA, SP, T0, T1};
use crate::isa::Reader;

/// The longest of libgcc's routines has under 30.
const MOST_INSTRUCTIONS: usize = 40;

/// The registers that the routine at `address` saves, and how it moves SP.
pub(super) fn whole(reader: &Reader<'_>, address: u64, word: u32) -> Option<(u32, i32)> {
    rest(reader, address, word, 0).filter(|(saved, _)| saved >> RA & 1 == 1)
}

/// The same from any of its instructions on, at which `t1` has this value.
fn rest(reader: &Reader<'_>, mut address: u64, word: u32, mut t1: i32) -> Option<(u32, i32)> {
    let (mut saved, mut sp) = (0, 0_i32);
    for _ in 0..MOST_INSTRUCTIONS {
        let (operation, length) = parse(reader, address, word)?;
        let mut distance = length.into();
        match operation {
            Operation::AddImmediate { to: SP, from: SP, amount } => sp = sp.wrapping_add(amount),
            Operation::AddImmediate { to: T1, from: 0, amount } => t1 = amount,
            Operation::Add { to: SP, from: SP, by: T1, subtract } => {
                sp = if subtract { sp.wrapping_sub(t1) } else { sp.wrapping_add(t1) }
            }
            // `slli t1, t1, 4`
            Operation::Writes(T1) => t1 = t1.wrapping_shl(4) % 4096,
            Operation::Transfer { is_load: false, register, base: SP, .. } => {
                saved |= 1 << register
            }
            Operation::Jump { link: 0, distance: far } => distance = far,
            Operation::JumpTo { link: 0, base: T0, .. } => return Some((saved, sp)),
            _ => return None,
        }
        address = address.wrapping_add_signed(distance.into());
    }
    None
}

/// The rule of an interrupted frame, if that is in such a routine.
pub(crate) fn rule<A: Arch>(step: &Step<'_, A>, reader: &Reader<'_>) -> Option<Rule> {
    let (word, value) = (A::WORD as u32, |it: u8| step.register(Register::new(it.into())).ok());
    // No register is read before the code fits, so that other frames' rules can still be cached.
    rest(reader, step.address(), word, 0)?;
    let (_, still_to_move) = rest(reader, step.address(), word, value(T1)? as i32)?;
    let call = value(T0)?.wrapping_sub(4);
    let (from, distance) = match parse(reader, call, word)?.0 {
        Operation::Jump { link: T0, distance } => (call, distance),
        Operation::JumpTo { link: T0, base, offset } => {
            (upper_address(reader, call, base)?, offset)
        }
        _ => return None,
    };
    let (_, in_all) = whole(reader, from.wrapping_add_signed(distance.into()), word)?;
    step.note(format_args!("a routine that saves registers, for the call at {call:#x}"));
    let to_caller = still_to_move.wrapping_sub(in_all);
    Some(Rule::new(Method::CodeAnalysis, A::SP, to_caller, Location::Register(A::LR?)))
}
