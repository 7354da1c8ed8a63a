//! Registers, by number.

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

/// The registers with these DWARF numbers.
pub(crate) const fn registers<const N: usize>(numbers: [u16; N]) -> [Register; N] {
    let mut all = [Register(0); N];
    let mut index = 0;
    while index < N {
        all[index] = Register(numbers[index]);
        index += 1;
    }
    all
}
