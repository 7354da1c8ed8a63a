//! The architectures, as type parameters.

use core::fmt::{self, Debug};

/// A register, by its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u16);

impl Register {
    /// The register that DWARF gives this number on the architecture in use.
    pub const fn new(number: u16) -> Self {
        Self(number)
    }

    /// The DWARF number.
    pub const fn number(self) -> u16 {
        self.0
    }
}

/// An architecture as a value, for choosing the type parameter at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// See [`X86_64`].
    X86_64,
    /// See [`Aarch64`].
    Aarch64,
    /// See [`Arm`].
    Arm,
}

impl Architecture {
    /// The name that assemblers use for a general register, if the architecture has it.
    pub fn register_name(self, register: Register) -> Option<&'static str> {
        let names = match self {
            Self::X86_64 => "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip",
            Self::Aarch64 => {
                "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 \
                 x22 x23 x24 x25 x26 x27 x28 x29 x30 sp pc"
            }
            Self::Arm => "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc",
        };
        names.split(' ').nth(usize::from(register.0))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "AArch64",
            Self::Arm => "ARM",
        })
    }
}

mod sealed {
    use super::Register;

    pub trait Layout {
        type Values: Copy + Send + Sync + AsRef<[u64]> + AsMut<[u64]>;
        const ZEROED: Self::Values;
        /// The bits of a return address that are the address, unless the options say otherwise.
        const ADDRESS_MASK: u64;
        /// How many low bits of an instruction's address are always zero.
        const INSTRUCTION_SHIFT: u32;

        /// Where `Values` keeps a register.
        fn slot(register: Register) -> usize {
            usize::from(register.number())
        }
    }
}

/// An architecture whose stacks can be unwound, on any host. The trait is sealed.
pub trait Arch: sealed::Layout + Copy + Debug + Default + Eq + Send + Sync + 'static {
    /// The architecture as a value.
    const ID: Architecture;
    /// The size of a pointer, in bytes.
    const WORD: u64;
    /// How many bytes below SP a function may use and a signal leaves alone, on Linux.
    const RED_ZONE: u64;
    /// The program counter.
    const PC: Register;
    /// The stack pointer.
    const SP: Register;
    /// The frame pointer: rbp, x29 or r11.
    const FP: Register;
    /// The frame pointer of Thumb code, r7.
    const THUMB_FP: Option<Register>;
    /// The register in which a call leaves the return address.
    const LR: Option<Register>;
    /// The general registers, SP aside, that a function must preserve for its caller.
    const CALLEE_SAVED: &'static [Register];
}

const fn registers<const N: usize>(numbers: [u16; N]) -> [Register; N] {
    let mut all = [Register(0); N];
    let mut index = 0;
    while index < N {
        all[index] = Register(numbers[index]);
        index += 1;
    }
    all
}

/// x86-64. Registers 0–15 are rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8–r15; 16 is rip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct X86_64;

impl sealed::Layout for X86_64 {
    type Values = [u64; 17];
    const ZEROED: Self::Values = [0; 17];
    const ADDRESS_MASK: u64 = u64::MAX;
    const INSTRUCTION_SHIFT: u32 = 0;
}

impl Arch for X86_64 {
    const ID: Architecture = Architecture::X86_64;
    const WORD: u64 = 8;
    const RED_ZONE: u64 = 128;
    const PC: Register = Register(16);
    const SP: Register = Register(7);
    const FP: Register = Register(6);
    const THUMB_FP: Option<Register> = None;
    const LR: Option<Register> = None;
    const CALLEE_SAVED: &'static [Register] = &registers([3, 6, 12, 13, 14, 15]);
}

/// AArch64. Registers 0–30 are x0–x30, 31 is sp and 32 is pc; see also [`Aarch64::VG`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Aarch64;

impl Aarch64 {
    /// The SVE vector length, in units of 64 bits.
    pub const VG: Register = Register(46);
}

impl sealed::Layout for Aarch64 {
    type Values = [u64; 34];
    const ZEROED: Self::Values = [0; 34];
    const ADDRESS_MASK: u64 = (1 << 48) - 1;
    const INSTRUCTION_SHIFT: u32 = 2;

    fn slot(register: Register) -> usize {
        match register {
            Self::VG => 33,
            Register(33) => usize::MAX,
            Register(number) => usize::from(number),
        }
    }
}

impl Arch for Aarch64 {
    const ID: Architecture = Architecture::Aarch64;
    const WORD: u64 = 8;
    const RED_ZONE: u64 = 0;
    const PC: Register = Register(32);
    const SP: Register = Register(31);
    const FP: Register = Register(29);
    const THUMB_FP: Option<Register> = None;
    const LR: Option<Register> = Some(Register(30));
    const CALLEE_SAVED: &'static [Register] =
        &registers([19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]);
}

/// 32-bit ARM, both A32 and Thumb. Registers 0–15 are r0–r15.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arm;

impl sealed::Layout for Arm {
    type Values = [u64; 16];
    const ZEROED: Self::Values = [0; 16];
    const ADDRESS_MASK: u64 = u32::MAX as u64;
    const INSTRUCTION_SHIFT: u32 = 1;
}

impl Arch for Arm {
    const ID: Architecture = Architecture::Arm;
    const WORD: u64 = 4;
    const RED_ZONE: u64 = 0;
    const PC: Register = Register(15);
    const SP: Register = Register(13);
    const FP: Register = Register(11);
    const THUMB_FP: Option<Register> = Some(Register(7));
    const LR: Option<Register> = Some(Register(14));
    const CALLEE_SAVED: &'static [Register] = &registers([4, 5, 6, 7, 8, 9, 10, 11]);
}
