//! A place in the code.

use crate::isa::Isa;
use crate::isa::effect::{ALWAYS, Instruction};

/// A place in the code, with what is known of ARM's flags there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) address: u64,
    pub(crate) isa: Isa,
    /// Thumb's IT state.
    pub(crate) if_then: u8,
    /// A condition that is taken to hold, within one run of conditional instructions.
    pub(crate) assumed: u8,
}

impl Position {
    pub(crate) const fn new(address: u64, isa: Isa) -> Self {
        Self { address, isa, if_then: 0, assumed: ALWAYS }
    }

    /// Moves past an instruction, and returns the condition under which it runs.
    pub(crate) fn advance(&mut self, instruction: &Instruction) -> u8 {
        self.address = self.address.wrapping_add(instruction.length.into());
        let state = self.if_then;
        self.if_then = match state & 0xf {
            0 => instruction.if_then,
            8 => 0,
            _ => state & 0xe0 | state << 1 & 0x1f,
        };
        if state == 0 { instruction.condition } else { (state >> 4).min(ALWAYS) }
    }
}
