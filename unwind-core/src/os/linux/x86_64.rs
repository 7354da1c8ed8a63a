//! Linux on x86-64.

use super::layout::{OTHER, RegisterLayout};
use super::port::Port;

pub(super) const PORT: Port = Port {
    // r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip
    signal_context: RegisterLayout::new(
        5,
        &[8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16],
    ),
    // rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, the flags and six segments, r8 to r15
    perf_sample: RegisterLayout::new(
        0,
        &[
            0, 3, 2, 1, 4, 5, 6, 7, 16, OTHER, OTHER, OTHER, OTHER, OTHER, OTHER, OTHER, 8, 9, 10,
            11, 12, 13, 14, 15,
        ],
    ),
    // r15 to r12, rbp, rbx, r11 to r8, rax, rcx, rdx, rsi, rdi, the system call, rip, cs, the flags, rsp
    thread_status: RegisterLayout::new(
        0,
        &[15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, OTHER, 16, OTHER, OTHER, 7],
    ),
    returns_from_signal,
    starts_context,
};

fn returns_from_signal(code: &[u8], _: bool) -> bool {
    // mov $15, %rax or %eax; syscall
    matches!(
        without_endbr64(code),
        [0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 5, ..] | [0xb8, 15, 0, 0, 0, 0x0f, 5, ..]
    )
}

fn starts_context(_: &[u8], after: &[u8], _: bool) -> bool {
    // mov %rbx, %rsp; then pop %rdi, or mov (%rsp), %rdi
    matches!(
        without_endbr64(after),
        [0x48, 0x89, 0xdc, 0x5f, ..] | [0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, ..]
    )
}

fn without_endbr64(code: &[u8]) -> &[u8] {
    code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(code)
}
