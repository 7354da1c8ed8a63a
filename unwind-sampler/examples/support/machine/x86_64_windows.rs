//! Code for x86-64 Windows, where a callee may use 32 bytes of its caller's frame.

use super::Style;

const FRAME_BYTES: i32 = 48;

pub(super) fn assemble(style: Style) -> Vec<u8> {
    // mov rax, rcx; 1: dec rax; jnz 1b; call rdx
    let body: &[u8] = &[0x48, 0x89, 0xc8, 0x48, 0xff, 0xc8, 0x75, 0xfb, 0xff, 0xd2];
    match style {
        // push rbp; mov rbp, rsp; sub rsp, 32; ...; leave; ret
        Style::FramePointer => {
            [&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 32], body, &[0xc9, 0xc3]].concat()
        }
        // sub rsp, 40; ...; add rsp, 40; ret
        Style::Bare => [&[0x48, 0x83, 0xec, 40], body, &[0x48, 0x83, 0xc4, 40, 0xc3]].concat(),
    }
}

pub(super) fn frame_at(offset: usize, length: usize) -> (i32, bool) {
    (if offset == 0 || offset + 1 == length { 8 } else { FRAME_BYTES }, true)
}
