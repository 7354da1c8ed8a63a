//! Linux on 32-bit x86.

use super::layout::{OTHER, RegisterLayout};
use super::port::Port;

pub(super) const PORT: Port = Port {
    // edi to eax, the trap's number and its code, eip
    signal_context: RegisterLayout::new(9, &[7, 6, 5, 4, 3, 2, 1, 0, OTHER, OTHER, 8]),
    // eax, ebx, ecx, edx, esi, edi, ebp, esp, eip. A 64-bit kernel has the same order.
    perf_sample: RegisterLayout::new(0, &[0, 3, 1, 2, 6, 7, 5, 4, 8]),
    // ebx, ecx, edx, esi, edi, ebp, eax, four segments, the system call, eip, cs, the flags, esp
    thread_status: RegisterLayout::new(
        0,
        &[3, 1, 2, 6, 7, 5, 0, OTHER, OTHER, OTHER, OTHER, OTHER, 8, OTHER, OTHER, 4],
    ),
    returns_from_signal,
    starts_context,
};

fn returns_from_signal(code: &[u8], _: bool) -> bool {
    // mov $173, %eax; int $0x80. Or, without `SA_SIGINFO`: pop %eax; mov $119, %eax; int $0x80
    matches!(
        code,
        [0xb8, 173, 0, 0, 0, 0xcd, 0x80, ..] | [0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80, ..]
    )
}

fn starts_context(_: &[u8], after: &[u8], _: bool) -> bool {
    // lea (%esp,%ebx,4), %esp
    after.starts_with(&[0x8d, 0x24, 0x9c])
}
