//! `__kernel_vsyscall`, through which an i686 process makes its system calls, where the vDSO's
//! bytes are not known. That is usual for a recording from a 64-bit kernel.

use unwind_core::{Arch, Architecture, Code, FrameKind, Location, Method, Rule, Step};

/// `call *%gs:0x10`, by which glibc and musl reach it.
const CALL: [u8; 7] = [0x65, 0xff, 0x15, 0x10, 0, 0, 0];

/// It pushes ecx, edx and ebp, and may then overwrite ebp. So a frame pointer would skip its caller.
///
/// The rule is a guess, since other functions of the vDSO may have such a word left on the stack.
pub(crate) fn rule<A: Arch>(step: &Step<'_, A>, code: &Code<'_>) -> Option<Rule> {
    if A::ID != Architecture::I686
        || step.kind() != FrameKind::Instruction
        || !code.known_bytes().1.is_empty()
    {
        return None;
    }
    let sp = step.register(A::SP).ok()?;
    let follows_the_call = |address: u64| {
        let start = address.wrapping_sub(CALL.len() as u64);
        step.code().code_at(start).is_some_and(|code| code.bytes_from(start).starts_with(&CALL))
    };
    let pushed = [0, 4, 8, 12]
        .into_iter()
        .find(|&bytes| step.read_word(sp.wrapping_add(bytes as u64)).is_ok_and(follows_the_call))?;
    step.note(format_args!("taken for __kernel_vsyscall, by the call that the stack leads to"));
    let ebp = if pushed == 12 { Location::Saved(-16) } else { Location::Unchanged };
    let rule = Rule::new(Method::CodeAnalysis, A::SP, pushed + 4, Location::Saved(-4));
    Some(rule.with_frame_pointer(ebp).guessed())
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use unwind_core::{I686, Registers};

    use super::*;
    use crate::heuristics::listing::Listing;
    use crate::isa::Isa;

    #[test]
    fn the_return_address_is_found_below_any_number_of_its_pushes() {
        let listing = Listing::new(Isa::I686, "65ff1510000000 | c3");
        let (after_call, vdso) = (listing.mark().address, Code::module(0x5000..0x7000));
        let registers = Registers::<I686>::new(after_call, 0x9000);
        for pushes in 0..5 {
            let mut words = [1; 5];
            words[pushes] = after_call as u32;
            listing.at_frame(&registers, words.map(u32::to_le_bytes).as_flattened(), |step| {
                let found = rule(step, &vdso).map(|it| (it.caller_sp().1, it.frame_pointer()));
                let ebp = if pushes == 3 { Location::Saved(-16) } else { Location::Unchanged };
                assert_eq!(found, (pushes < 4).then_some((4 * pushes as i32 + 4, ebp)));
            });
        }
    }
}
