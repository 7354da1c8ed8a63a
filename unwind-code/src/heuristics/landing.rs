//! The last instructions with which LLVM's libunwind lands an exception on x86-64.
//!
//! They have already loaded the registers and SP of the frame that handles it. No return address lies
//! there, so that frame takes the caller's place, at its landing pad.

use unwind_core::{Answer, Arch, Architecture, Caller, Cause, FrameKind, Method, Register, Step};

use crate::isa::Reader;

/// `mov rsp, [rdi + 56]; pop rdi`
const SWITCH: [u8; 5] = [0x48, 0x8b, 0x67, 0x38, 0x5f];
/// `pop rcx; jmp rcx`, or in older versions `ret`.
const WAYS_OUT: [&[u8]; 2] = [&[0x59, 0xff, 0xe1], &[0xc3]];
const RCX: Register = Register::new(2);

pub(crate) fn landing_frame<A: Arch>(
    step: &mut Step<'_, A>,
    reader: &Reader<'_>,
) -> Option<Answer> {
    if A::ID != Architecture::X86_64 || step.kind() != FrameKind::Instruction {
        return None;
    }
    // Each pop is one byte, and the first is the last byte of `SWITCH`.
    let pops_done = (0..=2).find(|&pops| {
        let rest = reader.bytes_from(step.address().wrapping_sub(4 + pops)).strip_prefix(&SWITCH);
        rest.is_some_and(|rest| {
            WAYS_OUT.iter().any(|way| rest.starts_with(way) && pops <= way.len() as u64)
        })
    })?;
    step.note(format_args!("this code is about to jump to a landing pad"));
    Some(resume(step, 8 * (2 - pops_done)).into())
}

/// The landing pad's address is the last word of those that are left to pop.
fn resume<A: Arch>(step: &mut Step<'_, A>, bytes_to_pop: u64) -> Result<Answer, Cause> {
    let sp = step.register(A::SP)?.wrapping_add(bytes_to_pop);
    let pc =
        if bytes_to_pop == 0 { step.register(RCX) } else { step.read_word(sp.wrapping_sub(8)) };
    A::CALLEE_SAVED.iter().for_each(|&register| step.keep(register));
    Ok(Answer::Caller(Caller::resumed(Method::CodeAnalysis, pc?, sp)))
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use unwind_core::{Registers, X86_64};

    use super::*;
    use crate::heuristics::listing::Listing;
    use crate::isa::Isa;

    #[test]
    fn the_handler_is_found_at_each_instruction_after_the_switch() {
        let stack = [7u64, 0x5000].map(u64::to_le_bytes);
        for (text, expected) in [
            ("| 48 8b 67 38 5f 59 ff e1", None),
            ("48 8b 67 38 | 5f 59 ff e1", Some((0x5000, 0x7010))),
            ("48 8b 67 38 5f | 59 ff e1", Some((7, 0x7008))),
            ("48 8b 67 38 5f 59 | ff e1", Some((0x6000, 0x7000))),
            ("48 8b 67 38 5f | c3", Some((7, 0x7008))),
            ("48 8b 67 38 5f c3 | 55", None),
            ("48 83 c4 08 5f 59 | ff e1", None),
        ] {
            let listing = Listing::new(Isa::X86_64, text);
            let registers =
                Registers::<X86_64>::new(listing.mark().address, 0x7000).with(RCX, 0x6000);
            let expected = expected
                .map(|(pc, sp)| Answer::Caller(Caller::resumed(Method::CodeAnalysis, pc, sp)));
            listing.at_frame(&registers, stack.as_flattened(), |step| {
                assert_eq!(landing_frame(step, &listing.reader()), expected, "{text}");
            });
        }
    }
}
