//! Each layout of an exception frame, as a debugger on a host would unwind it.

use unwind_core::*;
use unwind_cortex_m::{Exceptions, Firmware};
use unwind_process::AddressSpace;

const MSP: u64 = 0x2000_1000;
const PSP: u64 = 0x2000_0800;
/// r0 to r3, r12, lr, pc and xPSR.
const BASIC: [u32; 8] = [0, 0, 0, 0, 0, 0xffff_ffff, 0x104, 1 << 24];

/// The SP of the interrupted frame, whose registers lie at the start of both stacks.
fn interrupted_sp(exception_return: u32, saved: &[u32], psp: Option<u64>) -> Result<u64, Stop> {
    let mut space = AddressSpace::<Arm>::new();
    // Twice `nop; bx lr`.
    space.map_code(0x100, [0x00, 0xbf, 0x70, 0x47, 0x00, 0xbf, 0x70, 0x47]);
    let unwinder = psp.into_iter().fold(Exceptions::new(&space), Exceptions::with_process_stack);
    let bytes: Vec<_> = saved.iter().flat_map(|word| word.to_le_bytes()).collect();
    let stacks = [MSP, PSP].map(|start| StackSlice::new(start, &bytes).with_top(start + 0x400));
    let registers = Registers::new(0x100, MSP).with(Register::new(14), exception_return.into());
    let (code, mut workspace, mut buffer) =
        (Firmware::new(&space), Workspace::new(), [Frame::default(); 8]);
    match Walk::new(&unwinder, &code, &stacks, &registers, &mut workspace).fill(&mut buffer) {
        ([_, _, frame], Stop::Complete) => {
            assert_eq!(
                (frame.address(), frame.kind(), frame.is_thumb()),
                (0x104, FrameKind::Instruction, true)
            );
            Ok(frame.sp().exact().unwrap())
        }
        (_, stop) => Err(stop),
    }
}

#[test]
fn each_layout_gives_the_interrupted_sp() {
    let mut padded = BASIC;
    padded[7] |= 1 << 9;
    let secure = [&[0xfefa_125b; 10][..], &BASIC].concat();
    for (exception_return, saved, sp) in [
        (0xffff_fff1, &BASIC[..], MSP + 32),
        (0xffff_fff9, &padded, MSP + 36),
        (0xffff_fffd, &BASIC, PSP + 32),
        (0xffff_ffe9, &BASIC, MSP + 104),
        (0xffff_ffed, &padded, PSP + 108),
        // Armv8-M: all Non-secure, and Secure with the callee-saved registers.
        (0xffff_ffbc, &BASIC, PSP + 32),
        (0xffff_ffd9, &secure, MSP + 72),
    ] {
        assert_eq!(
            interrupted_sp(exception_return, saved, Some(PSP)),
            Ok(sp),
            "{exception_return:x}"
        );
    }
}

#[test]
fn a_stack_that_is_not_known_ends_the_walk() {
    assert_eq!(interrupted_sp(0xffff_fffd, &BASIC, None), Err(Stop::Short(Cause::OtherStack)));
    // From Secure code into a Non-secure handler.
    assert_eq!(interrupted_sp(0xffff_fff8, &BASIC, Some(PSP)), Err(Stop::Short(Cause::OtherStack)));
    assert_eq!(
        interrupted_sp(0xffff_fff9, &BASIC[..7], None),
        Err(Stop::Short(Cause::StackCopyEnded))
    );
}
