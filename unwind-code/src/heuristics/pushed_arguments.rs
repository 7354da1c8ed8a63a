//! Whether a path has run past a call that never returns, judged by the call's arguments.

use unwind_core::Arch;

use crate::isa::effect::{Effect, Flow, Instruction, Reg};
use crate::machine::value::number;

/// What has become of arguments that a path has pushed on x86-64. A call that returns is followed
/// by code that drops them before it branches; otherwise SP is off in whatever comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arguments {
    None,
    Pushed,
    /// The call has been made, and they are still on the stack.
    Passed,
    /// The code has branched without dropping them.
    Abandoned,
}

impl Arguments {
    /// `is_prologue_push` says whether to push this register now would be part of a prologue.
    #[inline]
    pub(crate) fn after<A: Arch>(
        self,
        instruction: &Instruction,
        is_prologue_push: impl Fn(Reg) -> bool,
    ) -> Self {
        let sp = number(A::SP);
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

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use unwind_core::{Abi, X86_64};

    use super::*;
    use crate::heuristics::listing::Listing;
    use crate::isa::Isa;
    use crate::machine::state::State;

    fn after(abi: Abi, listing: &str) -> Arguments {
        let (listing, mut state) = (Listing::new(Isa::X86_64, listing), State::BLANK);
        state.reset::<X86_64>(abi);
        listing.instructions().fold(Arguments::None, |now, next| {
            now.after::<X86_64>(&next, |from| state.is_unsaved(from))
        })
    }

    #[test]
    fn arguments_must_be_dropped_before_a_branch() {
        // push %rax; call *%rax; then je, with and without add $8, %rsp before it
        assert_eq!(after(Abi::SystemV, "50 ffd0"), Arguments::Passed);
        assert_eq!(after(Abi::SystemV, "50 ffd0 7400"), Arguments::Abandoned);
        assert_eq!(after(Abi::SystemV, "50 ffd0 4883c408 7400"), Arguments::None);
    }

    #[test]
    fn to_push_a_callee_saved_register_is_to_save_it() {
        // push %rsi
        assert_eq!(after(Abi::SystemV, "56"), Arguments::Pushed);
        assert_eq!(after(Abi::Windows, "56"), Arguments::None);
    }
}
