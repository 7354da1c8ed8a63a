//! Code for x86-64.

use super::Style;

const FRAME_BYTES: i32 = 32;

pub(super) fn assemble(style: Style) -> Vec<u8> {
    // mov rax, rdi; 1: dec rax; jnz 1b; call rsi
    let body: &[u8] = &[0x48, 0x89, 0xf8, 0x48, 0xff, 0xc8, 0x75, 0xfb, 0xff, 0xd6];
    match style {
        // push rbp; mov rbp, rsp; ...; pop rbp; ret
        Style::FramePointer => [&[0x55, 0x48, 0x89, 0xe5], body, &[0x5d, 0xc3]].concat(),
        // sub rsp, 24; ...; add rsp, 24; ret
        Style::Bare => [&[0x48, 0x83, 0xec, 24], body, &[0x48, 0x83, 0xc4, 24, 0xc3]].concat(),
    }
}

pub(super) fn frame_at(offset: usize, length: usize) -> (i32, bool) {
    (if offset == 0 || offset + 1 == length { 8 } else { FRAME_BYTES }, true)
}
