//! Linux on AArch64.

use super::layout::{RegisterLayout, in_dwarf_order};
use super::port::{Port, first_two_words};
use crate::Aarch64;
use crate::arch::aarch64::is_bl;

pub(super) const PORT: Port = Port {
    signal_context: RegisterLayout::new(23, &in_dwarf_order::<33>(33)),
    perf_sample: RegisterLayout::new(
        0,
        &const {
            let mut numbers = in_dwarf_order::<47>(33);
            numbers[46] = Aarch64::VG.number();
            numbers
        },
    ),
    thread_status: RegisterLayout::new(0, &in_dwarf_order::<33>(33)),
    returns_from_signal,
    starts_context,
};

/// A 32-bit process has its LR, SP and PC where a 64-bit one has those.
pub(super) const PERF_SAMPLE_OF_ARM: RegisterLayout = RegisterLayout::new(
    0,
    &const {
        let mut numbers = in_dwarf_order::<33>(13);
        (numbers[30], numbers[31], numbers[32]) = (14, 13, 15);
        numbers
    },
);

fn returns_from_signal(code: &[u8], _: bool) -> bool {
    // mov x8, #139; svc 0
    first_two_words(code) == [0xd280_1168, 0xd400_0001]
}

/// The stub's instructions are common ones, so they count only where no call precedes them.
fn starts_context(before: &[u8], after: &[u8], _: bool) -> bool {
    let [first, second] = first_two_words(after);
    // mov x0, x19; cbnz x0, setcontext
    first == 0xaa13_03e0
        && second & 0xff00_001f == 0xb500_0000
        && !before.last_chunk().is_some_and(|last| is_bl(u32::from_le_bytes(*last)))
}
