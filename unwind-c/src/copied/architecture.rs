//! Architectures as numbers, and values whose type depends on one.

use std::any::Any;

use unwind_core::Architecture;

use self::uwc_architecture::*;
use crate::boundary::{Fault, UWC_ERROR_ARCHITECTURE, argument};

#[repr(C)]
pub enum uwc_architecture {
    UWC_X86_64 = 1,
    UWC_AARCH64 = 2,
    /// 32-bit ARM, with Thumb.
    UWC_ARM = 3,
    UWC_I686 = 4,
    UWC_RISCV64 = 5,
    UWC_RISCV32 = 6,
}

const NUMBERS: [(u32, Architecture); Architecture::ALL.len()] = [
    (UWC_X86_64 as u32, Architecture::X86_64),
    (UWC_AARCH64 as u32, Architecture::Aarch64),
    (UWC_ARM as u32, Architecture::Arm),
    (UWC_I686 as u32, Architecture::I686),
    (UWC_RISCV64 as u32, Architecture::Riscv64),
    (UWC_RISCV32 as u32, Architecture::Riscv32),
];

pub(super) fn from_number(number: u32) -> Result<Architecture, Fault> {
    argument::choice(number, &NUMBERS, "architecture")
}

/// A value of a type such as `AddressSpace<A>`, where C chooses `A` at run time.
pub(super) struct PerArchitecture {
    pub(super) architecture: Architecture,
    value: Box<dyn Any + Send + Sync>,
}

const MISMATCH: Fault = Fault(UWC_ERROR_ARCHITECTURE, "architecture");

impl PerArchitecture {
    pub(super) fn new(architecture: Architecture, value: impl Any + Send + Sync) -> Self {
        Self { architecture, value: Box::new(value) }
    }

    pub(super) fn get<T: Any>(&self) -> Result<&T, Fault> {
        self.value.downcast_ref().ok_or(MISMATCH)
    }

    pub(super) fn get_mut<T: Any>(&mut self) -> Result<&mut T, Fault> {
        self.value.downcast_mut().ok_or(MISMATCH)
    }
}
