//! The registers of one frame.

use core::fmt;

use crate::{Arch, FrameKind, Register};

/// The registers of one frame, each of which may be unknown.
///
/// ```
/// use unwind_core::{Arch, Arm, Registers};
///
/// let registers = Registers::<Arm>::new(0x1_0400, 0xbeff_f000)
///     .with(Arm::FP, 0xbeff_f010)
///     .with_thumb(true);
/// assert_eq!(registers.get(Arm::FP), Some(0xbeff_f010));
/// assert_eq!(registers.get(Arm::LR.unwrap()), None);
/// ```
#[derive(Clone, Copy)]
pub struct Registers<A: Arch> {
    values: A::Values,
    known: u64,
    kind: FrameKind,
    thumb: Option<bool>,
}

impl<A: Arch> Registers<A> {
    pub(crate) const UNKNOWN: Self =
        Self { values: A::ZEROED, known: 0, kind: FrameKind::Instruction, thumb: None };

    /// The registers of a thread that was interrupted before the instruction at `pc`.
    ///
    /// On ARM, an odd `pc` says that the code is Thumb; an even one says nothing.
    #[inline]
    pub fn new(pc: u64, sp: u64) -> Self {
        let thumb = (A::HAS_THUMB && pc & 1 == 1).then_some(true);
        let mut registers = Self::UNKNOWN;
        registers.place(pc & !u64::from(thumb.is_some()), FrameKind::Instruction, thumb);
        registers.set(A::SP, sp);
        registers
    }

    /// The registers of a function that waits for a call to return to `return_address`, with
    /// the SP that it will then have. On ARM, bit 0 of the address gives the Thumb state.
    #[inline]
    pub fn at_return(return_address: u64, sp: u64) -> Self {
        let mut registers = Self::new(return_address, sp);
        registers.kind = FrameKind::Return;
        registers.with_thumb(return_address & 1 == 1)
    }

    /// These registers, with one more known.
    #[inline]
    #[must_use]
    pub fn with(mut self, register: Register, value: u64) -> Self {
        self.set(register, value);
        self
    }

    /// These registers, with the Thumb state known (CPSR bit 5). Ignored except on ARM.
    #[inline]
    #[must_use]
    pub fn with_thumb(mut self, thumb: bool) -> Self {
        self.thumb = A::HAS_THUMB.then_some(thumb);
        self
    }

    /// Makes a register known. One that plays no part in unwinding is ignored.
    #[inline]
    pub fn set(&mut self, register: Register, value: u64) {
        let slot = A::slot(register);
        if let Some(place) = self.values.as_mut().get_mut(slot) {
            *place = value & (u64::MAX >> (64 - 8 * A::WORD));
            self.known |= 1 << slot;
        }
    }

    /// A register's value, if it is known.
    #[inline]
    pub fn get(&self, register: Register) -> Option<u64> {
        let slot = A::slot(register);
        let value = *self.values.as_ref().get(slot)?;
        (self.known >> slot & 1 == 1).then_some(value)
    }

    /// The program counter, without a Thumb bit.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.get(A::PC).unwrap_or(0)
    }

    /// The stack pointer. It is 0 in a frame that a walk found with only a bound for its SP.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.get(A::SP).unwrap_or(0)
    }

    /// Whether the program counter is an interrupted instruction or a return address.
    #[inline]
    pub fn kind(&self) -> FrameKind {
        self.kind
    }

    /// Whether the code is Thumb code, if this is ARM and somebody has said.
    #[inline]
    pub fn thumb(&self) -> Option<bool> {
        self.thumb
    }

    #[inline]
    pub(crate) fn place(&mut self, pc: u64, kind: FrameKind, thumb: Option<bool>) {
        self.set(A::PC, pc);
        self.kind = kind;
        self.thumb = thumb;
    }

    #[inline]
    pub(crate) fn assign(&mut self, register: Register, value: Option<u64>) {
        match value {
            Some(value) => self.set(register, value),
            None => self.known &= !(1 << (A::slot(register) & 63)),
        }
    }

    #[inline]
    pub(crate) fn forget_all(&mut self) {
        self.known = 0;
    }
}

impl<A: Arch> fmt::Debug for Registers<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Registers");
        for register in (0..64).map(Register::new) {
            if let (Some(name), Some(value)) = (A::ID.register_name(register), self.get(register)) {
                fields.field(name, &format_args!("{value:#x}"));
            }
        }
        fields.field("kind", &self.kind).field("thumb", &self.thumb).finish()
    }
}
