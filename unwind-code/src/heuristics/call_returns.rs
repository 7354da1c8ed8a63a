//! Whether a call returns. Nothing in the code says so, but much hints at it.

use unwind_core::Arch;

use crate::heuristics::run_up;
use crate::isa::effect::{Effect, Flow, Instruction};
use crate::isa::{Isa, Pattern, Reader};
use crate::machine::explorer::Position;
use crate::machine::state::{State, Value, is_callee_saved, number};

/// How far into a callee a return is looked for.
const CALLEE_INSTRUCTIONS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Returns {
    Surely,
    Probably,
    Doubtfully,
    Never,
}

/// Judges the call at `call`, whose return address is `after`.
pub(crate) fn returns(reader: &Reader<'_>, call: u64, after: Position) -> Returns {
    let (isa, address) = (after.isa, after.address);
    let Some(next) = reader.decode(isa, address) else { return Returns::Never };
    // lld fills the gaps in ARM code with bytes that are a branch in Thumb and a load in A32.
    if isa.is_arm()
        && (reader.halfword(address) == Some(0xd4d4) || run_up::is_literal(reader, isa, address))
    {
        return Returns::Never;
    }
    // With a link register, a path that runs into the next function ends by itself.
    if isa != Isa::X86_64 {
        // Most literals are small offsets, and few instructions look like one.
        let is_small_number = |word: u32| (word as i32).unsigned_abs() < 1 << 21;
        let may_be_data = isa.is_arm()
            && address.is_multiple_of(4)
            && reader.word(address).is_some_and(is_small_number);
        return if next.is_padding || may_be_data {
            Returns::Doubtfully
        } else {
            Returns::Probably
        };
    }
    let flow = reader.decode(isa, call).filter(|_| call != address).map(|call| call.flow);
    let callee = match flow {
        // Cold code is full of calls to `abort`, one after another, each for a different frame.
        Some(Flow::Call(Some(_))) if flow == Some(next.flow) => return Returns::Never,
        Some(Flow::Call(Some(callee))) => skim(reader, callee),
        _ => Returns::Probably,
    };
    if callee == Returns::Probably && looks_like_an_end(reader, address) {
        Returns::Doubtfully
    } else {
        callee
    }
}

/// Whether what follows a call is padding, a trap or a prologue.
fn looks_like_an_end(reader: &Reader<'_>, address: u64) -> bool {
    reader
        .decode(Isa::X86_64, address)
        .is_none_or(|next| next.is_padding || next.flow == Flow::Stop)
        || (address.is_multiple_of(16)
            && reader.looks_like(Pattern::OpensFrame, Isa::X86_64, address))
}

/// Judges an x86-64 callee by its first instructions. It matters there, because GCC neither aligns
/// the stack for a call to a leaf nor drops the arguments of a call that never returns.
fn skim(reader: &Reader<'_>, mut address: u64) -> Returns {
    let (mut has_called, mut furthest_target) = (false, 0);
    for _ in 0..CALLEE_INSTRUCTIONS {
        let Some(instruction) = reader.decode(Isa::X86_64, address) else { break };
        address = address.wrapping_add(instruction.length.into());
        match instruction.flow {
            Flow::Next | Flow::Syscall => {}
            Flow::Branch(target) => furthest_target = target.max(furthest_target),
            Flow::Jump(target) if !has_called => (address, furthest_target) = (target, u64::MAX),
            Flow::Return if !has_called => return Returns::Surely,
            // Nothing leads past this call, and nothing before it has returned.
            Flow::Call(_) if furthest_target < address && looks_like_an_end(reader, address) => {
                return Returns::Doubtfully;
            }
            Flow::Call(_) if furthest_target < address => has_called = true,
            _ => break,
        }
    }
    Returns::Probably
}

/// What has become of arguments that a path has pushed on x86-64. A call that returns is followed
/// by code that drops them before it branches; otherwise SP is off in whatever comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arguments {
    None,
    Pushed,
    Passed,
    Abandoned,
}

impl Arguments {
    /// `state` is the one before the instruction.
    pub(crate) fn after<A: Arch>(self, instruction: &Instruction, state: &State) -> Self {
        let sp = number(A::SP);
        let is_prologue_push =
            |from| is_callee_saved::<A>(from) && state.get(from) == Value::Sum(from, 0);
        match (self, instruction.flow, instruction.effects.as_slice()) {
            (Self::Abandoned, ..) => self,
            (Self::Pushed, Flow::Call(_), _) => Self::Passed,
            (Self::Passed, Flow::Branch(_) | Flow::Jump(_), _) => Self::Abandoned,
            (_, _, [.., Effect::Store { from, base, .. }, Effect::Add { to, .. }])
                if (*base, *to) == (sp, sp) =>
            {
                if is_prologue_push(*from) {
                    self
                } else {
                    Self::Pushed
                }
            }
            (_, _, effects)
                if effects.iter().any(
                    |effect| matches!(*effect, Effect::Add { to, amount: 0.., .. } if to == sp),
                ) =>
            {
                Self::None
            }
            _ => self,
        }
    }
}
