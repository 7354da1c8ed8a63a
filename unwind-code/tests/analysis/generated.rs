//! Code that a JIT has made.

use unwind_code::{Scratch, Stages};
use unwind_core::*;

use crate::ask;
use crate::listing::{START, assemble};

struct GeneratedCode;

impl<A: Arch> Unwinder<A> for GeneratedCode {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        Stages::new(scratch).generated_code(step, &None::<unwind_code::SignalFrames>)
    }
}

/// The register and the distance that give the caller's SP, and whether that is a guess.
fn caller_sp<A: Arch>(listing: &str) -> Option<((Register, i32), bool)> {
    let (bytes, registers) = assemble::<A>(listing);
    let regions = [Code::anonymous(START..START + bytes.len() as u64).with_bytes(&bytes)];
    let code = CodeSlices::new(&regions);
    match ask(GeneratedCode, &code, &registers.unwrap(), &mut Workspace::inline()) {
        Answer::Rule(rule) => Some((rule.caller_sp(), rule.is_guessed())),
        _ => None,
    }
}

#[test]
fn a_way_to_a_return_is_proof() {
    let proved = |size| Some(((X86_64::SP, size), false));
    // add $32, %rsp; pop %rbp; ret
    assert_eq!(caller_sp::<X86_64>("| 4883c420 5d c3"), proved(48));
    // A jump over data.
    assert_eq!(caller_sp::<X86_64>("| eb02 c3c3 5d c3"), proved(16));
    // pop 8(%rsp); add $8, %rsp; ret. The return address moves up, over two arguments.
    assert_eq!(caller_sp::<X86_64>("| 8f442408 4883c408 c3"), proved(24));
    // blr x1; ldp x29, x30, [sp], #32; ret
    assert_eq!(
        caller_sp::<Aarch64>("d63f0020 || a8c27bfd d65f03c0"),
        Some(((Aarch64::SP, 32), false))
    );
}

#[test]
fn a_call_that_never_returns_is_not_followed_into_the_next_function() {
    // call *%rax, and then the whole of another function: push %rbp; pop %rbp; ret
    assert_eq!(caller_sp::<X86_64>("ffd0 || 55 5d c3"), None);
    // The same, with a branch around it to this function's own epilogue.
    let around = "| 7405 ffd0 55 5d c3 4883c418 c3";
    assert_eq!(caller_sp::<X86_64>(around), Some(((X86_64::SP, 32), false)));
}

#[test]
fn an_epilogue_before_a_jump_into_the_unknown_is_a_guess() {
    // add $32, %rsp; pop %rbp; jmp to a `ud2`
    assert_eq!(caller_sp::<X86_64>("| 4883c420 5d eb00 0f0b"), Some(((X86_64::SP, 48), true)));
}
