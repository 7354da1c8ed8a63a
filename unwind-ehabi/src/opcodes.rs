//! The unwinding opcodes, reduced to what they do to the core registers.

use core::fmt;

use unwind_core::{Architecture, Cause, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// `vsp += amount`. A pop of floating-point registers becomes this, since no walk needs them.
    Adjust(i32),
    /// Pops the registers whose bits are set, the lowest first.
    Pop(u16),
    /// `vsp = register`
    SetVsp(u16),
    /// The function must not be unwound.
    Refuse,
}

/// The operations of one entry. Within each word, the most significant byte comes first.
#[derive(Clone, Copy)]
pub(crate) struct Opcodes<'a> {
    words: &'a [u8],
    position: usize,
}

impl<'a> Opcodes<'a> {
    pub(crate) fn new(words: &'a [u8], skip: usize) -> Self {
        Self { words, position: skip }
    }

    fn byte(&mut self) -> Result<u8, Cause> {
        let byte = *self.words.get(self.position ^ 3).ok_or(Cause::BadTables)?;
        self.position += 1;
        Ok(byte)
    }

    fn uleb128(&mut self) -> Result<u32, Cause> {
        let mut value = 0;
        for shift in (0..28).step_by(7) {
            let byte = self.byte()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Cause::BadTables)
    }

    /// The mask of `B1` and `C7`, of which only `01` to `0F` are defined.
    fn low_mask(&mut self) -> Result<u8, Cause> {
        self.byte()
            .and_then(|mask| if matches!(mask, 1..=15) { Ok(mask) } else { Err(Cause::BadTables) })
    }

    /// The size of the 8-byte registers that a start and a count name, among `available` of them.
    fn range_size(&mut self, available: u8) -> Result<i32, Cause> {
        let byte = self.byte()?;
        let (start, count) = (byte >> 4, (byte & 15) + 1);
        if start + count <= available { Ok(8 * i32::from(count)) } else { Err(Cause::BadTables) }
    }

    fn operation(&mut self, opcode: u8) -> Result<Operation, Cause> {
        use Operation::{Adjust, Pop, Refuse, SetVsp};
        let (low6, count) = (i32::from(opcode & 0x3f), i32::from(opcode & 7) + 1);
        Ok(match opcode {
            0x00..=0x3f => Adjust(4 * low6 + 4),
            0x40..=0x7f => Adjust(-4 * low6 - 4),
            0x80..=0x8f => match u16::from_be_bytes([opcode, self.byte()?]) << 4 {
                0 => Refuse,
                mask => Pop(mask),
            },
            0x90..=0x9c | 0x9e => SetVsp((opcode & 15).into()),
            0xa0..=0xaf => Pop(((1 << count) - 1) << 4 | u16::from(opcode & 8) << 11),
            0xb1 => Pop(self.low_mask()?.into()),
            0xb2 => Adjust(0x204 + 4 * self.uleb128()? as i32),
            0xb3 => Adjust(self.range_size(16)? + 4),
            0xb4 => Adjust(4), // the return address's authentication code
            0xb5 => Adjust(0), // its modifier
            0xb8..=0xbf => Adjust(8 * count + 4),
            0xc0..=0xc5 | 0xd0..=0xd7 => Adjust(8 * count),
            0xc6 | 0xc8 => Adjust(self.range_size(16)?),
            0xc7 => Adjust(4 * self.low_mask()?.count_ones() as i32),
            0xc9 => Adjust(self.range_size(32)?),
            _ => return Err(Cause::BadTables),
        })
    }
}

impl Iterator for Opcodes<'_> {
    type Item = Result<Operation, Cause>;

    fn next(&mut self) -> Option<Self::Item> {
        const FINISH: u8 = 0xb0;
        let operation = self
            .byte()
            .ok()
            .filter(|&opcode| opcode != FINISH)
            .map(|opcode| self.operation(opcode));
        if !matches!(operation, Some(Ok(_))) {
            self.words = &[];
        }
        operation
    }
}

impl fmt::Display for Opcodes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |number| Architecture::Arm.register_name(Register::new(number)).unwrap_or("?");
        for operation in *self {
            match operation {
                Ok(Operation::Adjust(amount)) => write!(f, "vsp += {amount}; ")?,
                Ok(Operation::SetVsp(register)) => write!(f, "vsp = {}; ", name(register))?,
                Ok(Operation::Refuse) => f.write_str("refuse to unwind; ")?,
                Err(_) => f.write_str("a bad opcode; ")?,
                Ok(Operation::Pop(mask)) => {
                    f.write_str("pop")?;
                    registers_in(mask).try_for_each(|register| write!(f, " {}", name(register)))?;
                    f.write_str("; ")?;
                }
            }
        }
        f.write_str("finish")
    }
}

pub(crate) fn registers_in(mask: u16) -> impl Iterator<Item = u16> {
    (0..16).filter(move |register| mask >> register & 1 == 1)
}
