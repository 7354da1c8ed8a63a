//! Signal trampolines without tables.

use unwind_code::SignalFrames;
use unwind_core::*;

const TRAMPOLINE: u64 = 0x5000;

/// The frame under a trampoline, given the words of the signal frame by their offsets.
fn interrupted<A: Arch>(
    trampoline: &[u8],
    registers: Registers<A>,
    words: &[(usize, u32)],
) -> Option<Frame> {
    let mut bytes = vec![0; 1024];
    for &(offset, value) in words {
        bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }
    let regions =
        [Code::module(0x1000..0x2000), Code::anonymous(TRAMPOLINE..0x6000).with_bytes(trampoline)];
    let (code, stack, mut workspace) =
        (CodeSlices::new(&regions), StackSlice::new(0x7000, &bytes), Workspace::inline());
    Walk::new(&SignalFrames::new(), &code, &stack, &registers, &mut workspace).nth(1)
}

const EXPECTED: Frame =
    Frame::new(0x1234, StackPointer::Exact(0x9000), FrameKind::Instruction, Method::SignalFrame);

#[test]
fn x86_64_at_either_instruction() {
    let (trampoline, words) =
        ([0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 5], [(160, 0x9000), (168, 0x1234)]);
    for registers in
        [Registers::<X86_64>::at_return(TRAMPOLINE, 0x7000), Registers::new(TRAMPOLINE + 7, 0x7000)]
    {
        assert_eq!(interrupted(&trampoline, registers, &words), Some(EXPECTED));
    }
}

#[test]
fn aarch64_by_its_bytes_or_by_its_frame() {
    let trampoline = [0xd280_1168_u32, 0xd400_0001].map(u32::to_le_bytes).concat();
    let (registers, words) = (
        Registers::<Aarch64>::at_return(TRAMPOLINE, 0x7000),
        [(560, 0x9000), (568, 0x1234), (592, 0x4650_8001)],
    );
    assert_eq!(interrupted(&trampoline, registers, &words[..2]), Some(EXPECTED));
    assert_eq!(interrupted(&[], registers, &words), Some(EXPECTED));
    assert_eq!(interrupted(&[], registers, &words[..2]), None);
}

#[test]
fn arm_in_both_forms_and_both_states() {
    let trampolines: [(&[u8], u64, usize); 6] = [
        (&[0x77, 0x70, 0xa0, 0xe3, 0x77, 0x00, 0x90, 0xef], 0, 32),
        (&[0xad, 0x70, 0xa0, 0xe3, 0x00, 0x00, 0x00, 0xef], 0, 160),
        (&[0x77, 0x27, 0x00, 0xdf], 1, 32),
        (&[0x4f, 0xf0, 0xad, 0x07, 0x00, 0xdf], 1, 160),
        (&[], 0, 32),
        (&[], 1, 160),
    ];
    for (trampoline, thumb_bit, r0) in trampolines {
        let registers = Registers::<Arm>::at_return(TRAMPOLINE | thumb_bit, 0x7000);
        let with_cpsr = |cpsr| {
            interrupted(
                trampoline,
                registers,
                &[(r0 + 52, 0x9000), (r0 + 60, 0x1234), (r0 + 64, cpsr)],
            )
        };
        assert_eq!(with_cpsr(0x10), Some(EXPECTED), "{trampoline:02x?}");
        assert!(with_cpsr(0x30).unwrap().is_thumb());
    }
}
