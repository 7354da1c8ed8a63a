//! Linux on 32-bit ARM.

use super::layout::{RegisterLayout, in_dwarf_order};
use super::port::{Port, first_two_words};
use crate::arch::arm::ends_with_direct_call;

pub(super) const PORT: Port = Port {
    signal_context: RegisterLayout::new(8, &in_dwarf_order::<16>(16)).with_status_register(),
    perf_sample: RegisterLayout::new(0, &in_dwarf_order::<16>(16)),
    thread_status: RegisterLayout::new(0, &in_dwarf_order::<16>(16)).with_status_register(),
    returns_from_signal,
    starts_context,
};

/// System call 119 is `sigreturn`, and 173 is `rt_sigreturn`.
fn returns_from_signal(code: &[u8], is_thumb: bool) -> bool {
    if is_thumb {
        // movs or mov.w r7, #number; svc 0
        return matches!(
            code,
            [119 | 173, 0x27, 0, 0xdf, ..] | [0x4f, 0xf0, 119 | 173, 7, 0, 0xdf, ..]
        );
    }
    match first_two_words(code) {
        // mov r7, #number; svc
        [0xe3a0_7077 | 0xe3a0_70ad, second] => second >> 24 == 0xef,
        // The old ABI has the number in the `svc` itself.
        [first, _] => matches!(first, 0xef90_0077 | 0xef90_00ad),
    }
}

/// The stub's instructions are common ones, so they count only where no call precedes them.
fn starts_context(before: &[u8], after: &[u8], is_thumb: bool) -> bool {
    // movs r0, r4; bne setcontext
    let looks_like_stub = match first_two_words(after) {
        _ if is_thumb => matches!(after, [0x20, 0x00, _, 0xf0 | 0xf4, _, 0x80..=0xaf, ..]),
        [first, second] => first == 0xe1b0_0004 && second >> 24 == 0x1a,
    };
    looks_like_stub && !ends_with_direct_call(before, is_thumb)
}
