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

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use unwind_core::{Arm, Registers};

    use super::*;
    use crate::heuristics::listing::Listing;
    use crate::isa::Isa;

    #[test]
    fn the_caller_is_lost_once_the_saved_sp_has_moved() {
        let listing = Listing::new(Isa::A32, "eb000000 | e59de040 e28dd048 e12fff1e");
        let registers = Registers::<Arm>::at_return(listing.mark().address, 0x7000);
        for (saved_sp, is_lost) in [(0x7048_u32, false), (0x7100, true)] {
            let stack = [saved_sp.to_le_bytes(); 18].concat();
            listing.at_frame(&registers, &stack, |step| {
                assert_eq!(has_lost_its_caller(step, &listing.reader()), is_lost);
            });
        }
    }
}
