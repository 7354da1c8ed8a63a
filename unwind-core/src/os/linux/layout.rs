//! The order of the registers in one of the kernel's structures.

use crate::Register;

/// Marks a word that holds no register that plays a part in unwinding.
pub(super) const OTHER: u16 = u16::MAX;

/// Which register each word of one of the kernel's structures holds.
///
/// ```
/// use unwind_core::os::linux::RegisterLayout;
/// use unwind_core::{Arch, X86_64};
///
/// let layout = RegisterLayout::signal_context(X86_64::ID);
/// assert_eq!(layout.index_of(X86_64::SP), Some(20));
/// assert_eq!(layout.register_at(21), Some(X86_64::PC));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RegisterLayout {
    /// The index of the word that `numbers` starts with.
    first: usize,
    /// The DWARF number of the register in each word, or [`OTHER`].
    numbers: &'static [u16],
    status: Option<usize>,
}

impl RegisterLayout {
    pub(super) const fn new(first: usize, numbers: &'static [u16]) -> Self {
        Self { first, numbers, status: None }
    }

    /// This layout, with ARM's status register in the word after the others.
    pub(super) const fn with_status_register(self) -> Self {
        Self { status: Some(self.first + self.numbers.len()), ..self }
    }

    /// Each register that plays a part in unwinding, after the index of its word.
    #[inline(always)]
    pub fn registers(self) -> impl Iterator<Item = (usize, Register)> {
        let words = (self.first..).zip(self.numbers).filter(|(_, number)| **number != OTHER);
        words.map(|(index, &number)| (index, Register::new(number)))
    }

    /// The register in the word with this index, if it plays a part in unwinding.
    #[inline]
    pub fn register_at(self, index: usize) -> Option<Register> {
        let number = *self.numbers.get(index.checked_sub(self.first)?)?;
        (number != OTHER).then_some(Register::new(number))
    }

    /// The index of the word that holds a register.
    #[inline]
    pub fn index_of(self, register: Register) -> Option<usize> {
        self.registers().find(|&(_, found)| found == register).map(|(index, _)| index)
    }

    /// The index of the word that says whether the code is Thumb code, and the bit of it that does.
    #[inline(always)]
    pub fn thumb_flag(self) -> Option<(usize, u64)> {
        self.status.map(|index| (index, 1 << 5))
    }
}

/// `N` words, of which the first `count` hold the registers from number 0 on.
pub(super) const fn in_dwarf_order<const N: usize>(count: usize) -> [u16; N] {
    let (mut numbers, mut index) = ([OTHER; N], 0);
    while index < count {
        numbers[index] = index as u16;
        index += 1;
    }
    numbers
}
