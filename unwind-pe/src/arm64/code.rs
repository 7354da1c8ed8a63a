//! The unwind codes of ARM64, from their bytes.

use unwind_core::Cause;

use super::saved_context::SavedContext;
use crate::tables::Reader;

pub(super) const FP: u8 = 29;
pub(super) const LR: u8 = 30;

/// What one instruction of a prologue does, or one of an epilogue takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Allocate(u32),
    /// It makes room for this many SVE vectors.
    AllocateVectors(u8),
    Save(Registers, Slot),
    /// It saves the next pair of registers, just above the pair that the following code saves.
    SaveNext,
    /// It points x29 this many bytes above SP.
    SetFramePointer(u16),
    /// It changes nothing that matters. That includes signing LR, since the walk clears signatures.
    Nothing,
    /// The codes of this part of a function end. Those of the parts around it follow.
    EndOfPart,
    /// No instruction: the system has put the registers of an interrupted frame at SP.
    Context(SavedContext),
    /// No instruction: the call that LR follows is over, or there never was one.
    CallIsOver,
}

/// The registers that one instruction stores, by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Registers {
    One(u8),
    /// This one and the next.
    Pair(u8),
    WithLr(u8),
    /// Floating-point or vector registers, which play no part in unwinding.
    Vectors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    /// `[sp, #offset]`
    At(u32),
    /// `[sp, #-size]!`
    Pushed(u32),
}

impl Code {
    pub(super) fn is_instruction(self) -> bool {
        !matches!(self, Self::EndOfPart | Self::Context(_) | Self::CallIsOver)
    }
}

/// The codes in some bytes, up to the code `end`, the last byte or an error.
#[derive(Clone)]
pub(super) struct Codes<'a>(pub(super) Reader<'a>);

impl Codes<'_> {
    /// How many instructions the codes of this part of the function stand for.
    pub(super) fn instruction_count(&self) -> Result<u32, Cause> {
        let own = self.clone().take_while(|code| *code != Ok(Code::EndOfPart));
        own.map(|code| Ok(u32::from(code?.is_instruction()))).sum()
    }

    /// Passes over the codes of `count` instructions.
    pub(super) fn skip_instructions(&mut self, count: u32) {
        let instructions = self.filter(|code| code.is_ok_and(Code::is_instruction));
        instructions.take(count as usize).for_each(drop);
    }
}

impl Iterator for Codes<'_> {
    type Item = Result<Code, Cause>;

    fn next(&mut self) -> Option<Self::Item> {
        const END: u8 = 0xe4;
        let [first] = self.0.array().ok()?;
        let code = (first != END).then(|| decode(first, &mut self.0));
        if !matches!(code, Some(Ok(_))) {
            self.0 = Reader(&[]);
        }
        code
    }
}

/// The comments give Microsoft's names. Codes of several bytes are big-endian.
fn decode(first: u8, rest: &mut Reader<'_>) -> Result<Code, Cause> {
    use Registers::{One, Pair, Vectors, WithLr};

    let word = match first {
        0xc0..=0xdf | 0xe2 => u32::from(first) << 8 | u32::from(rest.array::<1>()?[0]),
        _ => first.into(),
    };
    let field = |low: u32, width: u32| word >> low & ((1 << width) - 1);
    let from_x19 = |low| 19 + field(low, 4) as u8;
    let (at, pushed) = (Slot::At(8 * field(0, 6)), |width| Slot::Pushed(8 * field(0, width) + 8));
    Ok(match first {
        0x00..=0x1f => Code::Allocate(16 * field(0, 5)), // alloc_s
        0x20..=0x3f => Code::Save(Pair(19), Slot::Pushed(8 * field(0, 5))), // save_r19r20_x
        0x40..=0x7f => Code::Save(Pair(FP), at),         // save_fplr
        0x80..=0xbf => Code::Save(Pair(FP), pushed(6)),  // save_fplr_x
        0xc0..=0xc7 => Code::Allocate(16 * field(0, 11)), // alloc_m
        0xc8..=0xcb => Code::Save(Pair(from_x19(6)), at), // save_regp
        0xcc..=0xcf => Code::Save(Pair(from_x19(6)), pushed(6)), // save_regp_x
        0xd0..=0xd3 => Code::Save(One(from_x19(6)), at), // save_reg
        0xd4..=0xd5 => Code::Save(One(from_x19(5)), pushed(5)), // save_reg_x
        0xd6..=0xd7 => Code::Save(WithLr(19 + 2 * field(6, 3) as u8), at), // save_lrpair
        0xd8..=0xd9 | 0xdc..=0xdd => Code::Save(Vectors, at), // save_fregp, save_freg
        0xda..=0xdb => Code::Save(Vectors, pushed(6)),   // save_fregp_x
        0xde => Code::Save(Vectors, pushed(5)),          // save_freg_x
        0xdf => Code::AllocateVectors(word as u8),       // alloc_z
        0xe0 => {
            let [high, middle, low] = rest.array()?; // alloc_l
            Code::Allocate(16 * u32::from_be_bytes([0, high, middle, low]))
        }
        0xe1 => Code::SetFramePointer(0), // set_fp
        0xe2 => Code::SetFramePointer(8 * field(0, 8) as u16), // add_fp
        0xe3 | 0xfc => Code::Nothing,     // nop, pac_sign_lr
        0xe5 => Code::EndOfPart,          // end_c
        0xe6 => Code::SaveNext,
        0xe7 => save_any_register(rest.array()?)?,
        0xe8 => Code::Context(SavedContext::TrapFrame),
        0xe9 => Code::Context(SavedContext::MachineFrame),
        0xea => Code::Context(SavedContext::Arm64),
        0xeb => Code::Context(SavedContext::Arm64Ec),
        0xec => Code::CallIsOver, // clear_unwound_to_call
        _ => return Err(Cause::BadTables),
    })
}

/// The bits are `0pxrrrrr kkoooooo`: pair, pre-indexed, register; kind of register, offset.
fn save_any_register([first, second]: [u8; 2]) -> Result<Code, Cause> {
    const INTEGER: u8 = 0;
    const QUAD: u8 = 2;
    const SVE: u8 = 3;

    let (is_pair, is_pushed, number) = (first & 0x40 != 0, first & 0x20 != 0, first & 0x1f);
    let (kind, offset) = (second >> 6, u32::from(second & 0x3f));
    let registers = match kind {
        _ if first & 0x80 != 0 => return Err(Cause::BadTables),
        // save_zreg and save_preg use the bits otherwise, and never move SP.
        SVE => return Ok(Code::Nothing),
        INTEGER if is_pair => Registers::Pair(number),
        INTEGER => Registers::One(number),
        _ => Registers::Vectors,
    };
    let unit = if is_pair || kind == QUAD { 16 } else { 8 };
    let slot = if is_pushed { Slot::Pushed(16 * offset + 16) } else { Slot::At(unit * offset) };
    Ok(Code::Save(registers, slot))
}
