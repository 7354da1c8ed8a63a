//! Linux: the orders in which its kernel stores registers, and how it signs addresses.

mod aarch64;
mod arm;
mod i686;
mod layout;
mod perf_sample;
mod port;
mod riscv;
mod signatures;
mod x86_64;

use self::port::Port;
use crate::Architecture;

pub use self::layout::RegisterLayout;
pub use self::perf_sample::perf_registers;
pub use self::signatures::pointer_auth_mask;

#[inline(always)]
pub(crate) const fn port(architecture: Architecture) -> Port {
    match architecture {
        Architecture::X86_64 => x86_64::PORT,
        Architecture::Aarch64 => aarch64::PORT,
        Architecture::Arm => arm::PORT,
        Architecture::I686 => i686::PORT,
        Architecture::Riscv64 => riscv::port(8),
        Architecture::Riscv32 => riscv::port(4),
    }
}

impl RegisterLayout {
    /// That of the `ucontext_t` that a signal handler gets. Its words are the size of a pointer.
    #[inline(always)]
    pub const fn signal_context(architecture: Architecture) -> Self {
        port(architecture).signal_context
    }

    /// That of `NT_PRSTATUS`, as ptrace and core files give it. Its words are the size of a pointer.
    #[inline]
    pub const fn thread_status(architecture: Architecture) -> Self {
        port(architecture).thread_status
    }

    /// That of a perf sample of a `process` under a `kernel`, which may be the wider of the two.
    /// An index here is the number of a bit in the event's mask of registers.
    #[inline]
    pub const fn perf_sample(process: Architecture, kernel: Architecture) -> Self {
        match (process, kernel) {
            (Architecture::Arm, Architecture::Aarch64) => aarch64::PERF_SAMPLE_OF_ARM,
            _ => port(process).perf_sample,
        }
    }
}
