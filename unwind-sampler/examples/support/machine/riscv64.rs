//! Code for riscv64.

use super::Style;

const FRAME_BYTES: i32 = 32;

pub(super) fn assemble(style: Style) -> Vec<u8> {
    // addi sp, sp, -32; sd ra, 24(sp)
    let entry: &[u32] = &[0xfe010113, 0x00113c23];
    // mv a2, a0; 1: addi a2, a2, -1; bnez a2, 1b; jalr a1
    let body: &[u32] = &[0x00050613, 0xfff60613, 0xfe061ee3, 0x000580e7];
    // ld ra, 24(sp); addi sp, sp, 32; ret
    let exit: &[u32] = &[0x01813083, 0x02010113, 0x00008067];
    let words = match style {
        // ...; sd s0, 16(sp); addi s0, sp, 32; ...; ld s0, 16(sp); ...
        Style::FramePointer => {
            [entry, &[0x00813823, 0x02010413], body, &[0x01013403], exit].concat()
        }
        Style::Bare => [entry, body, exit].concat(),
    };
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub(super) fn frame_at(offset: usize, length: usize) -> (i32, bool) {
    match offset {
        _ if offset == 0 || offset + 4 == length => (0, false),
        4 => (FRAME_BYTES, false),
        _ => (FRAME_BYTES, true),
    }
}
