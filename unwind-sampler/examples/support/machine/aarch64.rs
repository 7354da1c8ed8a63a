//! Code for AArch64.

use super::Style;

const FRAME_BYTES: i32 = 32;

pub(super) fn assemble(style: Style) -> Vec<u8> {
    // mov x2, x0; 1: subs x2, x2, #1; b.ne 1b; blr x1
    let body: &[u32] = &[0xaa0003e2, 0xf1000442, 0x54ffffe1, 0xd63f0020];
    let words = match style {
        // stp x29, x30, [sp, #-16]!; mov x29, sp; ...; ldp x29, x30, [sp], #16; ret
        Style::FramePointer => {
            [&[0xa9bf7bfd, 0x910003fd], body, &[0xa8c17bfd, 0xd65f03c0]].concat()
        }
        // sub sp, sp, #32; str x30, [sp, #24]; ...; ldr x30, [sp, #24]; add sp, sp, #32; ret
        Style::Bare => {
            [&[0xd10083ff, 0xf9000ffe], body, &[0xf9400ffe, 0x910083ff, 0xd65f03c0]].concat()
        }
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
