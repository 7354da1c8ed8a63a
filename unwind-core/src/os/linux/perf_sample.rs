//! The user registers of a sample of perf.

use super::RegisterLayout;
use crate::{Arch, Architecture, Registers};

/// r0 to r15.
const ARM_ALL: u64 = 0xffff;

/// The user registers of a perf sample of a process of `A`, under a `kernel` that may be wider.
///
/// `values` has a word for each bit of `mask`, which is the event's `sample_regs_user`. Without a
/// program counter and an SP there is nothing to walk, and it gives `None`.
#[inline]
pub fn perf_registers<A: Arch>(
    kernel: Architecture,
    mask: u64,
    values: impl IntoIterator<Item = u64>,
) -> Option<Registers<A>> {
    // A 64-bit kernel gives an ARM process's SP, LR and PC under ARM's numbers too, and a 32-bit
    // profiler knows no others.
    let kernel = if A::ID == Architecture::Arm && mask & !ARM_ALL == 0 { A::ID } else { kernel };
    let layout = RegisterLayout::perf_sample(A::ID, kernel);
    let (mut registers, mut has_pc) = (Registers::new(0, 0), false);
    for (bit, value) in (0..64).filter(|bit| mask >> bit & 1 != 0).zip(values) {
        // In an NMI, x86-64 kernels write all ones for the registers that they did not save.
        if let Some(register) = layout.register_at(bit).filter(|_| value != u64::MAX) {
            registers.set(register, value);
            has_pc |= register == A::PC;
        }
    }
    (has_pc && registers.sp() != 0).then_some(registers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arm, Register, X86_64};

    /// Each register holds 100 plus perf's number for it.
    fn numbered<A: Arch>(kernel: Architecture, mask: u64) -> Registers<A> {
        let bits = (0..64_u64).filter(|bit| mask >> bit & 1 != 0);
        perf_registers(kernel, mask, bits.map(|bit| 100 + bit)).unwrap()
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
