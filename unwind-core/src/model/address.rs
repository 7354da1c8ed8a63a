//! Addresses in a file, and how they become addresses in a process.

use core::fmt;

/// A virtual address as an object file states it, before the file is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileAddress(u64);

impl FileAddress {
    /// Wraps an address read from a file's headers, symbols or tables.
    pub const fn new(address: u64) -> Self {
        Self(address)
    }

    /// The address as a number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl fmt::LowerHex for FileAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How far a module was moved when it was loaded. The distance wraps, so it may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoadBias(u64);

impl LoadBias {
    /// The bias for which `address in the process = address in the file + bias`.
    pub const fn new(bias: u64) -> Self {
        Self(bias)
    }

    /// The bias as a number.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// Where an address of the file lies in the process.
    pub const fn to_process(self, address: FileAddress) -> u64 {
        address.0.wrapping_add(self.0)
    }

    /// What the file calls an address of the process.
    pub const fn to_file(self, address: u64) -> FileAddress {
        FileAddress(address.wrapping_sub(self.0))
    }
}
