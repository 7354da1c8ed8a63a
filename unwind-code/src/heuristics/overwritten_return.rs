//! Frames whose return address is known to be overwritten while they are live.

use unwind_core::{Arch, Architecture, FrameKind, Step};

use crate::isa::Reader;

/// `ldr lr, [sp, #64]; add sp, #72; bx lr`, in Thumb and in A32.
const THUMB_EPILOGUE: [u8; 8] = [0xdd, 0xf8, 0x40, 0xe0, 0x12, 0xb0, 0x70, 0x47];
const A32_EPILOGUE: [u8; 12] =
    [0x40, 0xe0, 0x9d, 0xe5, 0x48, 0xd0, 0x8d, 0xe2, 0x1e, 0xff, 0x2f, 0xe1];

/// On ARM, libgcc's `_Unwind_RaiseException` and its kin push all registers and then unwind that
/// block in place. Once the SP in it has moved, the return address in it is some older frame's.
pub(crate) fn has_lost_its_caller<A: Arch>(step: &Step<'_, A>, reader: &Reader<'_>) -> bool {
    let bytes = reader.bytes_from(step.address());
    let is_wrapper = A::ID == Architecture::Arm
        && step.kind() == FrameKind::Return
        && (bytes.starts_with(&THUMB_EPILOGUE) || bytes.starts_with(&A32_EPILOGUE));
    is_wrapper
        && step.register(A::SP).is_ok_and(|sp| {
            step.read_word(sp.wrapping_add(60)).is_ok_and(|saved| saved != sp.wrapping_add(72))
        })
}
