//! The architecture of a recording, and the registers in its samples.

use unwind_core::os::linux::RegisterLayout;
use unwind_core::{Arch, Architecture, Registers};

use crate::Error;
use crate::cursor::words;
use crate::format::header::Header;

/// r0 to r15.
const ARM_ALL: u64 = 0xffff;

pub(crate) fn kernel_architecture(header: &Header) -> Result<Architecture, Error> {
    const AARCH64_ALL: u64 = (1 << 33) - 1;
    let masks = header.events.list.iter().map(|event| event.register_mask);
    // The name is in the trailer. Without it, the registers that perf asked for tell.
    let name = match (&header.machine, masks.max().unwrap_or(0)) {
        // A 32-bit perf asks for too few registers to unwind any process but one of its own kind.
        (Some(name), ARM_ALL) if name == "aarch64" => "arm",
        (Some(name), _) => name,
        (None, 0) => std::env::consts::ARCH,
        (None, 0xff_0fff) => "x86_64",
        (None, ARM_ALL) => "arm",
        (None, mask) if mask & AARCH64_ALL == AARCH64_ALL => "aarch64",
        (None, _) => "an unknown architecture",
    };
    match name {
        "x86_64" | "amd64" => Ok(Architecture::X86_64),
        "aarch64" | "arm64" => Ok(Architecture::Aarch64),
        _ if name.starts_with("arm") && !name.ends_with('b') => Ok(Architecture::Arm),
        _ => Err(Error::UnsupportedArchitecture(name.escape_debug().to_string())),
    }
}

/// `values` holds a word for each bit of `mask`. Without a PC and an SP there is nothing to walk.
pub(crate) fn decode<A: Arch>(
    kernel: Architecture,
    mask: u64,
    values: &[u8],
) -> Option<Registers<A>> {
    // A 64-bit kernel gives an ARM process's SP, LR and PC under ARM's numbers too, and a 32-bit
    // profiler knows no others.
    let kernel = if A::ID == Architecture::Arm && mask & !ARM_ALL == 0 { A::ID } else { kernel };
    let bits = (0..64).filter(|bit| mask >> bit & 1 != 0);
    let (layout, mut registers) =
        (RegisterLayout::perf_sample(A::ID, kernel), Registers::new(0, 0));
    for (bit, value) in bits.zip(words(values)) {
        // In an NMI, x86-64 kernels write all ones for the registers that they did not save.
        if let Some(register) = layout.register_at(bit).filter(|_| value != u64::MAX) {
            registers.set(register, value);
        }
    }
    (registers.sp() != 0).then_some(registers)
}

#[cfg(test)]
mod tests {
    use unwind_core::{Arm, Register, X86_64};

    use super::*;

    /// Each register holds 100 plus perf's number for it.
    fn numbered<A: Arch>(kernel: Architecture, mask: u64) -> Registers<A> {
        let bits = (0..64_u64).filter(|bit| mask >> bit & 1 != 0);
        let values: Vec<u8> = bits.flat_map(|bit| (100 + bit).to_le_bytes()).collect();
        decode(kernel, mask, &values).unwrap()
    }

    #[test]
    fn x86_64_skips_the_segment_registers() {
        let registers = numbered::<X86_64>(Architecture::X86_64, 0xff_0fff);
        let [rdx, rbx, r8, r15] =
            [1, 3, 8, 15].map(|number| registers.get(Register::new(number)).unwrap());
        assert_eq!(
            [rdx, rbx, r8, r15, registers.sp(), registers.pc()],
            [103, 101, 116, 123, 107, 108]
        );
    }

    #[test]
    fn arm_under_a_64_bit_kernel_has_sp_lr_and_pc_at_the_end() {
        let registers = numbered::<Arm>(Architecture::Aarch64, (1 << 33) - 1);
        let lr = registers.get(Arm::LR.unwrap());
        assert_eq!((registers.sp(), lr, registers.pc()), (131, Some(130), 132));
    }

    #[test]
    fn a_32_bit_profiler_has_them_in_arms_own_places() {
        let registers = numbered::<Arm>(Architecture::Aarch64, ARM_ALL);
        let lr = registers.get(Arm::LR.unwrap());
        assert_eq!((registers.sp(), lr, registers.pc()), (113, Some(114), 115));
    }
}
