//! The architecture of this program, which is taken to be the kernel's too.

#[cfg(target_arch = "aarch64")]
pub(crate) use unwind_core::Aarch64 as Native;
#[cfg(target_arch = "arm")]
pub(crate) use unwind_core::Arm as Native;
#[cfg(target_arch = "x86")]
pub(crate) use unwind_core::I686 as Native;
#[cfg(target_arch = "riscv32")]
pub(crate) use unwind_core::Riscv32 as Native;
#[cfg(target_arch = "riscv64")]
pub(crate) use unwind_core::Riscv64 as Native;
// Any other host only has to compile: `own_architecture` refuses it.
#[cfg(not(any(
    target_arch = "aarch64",
    target_arch = "arm",
    target_arch = "x86",
    target_arch = "riscv32",
    target_arch = "riscv64"
)))]
pub(crate) use unwind_core::X86_64 as Native;
