//! Frames whose return address is known to be overwritten while they are live.

use unwind_core::{Arch, Architecture, FrameKind, Step};

use crate::isa::Reader;

/// `ldr lr, [sp, #64]; add sp, #72; bx lr`, in Thumb and in A32.
const THUMB_EPILOGUE: [u8; 8] = [0xdd, 0xf8, 0x40, 0xe0, 0x12, 0xb0, 0x70, 0x47];
const A32_EPILOGUE: [u8; 12] =
    [0x40, 0xe0, 0x9d, 0xe5, 0x48, 0xd0, 0x8d, 0xe2, 0x1e, 0xff, 0x2f, 0xe1];

/// On ARM, libgcc's `_Unwind_RaiseException` and its kin push all registers and then unwind that
/// block in place. It ends with SP, LR and PC. Once that SP has moved, or PC and LR differ, the block
/// describes some older frame.
pub(crate) fn has_lost_its_caller<A: Arch>(step: &Step<'_, A>, reader: &Reader<'_>) -> bool {
    let bytes = reader.bytes_from(step.address());
    let is_wrapper = A::ID == Architecture::Arm
        && step.kind() == FrameKind::Return
        && (bytes.starts_with(&THUMB_EPILOGUE) || bytes.starts_with(&A32_EPILOGUE));
    is_wrapper
        && step.register(A::SP).is_ok_and(|sp| {
            let saved = [60, 64, 68].map(|offset| step.read_word(sp.wrapping_add(offset)));
            matches!(saved, [Ok(saved_sp), Ok(lr), Ok(pc)] if saved_sp != sp.wrapping_add(72) || lr != pc)
        })
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "x86-64"))]
mod tests {
    use unwind_core::{Arm, Registers};

    use super::*;
    use crate::heuristics::listing::Listing;
    use crate::isa::Isa;

    #[test]
    fn the_caller_is_lost_once_the_saved_sp_or_pc_has_changed() {
        let listing = Listing::new(Isa::A32, "eb000000 | e59de040 e28dd048 e12fff1e");
        let registers = Registers::<Arm>::at_return(listing.mark().address, 0x7000);
        for (saved_sp, pc, is_lost) in [(0x7048, 4, false), (0x7100, 4, true), (0x7048, 8, true)] {
            let end = [saved_sp, 4, pc].map(u32::to_le_bytes);
            let stack = [&[0; 60], end.as_flattened()].concat();
            listing.at_frame(&registers, &stack, |step| {
                assert_eq!(has_lost_its_caller(step, &listing.reader()), is_lost);
            });
        }
    }
}
