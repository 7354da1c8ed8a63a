//! What the few instructions before an address say about it.

use crate::heuristics::literal_pools::is_literal;
use crate::isa::effect::{ALWAYS, Effect, Flow, Instruction};
use crate::isa::{Isa, Position, Reader};

/// What leads up to an address, since the last call or jump.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunUp {
    /// Decoding from further back arrives here, so an instruction probably starts here.
    pub(crate) is_boundary: bool,
    /// The last instruction is padding, or one after which the code does not simply go on.
    pub(crate) follows_end: bool,
    /// It loads through an index register, as a `switch` does.
    pub(crate) has_lookup: bool,
    /// It pops registers, as an epilogue does.
    pub(crate) has_pop: bool,
    /// Thumb's IT state.
    pub(crate) if_then: u8,
    /// SP was just moved under this condition, so the frame's shape depends on the flags.
    pub(crate) sp_condition: u8,
}

impl RunUp {
    const NONE: Self = Self {
        is_boundary: false,
        follows_end: false,
        has_lookup: false,
        has_pop: false,
        if_then: 0,
        sp_condition: ALWAYS,
    };
}

/// Decodes up to `address` from a little before it, which is far enough to fall into step.
pub(crate) fn before(reader: &Reader<'_>, isa: Isa, address: u64) -> RunUp {
    let distance = if isa.pushes_arguments() { 32 } else { 20 };
    let sp = isa.stack_pointer();
    let mut at = Position::new(address.saturating_sub(distance).max(reader.start()), isa);
    let (mut run, mut instruction) = (RunUp::NONE, Instruction::new(0));
    while at.address < address {
        if !reader.decode_into(isa, at.address, &mut instruction) {
            (at, run) =
                (Position::new(at.address.saturating_add(isa.alignment()), isa), RunUp::NONE);
            continue;
        }
        let is_false_if_then = instruction.if_then != 0 && is_literal(reader, isa, at.address & !3);
        let condition = at.advance(&instruction);
        if is_false_if_then {
            at.if_then = 0;
        }
        let moves_sp = instruction.written() >> sp & 1 == 1;
        // Where arguments are pushed, to raise SP may only be to drop those of a call.
        let pops = |effect: &Effect| match *effect {
            Effect::Load { base, .. } | Effect::LoadMany { base, .. } => base == sp,
            Effect::Add { from, amount: 1.., .. } => from == sp && !isa.pushes_arguments(),
            _ => false,
        };
        let pushes =
            |effect: &Effect| matches!(*effect, Effect::Add { to, amount: ..0, .. } if to == sp);
        match instruction.flow {
            Flow::Next => {
                run.has_lookup |= instruction.is_lookup;
                run.has_pop |= moves_sp && instruction.effects.iter().any(pops);
                run.has_pop &= !instruction.effects.iter().any(pushes);
                if moves_sp || condition >> 1 != run.sp_condition >> 1 {
                    run.sp_condition = if moves_sp { condition } else { ALWAYS };
                }
            }
            _ => run = RunUp::NONE,
        }
        let goes_on = matches!(instruction.flow, Flow::Next | Flow::Branch(_) | Flow::Call(_));
        run.follows_end = instruction.is_padding || (!goes_on && condition == ALWAYS);
    }
    if at.address == address {
        RunUp { is_boundary: true, if_then: at.if_then, ..run }
    } else {
        RunUp::NONE
    }
}

/// The address of the direct x86 call that returns to `at`, or else of `at` itself.
pub(crate) fn direct_call(reader: &Reader<'_>, at: Position) -> u64 {
    let start = at.address.wrapping_sub(5);
    if at.isa.pushes_arguments() && reader.bytes_from(start).first() == Some(&0xe8) {
        start
    } else {
        at.address
    }
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    fn run_up(isa: Isa, listing: &str) -> RunUp {
        let listing = Listing::new(isa, listing);
        before(&listing.reader(), isa, listing.mark().address)
    }

    #[test]
    fn an_operand_is_no_instruction_boundary() {
        assert!(run_up(Isa::X86_64, "b855555555 | 55").is_boundary);
        assert!(!run_up(Isa::X86_64, "b85555 | 555555").is_boundary);
    }

    #[test]
    fn pops_count_until_a_push_or_a_call() {
        assert!(run_up(Isa::X86_64, "5b | ffe0").has_pop);
        assert!(!run_up(Isa::X86_64, "5b 53 | ffe0").has_pop);
        assert!(!run_up(Isa::X86_64, "5b ffd0 | ffe0").has_pop);
    }

    #[test]
    fn a_conditional_change_of_sp_is_noticed() {
        // addeq sp, #8; bxeq lr
        assert_eq!(run_up(Isa::A32, "028dd008 | 012fff1e").sp_condition, 0);
        assert_eq!(run_up(Isa::A32, "e28dd008 | e12fff1e").sp_condition, ALWAYS);
    }
}
