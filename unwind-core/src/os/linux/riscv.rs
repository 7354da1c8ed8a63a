//! Linux on RISC-V.

use super::layout::{RegisterLayout, in_dwarf_order};
use super::port::{Port, first_two_words};

/// The PC stands in the place of x0.
const NUMBERS: &[u16] = &{
    let mut numbers = in_dwarf_order::<32>(32);
    numbers[0] = 32;
    numbers
};

#[inline(always)]
pub(super) const fn port(word: usize) -> Port {
    // Five words and 128 bytes of signal mask come first.
    let context = (5 * word + 128).next_multiple_of(16) / word;
    Port {
        signal_context: RegisterLayout::new(context, NUMBERS),
        perf_sample: RegisterLayout::new(0, NUMBERS),
        thread_status: RegisterLayout::new(0, NUMBERS),
        // li a7, 139; ecall
        returns_from_signal: |code, _| first_two_words(code) == [0x08b0_0893, 0x73],
        // glibc's stub calls the fiber's function, as any caller would.
        starts_context: |_, _, _| false,
    }
}
