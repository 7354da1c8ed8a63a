//! Reads short hand-written functions without taking their branches.
//!
//! This is for an unwinder whose tables hold only until a function overwrites SP. It needs no
//! scratch, and reads at most 256 instructions.

use core::ops::Range;

use unwind_core::{Answer, Arch, Code, FrameKind, Method, Register, Step};

use crate::infer::finding::Finding;
use crate::infer::layout::Layout;
use crate::infer::simulate;
use crate::isa::effect::{Effect, Flow};
use crate::isa::{Isa, Reader};
use crate::machine::state::State;
use crate::machine::value::number;

const MOST_INSTRUCTIONS: usize = 256;

/// Whether any instruction in `range` does more to the register than add a constant. A call
/// overwrites the link register. It is `None` if the code cannot be read.
pub fn overwrites<A: Arch>(code: &Code<'_>, range: Range<u64>, register: Register) -> Option<bool> {
    let (reader, isa, target) = (Reader::new::<A>(code), Isa::of::<A>(false)?, number(register));
    let mut address = range.start;
    for _ in 0..MOST_INSTRUCTIONS {
        if address >= range.end {
            return Some(false);
        }
        let mut instruction = reader.decode(isa, address)?;
        instruction.effects.retain(|it| !matches!(it, Effect::Add { to, from, .. } if to == from));
        let is_linked = matches!(instruction.flow, Flow::Call(_)) && A::LR == Some(register);
        if is_linked || instruction.written() >> (target & 63) & 1 == 1 {
            return Some(true);
        }
        address = address.checked_add(instruction.length.into())?;
    }
    None
}

/// The caller to which the code comes if it takes no conditional branch and all its calls return.
///
/// A jump out of `function`, or to a computed address, counts as a tail call. The answer is a rule
/// if it counts from SP. Otherwise the function may have left its caller's stack, so it is a caller
/// [on another stack](unwind_core::Caller::on_another_stack).
pub fn caller<A: Arch>(step: &mut Step<'_, A>, function: Range<u64>) -> Answer {
    let Some(finding) = follow(step, function) else { return Answer::NotMine };
    match finding.to_rule::<A>(Method::CodeAnalysis) {
        Some(rule) if rule.caller_sp().0 == A::SP => {
            if step.wants_registers() {
                simulate::restore(step, &finding);
            }
            Answer::Rule(rule)
        }
        _ => match simulate::caller(step, &finding) {
            Ok(Answer::Caller(caller)) => Answer::Caller(caller.on_another_stack()),
            other => other.into(),
        },
    }
}

#[inline(never)]
fn follow<A: Arch>(step: &Step<'_, A>, function: Range<u64>) -> Option<Finding> {
    let (reader, isa) = (Reader::new::<A>(&step.frame_code()?), Isa::of::<A>(false)?);
    let (mut state, mut address) = (State::BLANK, step.address());
    state.reset::<A>(reader.abi());
    if step.kind() == FrameKind::Return {
        state.return_from_call::<A>();
    }
    for _ in 0..MOST_INSTRUCTIONS {
        let instruction = reader.decode(isa, address).filter(|_| function.contains(&address))?;
        instruction.effects.iter().for_each(|&effect| state.apply::<A>(effect));
        address = address.checked_add(instruction.length.into())?;
        match instruction.flow {
            Flow::Next | Flow::Branch(_) | Flow::Syscall => {}
            Flow::Call(_) => state.return_from_call::<A>(),
            Flow::Jump(target) if function.contains(&target) => address = target,
            Flow::Return => return Finding::at_return::<A>(&state, state.get(number(A::PC))),
            Flow::Jump(_) | Flow::Indirect | Flow::Stub => {
                return Finding::through::<A>(&state, &Layout::at_entry::<A>());
            }
            Flow::JumpToA32(_) | Flow::Table(_) | Flow::Stop => break,
        }
    }
    None
}
