//! The rows of all the functions in some code.

use unwind_code::rows_by_analysis;
use unwind_core::*;

use crate::listing::{START, assemble};

/// Each row's first offset in the listing, and what it says of the caller's SP.
fn rows<A: Arch>(listing: &str) -> String {
    let (bytes, _) = assemble::<A>(listing);
    let range = START..START + bytes.len() as u64;
    let regions = [Code::module(range.clone()).with_bytes(&bytes)];
    let describe = |row: &Row| {
        let (start, doubt) = (row.range().start - START, if row.is_guessed() { "?" } else { "" });
        let RowKind::Rule(rule) = row.kind() else { return format!("{start}: expression") };
        let (base, offset) = rule.caller_sp();
        format!("{start}: {}{offset:+}{doubt}", A::ID.register_name(base).unwrap())
    };
    let rows = rows_by_analysis::<A>(&CodeSlices::new(&regions), &[range]);
    rows.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_realigned_frame_is_found_from_whatever_holds_the_old_sp() {
    // mov %rsp, %rax; and $-32, %rsp; push %rax; push %rax; xor %eax, %eax; mov (%rsp), %rsp; ret
    assert_eq!(
        rows::<X86_64>("4889e0 4883e4e0 50 50 31c0 488b2424 c3"),
        "0: rsp+8, 7: rax+8, 9: expression, 15: rsp+8"
    );
}

#[test]
fn a_loop_of_stack_probes_is_found_from_its_limit() {
    // lea -0x5000(%rsp), %r11; sub $0x1000, %rsp; cmp %r11, %rsp; jne; add $0x5000, %rsp; ret
    assert_eq!(
        rows::<X86_64>("4c8d9c2400b0ffff 4881ec00100000 4c39dc 75f4 4881c400500000 c3"),
        "0: rsp+8, 8: r11+20488, 20: rsp+20488, 27: rsp+8"
    );
}

#[test]
fn a_call_that_never_returns_keeps_its_arguments_to_itself() {
    // push %rbx; jz; push %rax; push %rax; call *%rax; pop %rbx; ret
    assert_eq!(
        rows::<X86_64>("53 7404 50 50 ffd0 5b c3"),
        "0: rsp+8, 1: rsp+16, 4: rsp+24, 5: rsp+32, 7: rsp+16, 8: rsp+8"
    );
}

#[test]
fn arguments_may_stay_on_the_stack_for_many_calls() {
    let listing = format!("53 50 50 {} 4883c410 5b c3", "ffd0 ffc0 ".repeat(20));
    assert_eq!(
        rows::<X86_64>(&listing),
        "0: rsp+8, 1: rsp+16, 2: rsp+24, 3: rsp+32, 87: rsp+16, 88: rsp+8"
    );
}

#[test]
fn a_function_after_a_call_that_never_returns_has_its_own_frame() {
    // The second starts with no prologue, and ends in no return that would give it away.
    let rows = rows::<X86_64>("53 7402 5b c3 ffd0  ffc0 53 ffd1 0f0b");
    assert!(!rows.contains("rsp+24,") && !rows.ends_with("rsp+24"), "{rows}");
}

#[test]
fn thumb_code_with_an_alloca_is_found_from_r7() {
    // push {r7, lr}; mov r7, sp; sub sp, sp, r0; blx r1; mov sp, r7; pop {r7, pc}
    assert_eq!(rows::<Arm>("b580 466f ebad 0d00 4788 46bd bd80"), "0: sp+0, 2: sp+8, 4: r7+8");
}
