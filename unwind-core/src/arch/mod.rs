//! The architectures: their registers, their word size, and how a call looks on each.
//!
//! Each has one file here and one line in [`list`].

pub(crate) mod aarch64;
pub(crate) mod arm;
pub(crate) mod contract;
#[macro_use]
pub(crate) mod list;
mod families;
pub(crate) mod i686;
mod names;
pub(crate) mod register;
pub(crate) mod riscv;
pub(crate) mod x86_64;
