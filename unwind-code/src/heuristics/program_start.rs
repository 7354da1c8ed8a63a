//! Whether a module's entry point is where a program starts.

use unwind_core::Arch;

use crate::machine::state::State;
use crate::machine::value::{Value, general_registers, number};

/// Judges the `state` in which the code at an entry point comes to its first call.
///
/// A library's entry point may be any function. A program's has saved no return address by then,
/// and it has either passed on SP, where its arguments are, or thrown its frame pointer away.
pub(crate) fn starts_a_program<A: Arch>(state: &State) -> bool {
    let is_argument = |register| register != number(A::SP) && !state.is_callee_saved(register);
    let passes_sp = general_registers::<A>().any(|register| {
        is_argument(register)
            && matches!(state.get(register), Value::Sum(root, 0..) if root == number(A::SP))
    });
    let is_saved =
        |register| state.slots().iter().any(|slot| slot.value == Value::Sum(number(register), 0));
    let drops_fp = state.get(number(A::FP)) != Value::Sum(number(A::FP), 0) && !is_saved(A::FP);
    (passes_sp || drops_fp) && !A::LR.is_some_and(is_saved)
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use unwind_core::{Aarch64, Abi, X86_64};

    use super::*;
    use crate::heuristics::listing::Listing;
    use crate::isa::Isa;

    fn judge<A: Arch>(isa: Isa, listing: &str) -> bool {
        let mut state = State::BLANK;
        state.reset::<A>(Abi::SystemV);
        for instruction in Listing::new(isa, listing).instructions() {
            instruction.effects.iter().for_each(|&effect| state.apply::<A>(effect));
        }
        starts_a_program::<A>(&state)
    }

    #[test]
    fn a_program_drops_its_frame_pointer_or_passes_on_sp() {
        assert!(judge::<X86_64>(Isa::X86_64, "31ed"));
        assert!(judge::<X86_64>(Isa::X86_64, "4889e7"));
        // push %rbp; mov %rsp, %rbp
        assert!(!judge::<X86_64>(Isa::X86_64, "55 4889e5"));
    }

    #[test]
    fn a_function_that_saves_its_return_address_is_no_program() {
        // mov x0, sp; then stp x29, x30, [sp, #-16]!
        assert!(judge::<Aarch64>(Isa::Aarch64, "910003e0"));
        assert!(!judge::<Aarch64>(Isa::Aarch64, "910003e0 a9bf7bfd"));
    }
}
