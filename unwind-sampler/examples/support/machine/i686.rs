//! Code for i686, whose arguments are on the stack.

use super::Style;

const FRAME_BYTES: i32 = 32;

pub(super) fn assemble(style: Style) -> Vec<u8> {
    // Each style has 28 bytes below its return address.
    let body: &[u8] = &[
        0x8b, 0x44, 0x24, 32, // mov eax, [esp + 32]
        0x89, 0x04, 0x24, // mov [esp], eax
        0x48, 0x75, 0xfd, // 1: dec eax; jnz 1b
        0xff, 0x54, 0x24, 36, // call [esp + 36]
    ];
    match style {
        // push ebp; mov ebp, esp; sub esp, 24; ...; leave; ret
        Style::FramePointer => [&[0x55, 0x89, 0xe5, 0x83, 0xec, 24], body, &[0xc9, 0xc3]].concat(),
        // sub esp, 28; ...; add esp, 28; ret
        Style::Bare => [&[0x83, 0xec, 28], body, &[0x83, 0xc4, 28, 0xc3]].concat(),
    }
}

pub(super) fn frame_at(offset: usize, length: usize) -> (i32, bool) {
    (if offset == 0 || offset + 1 == length { 4 } else { FRAME_BYTES }, true)
}
