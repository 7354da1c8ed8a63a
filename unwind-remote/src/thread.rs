//! A thread at rest, in a process or in a core file.

use object::elf;
use unwind_core::os::linux::RegisterLayout;
use unwind_core::{Arch, Architecture, Registers};

use crate::Error;

/// A thread that is not running, with its registers.
#[derive(Clone, Debug)]
pub struct Thread {
    pub(crate) tid: i32,
    pub(crate) name: String,
    pub(crate) architecture: Architecture,
    pub(crate) state: State,
}

#[derive(Clone, Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum State {
    /// The bytes of `NT_PRSTATUS`, from its first register on.
    Stopped(Vec<u8>),
    /// It is in the kernel and did not stop.
    Blocked {
        pc: u64,
        sp: u64,
    },
    Unknown,
}

impl Thread {
    /// Its id.
    pub fn tid(&self) -> i32 {
        self.tid
    }

    /// Its name, with invalid UTF-8 replaced. A core file has only that of the process.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is stopped. One in uninterruptible sleep is not, and may wake at any time.
    pub fn is_stopped(&self) -> bool {
        matches!(self.state, State::Stopped(_))
    }

    /// Its registers, if it is of the architecture `A`. Of a thread that is not
    /// [stopped](Self::is_stopped), at most the PC and SP are known.
    pub fn registers<A: Arch>(&self) -> Option<Registers<A>> {
        self.state.registers().filter(|_| self.architecture == A::ID)
    }
}

impl State {
    pub(crate) fn registers<A: Arch>(&self) -> Option<Registers<A>> {
        match *self {
            Self::Stopped(ref status) => registers_in(status),
            Self::Blocked { pc, sp } => Some(Registers::new(pc, sp)),
            Self::Unknown => None,
        }
    }
}

/// Which of `A` and its other word size a stopped thread is of. `status` is all that ptrace gave.
#[cfg(target_os = "linux")]
pub(crate) fn architecture_by_size<A: Arch>(status: &[u8]) -> Architecture {
    // The largest set of 32-bit registers has 128 bytes, and the smallest of the others has 216.
    let word = if status.len() <= 128 { 4 } else { 8 };
    if word == A::WORD { A::ID } else { A::OtherWordSize::ID }
}

pub(crate) fn registers_in<A: Arch>(status: &[u8]) -> Option<Registers<A>> {
    let (layout, size) = (RegisterLayout::thread_status(A::ID), A::WORD as usize);
    let word = |index: usize| word_at(status, index * size, size);
    let mut registers = Registers::new(0, 0);
    for (index, register) in layout.registers() {
        registers.set(register, word(index)?);
    }
    Some(match layout.thumb_flag() {
        Some((index, bit)) => registers.with_thumb(word(index)? & bit != 0),
        None => registers,
    })
}

/// The little-endian number in `size` bytes, of which there are at most eight.
pub(crate) fn word_at(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    let bytes = bytes.get(offset..)?.get(..size)?;
    Some(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// The architecture of the ELF file that starts with `header`.
pub(crate) fn architecture_of(header: &[u8]) -> Result<Architecture, Error> {
    const CLASS: usize = 4;
    const MACHINE: usize = 18;

    let machine = word_at(header, MACHINE, 2).unwrap_or(0) as u16;
    match (elf::Machine(machine), header.get(CLASS).copied().map(elf::FileClass)) {
        (elf::EM_X86_64, Some(elf::ELFCLASS64)) => Ok(Architecture::X86_64),
        (elf::EM_AARCH64, Some(elf::ELFCLASS64)) => Ok(Architecture::Aarch64),
        (elf::EM_386, Some(elf::ELFCLASS32)) => Ok(Architecture::I686),
        (elf::EM_RISCV, Some(elf::ELFCLASS64)) => Ok(Architecture::Riscv64),
        (elf::EM_RISCV, Some(elf::ELFCLASS32)) => Ok(Architecture::Riscv32),
        (elf::EM_ARM, Some(elf::ELFCLASS32)) => Ok(Architecture::Arm),
        _ => Err(Error::UnsupportedArchitecture(machine)),
    }
}
