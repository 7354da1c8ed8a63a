//! The few system calls that matter to a path through the code.

use unwind_core::Architecture;

use crate::isa::{Isa, Reader};

/// Whether a system call is `exit`, `exit_group` or a return from a signal handler.
pub(crate) fn never_returns(architecture: Architecture, number: i32) -> bool {
    matches!(
        (architecture, number),
        (Architecture::X86_64, 15 | 60 | 231)
            | (Architecture::I686, 1 | 119 | 173 | 252)
            | (
                Architecture::Aarch64 | Architecture::Riscv64 | Architecture::Riscv32,
                93 | 94 | 139
            )
            | (Architecture::Arm, 1 | 119 | 173 | 248)
    )
}

/// Whether the bytes at `address` put the number of `clone` or `clone3` where the kernel looks for
/// it: in rax, eax, x8, r7 or a7.
#[inline(always)]
pub(crate) fn loads_clone_number(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    let word = || reader.word(address).unwrap_or(0);
    match isa {
        Isa::X86_64 => matches!(
            reader.bytes_from(address),
            [0xb8, 56, 0, 0, 0, ..] | [0xb8, 0xb3, 1, 0, 0, ..] | [0x31, 0xc0, 0xb0, 56, ..]
        ),
        Isa::I686 => matches!(
            reader.bytes_from(address),
            [0xb8, 120, 0, 0, 0, ..] | [0xb8, 0xb3, 1, 0, 0, ..] | [0x31, 0xc0, 0xb0, 120, ..]
        ),
        Isa::Riscv64 | Isa::Riscv32 => matches!(word(), 0x0dc0_0893 | 0x1b30_0893),
        Isa::Aarch64 => matches!(word() & 0x7fff_ffff, 0x5280_1b88 | 0x5280_3668),
        Isa::A32 => matches!(word(), 0xe3a0_7078 | 0xe300_71b3),
        Isa::Thumb => word() as u16 == 0x2778 || matches!(word(), 0x0778_f04f | 0x17b3_f240),
    }
}
