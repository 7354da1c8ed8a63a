//! Code for 32-bit ARM.

use super::Style;

const FRAME_BYTES: i32 = 8;

pub(super) fn assemble(style: Style) -> Vec<u8> {
    // mov r2, r0; 1: subs r2, r2, #1; bne 1b; blx r1
    let body: &[u32] = &[0xe1a02000, 0xe2522001, 0x1afffffd, 0xe12fff31];
    let words = match style {
        // push {r11, lr}; mov r11, sp; ...; pop {r11, pc}
        Style::FramePointer => [&[0xe92d4800, 0xe1a0b00d], body, &[0xe8bd8800]].concat(),
        // push {r4, lr}; ...; pop {r4, pc}
        Style::Bare => [&[0xe92d4010], body, &[0xe8bd8010]].concat(),
    };
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub(super) fn frame_at(offset: usize, _length: usize) -> (i32, bool) {
    if offset == 0 { (0, false) } else { (FRAME_BYTES, true) }
}
