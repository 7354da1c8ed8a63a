//! The architecture of a recording, and the registers in its samples.

use unwind_core::os::linux::perf_registers;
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
        "i386" | "i486" | "i586" | "i686" => Ok(Architecture::I686),
        "riscv64" => Ok(Architecture::Riscv64),
        "riscv32" => Ok(Architecture::Riscv32),
        _ if name.starts_with("arm") && !name.ends_with('b') => Ok(Architecture::Arm),
        _ => Err(Error::UnsupportedArchitecture(name.escape_debug().to_string())),
    }
}

/// The architecture of the 32-bit processes that a 64-bit kernel may run.
pub(crate) fn narrow_guest(kernel: Architecture) -> Option<Architecture> {
    fn guest_of<A: Arch>() -> Option<Architecture> {
        (A::WORD == 8).then_some(A::OtherWordSize::ID)
    }
    unwind_core::for_architecture!(kernel, A => guest_of::<A>())
}

/// `values` holds a word for each bit of `mask`. Without a PC and an SP there is nothing to walk.
pub(crate) fn decode<A: Arch>(
    kernel: Architecture,
    mask: u64,
    values: &[u8],
) -> Option<Registers<A>> {
    perf_registers(kernel, mask, words(values))
}
