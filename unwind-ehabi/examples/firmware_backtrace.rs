//! EHABI from raw bytes, with neither `std` nor a heap: the backtrace in a firmware's fault handler.
//!
//! This is a library, so that it builds for a bare-metal target.
//! `cargo test --example firmware_backtrace` runs it on an image that is made in place.

#![no_std]

use unwind_ehabi::Ehabi;
use unwind_ehabi::unwind_core::{
    Arm, Code, CodeSlices, FileAddress, Frame, Register, Registers, StackSlice, Stop, Walk,
    Workspace,
};

/// The parts of the image, each with its address. A linker script gives their bounds.
pub struct Image<'a> {
    pub text: (u64, &'a [u8]),
    pub exidx: (u64, &'a [u8]),
    pub extab: (u64, &'a [u8]),
    /// The reset handler, with its Thumb bit.
    pub reset: u64,
}

/// Unwinds from r0–r15 as the fault left them. `stack` is everything from SP to the stack's top.
///
/// The workspace takes some tens of KiB, so keep it in a `static` or on the main stack.
pub fn backtrace<'b>(
    image: &Image<'_>,
    saved: &[u32; 16],
    stack: &[u8],
    workspace: &mut Workspace<Arm, unwind_ehabi::Scratch<Arm>>,
    buffer: &'b mut [Frame],
) -> (&'b mut [Frame], Stop) {
    let tables = Ehabi::new(image.exidx.1, FileAddress::new(image.exidx.0))
        .with_extab(image.extab.1, FileAddress::new(image.extab.0));
    let (start, text) = image.text;
    let regions = [Code::module(start..start + text.len() as u64).with_bytes(text)];
    let code = CodeSlices::new(&regions).with_entry_point(image.reset);

    // A Cortex-M runs only Thumb code.
    let mut registers = Registers::new(saved[15].into(), saved[13].into()).with_thumb(true);
    for (number, &value) in (0..15).zip(saved) {
        registers.set(Register::new(number), value.into());
    }
    let stack =
        StackSlice::new(registers.sp(), stack).with_top(registers.sp() + stack.len() as u64);
    Walk::new(&tables, &code, &stack, &registers, workspace).fill(buffer)
}

#[test]
fn a_fault_in_a_prologue_is_traced_to_the_reset_handler() {
    let text = [
        [0x4668, 0xf000], // 0x100 reset: mov r0, sp; bl main
        [0xf801, 0xde00], //              udf
        [0xb510, 0xf000], // 0x108 main:  push {r4, lr}; bl work
        [0xf801, 0xbd10], //              pop {r4, pc}
        [0xb500, 0xb083], // 0x110 work:  push {lr}; sub sp, #12   <- the fault is at the sub
        [0xb003, 0xbd00], //              add sp, #12; pop {pc}
    ]
    .map(|pair: [u16; 2]| pair.map(u16::to_le_bytes));
    // At 0x200: CANTUNWIND, then `pop {r4, lr}`, then `vsp += 12; pop {lr}`.
    let exidx =
        [0x7fff_ff00, 1, 0x7fff_ff00, 0x80a8_b0b0, 0x7fff_ff00, 0x8002_8400].map(u32::to_le_bytes);
    let (text, exidx) = (text.as_flattened().as_flattened(), exidx.as_flattened());
    let image = Image { text: (0x100, text), exidx: (0x200, exidx), extab: (0, &[]), reset: 0x101 };
    let stack = [0x10f, 0, 0x107].map(u32::to_le_bytes);
    let mut saved = [0; 16];
    (saved[13], saved[15]) = (0x2000_0ff4, 0x112);

    let mut buffer = [Frame::default(); 8];
    let (frames, stop) =
        backtrace(&image, &saved, stack.as_flattened(), &mut Workspace::inline(), &mut buffer);
    assert!(frames.iter().map(Frame::address).eq([0x112, 0x10e, 0x106]));
    assert_eq!(stop, Stop::Complete);
}
