//! Runs the instructions of a CIE or an FDE up to an address.

use arrayvec::ArrayVec;

use crate::constants::cfa;
use crate::entry::{Cie, Section};
use crate::reader::Reader;
use crate::row::{Cfa, Column, Row};

/// How deeply `DW_CFA_remember_state` may nest. Compilers use one level.
pub(crate) const MAX_REMEMBERED: usize = 8;

#[derive(Debug, Clone)]
pub(crate) struct Interpreter {
    pub(crate) row: Row,
    remembered: ArrayVec<Row, MAX_REMEMBERED>,
}

impl Default for Interpreter {
    #[inline]
    fn default() -> Self {
        Self { row: Row::EMPTY, remembered: ArrayVec::new() }
    }
}

/// Instructions, and what is needed to read them.
#[derive(Clone, Copy)]
pub(crate) struct Program<'a> {
    pub(crate) section: &'a Section<'a>,
    pub(crate) cie: &'a Cie,
    pub(crate) initial: &'a Row,
    pub(crate) instructions: &'a [u8],
    /// The address at which the first instruction takes effect.
    pub(crate) start: u64,
}

impl Interpreter {
    /// Leaves the row for `address` in `self.row`. `None` if the program is malformed.
    pub(crate) fn run(&mut self, program: &Program<'_>, address: u64) -> Option<()> {
        self.reset(program.initial);
        self.advance(&mut { *program }, address).map(|_| ())
    }

    #[inline(always)]
    pub(crate) fn reset(&mut self, initial: &Row) {
        self.row = *initial;
        self.remembered.clear();
    }

    /// Goes on from the present row to that for `address`, and gives the address at which that ends.
    /// `program` is left as the rest, which starts there.
    #[inline(always)]
    pub(crate) fn advance(&mut self, program: &mut Program<'_>, address: u64) -> Option<u64> {
        let Program { section, cie, initial, .. } = *program;
        let row = &mut self.row;
        let code_alignment = u64::from(cie.code_alignment);
        let factored = |n: i64| n.checked_mul(cie.data_alignment.into());
        let slot = |n: i64| i32::try_from(factored(n)?).ok();
        let mut remaining = address.checked_sub(program.start)?;
        let mut reader = Reader(program.instructions);
        macro_rules! stop_at {
            ($next:expr, $rest:expr) => {{
                (program.start, program.instructions) = ($next, $rest);
                return Some(program.start);
            }};
        }
        macro_rules! advance {
            ($delta:expr) => {
                advance!($delta, reader.0)
            };
            ($delta:expr, $rest:expr) => {{
                let distance = u64::from($delta) * code_alignment;
                match remaining.checked_sub(distance) {
                    Some(less) => remaining = less,
                    None => stop_at!(address.saturating_add(distance - remaining), $rest),
                }
            }};
        }

        loop {
            // Most of any x86-64 program is pushes and pops, so those take one round each: an
            // advance, `def_cfa_offset` and, for a push, `offset`.
            while let [delta @ 0x40..0x80, 0x0e, offset @ ..0x80, rest @ ..] = reader.0 {
                advance!(delta & 0x3f, reader.0.get(1..)?);
                (row.cfa.offset, reader.0) = ((*offset).into(), rest);
                if let [register @ 0x80..0xc0, words @ ..0x80, rest @ ..] = rest {
                    row.set((register & 0x3f).into(), Column::At(slot((*words).into())?))?;
                    reader.0 = rest;
                }
            }
            let Some(opcode) = reader.u8() else { break };
            match opcode {
                0x40..0x80 => advance!(opcode & 0x3f),
                0x80..0xc0 => {
                    row.set((opcode & 0x3f).into(), Column::At(slot(reader.uleb()? as i64)?))?
                }
                0xc0.. => row.restore((opcode & 0x3f).into(), initial),
                cfa::ADVANCE_LOC1 => advance!(reader.u8()?),
                cfa::ADVANCE_LOC2 => advance!(reader.u16()?),
                cfa::ADVANCE_LOC4 => advance!(reader.u32()?),
                cfa::SET_LOC => {
                    let here = section.address_of(reader.0);
                    // A copy, so that `reader` need not leave the processor's registers.
                    let mut copy = reader;
                    let location = copy.pointer(cie.pointer_encoding, section.size, here)?;
                    reader = copy;
                    let Some(rest) = address.checked_sub(location) else {
                        stop_at!(location, reader.0)
                    };
                    remaining = rest;
                }

                cfa::REMEMBER_STATE => self.remembered.try_push(*row).ok()?,
                cfa::RESTORE_STATE => *row = self.remembered.pop()?,

                cfa::DEF_CFA => row.cfa = cfa(reader.uleb()?, reader.uleb()? as i64)?,
                cfa::DEF_CFA_SF => row.cfa = cfa(reader.uleb()?, factored(reader.sleb()?)?)?,
                cfa::DEF_CFA_REGISTER => row.cfa = cfa(reader.uleb()?, row.cfa.offset)?,
                cfa::DEF_CFA_OFFSET => row.cfa.offset = reader.uleb()? as i64,
                cfa::DEF_CFA_OFFSET_SF => row.cfa.offset = factored(reader.sleb()?)?,
                cfa::DEF_CFA_EXPRESSION => {
                    row.cfa.expression = expression(section, &mut reader)? as u32
                }

                cfa::RESTORE_EXTENDED => row.restore(reader.uleb()?, initial),
                cfa::GNU_ARGS_SIZE => _ = reader.uleb()?,
                // These say whether the return address is signed. A walk clears the signature of every one.
                cfa::AARCH64_SET_RA_STATE => _ = (reader.uleb()?, reader.sleb()?),
                cfa::NOP | cfa::AARCH64_NEGATE_RA_STATE | cfa::AARCH64_NEGATE_RA_STATE_WITH_PC => {}

                opcode => {
                    let register = reader.uleb()?;
                    let column = match opcode {
                        cfa::UNDEFINED => Column::Undefined,
                        cfa::SAME_VALUE => Column::Same,
                        cfa::REGISTER => Column::InRegister(reader.uleb()?.try_into().ok()?),
                        cfa::OFFSET_EXTENDED => Column::At(slot(reader.uleb()? as i64)?),
                        cfa::OFFSET_EXTENDED_SF => Column::At(slot(reader.sleb()?)?),
                        cfa::GNU_NEGATIVE_OFFSET_EXTENDED => {
                            Column::At(slot((reader.uleb()? as i64).checked_neg()?)?)
                        }
                        cfa::VAL_OFFSET => Column::Is(slot(reader.uleb()? as i64)?),
                        cfa::VAL_OFFSET_SF => Column::Is(slot(reader.sleb()?)?),
                        cfa::EXPRESSION => Column::AtExpression(expression(section, &mut reader)?),
                        cfa::VAL_EXPRESSION => {
                            Column::IsExpression(expression(section, &mut reader)?)
                        }
                        _ => return None,
                    };
                    row.set(register, column)?;
                }
            }
        }
        Some(u64::MAX)
    }
}

#[inline]
fn cfa(register: u64, offset: i64) -> Option<Cfa> {
    Some(Cfa { expression: 0, register: register.try_into().ok()?, offset })
}

/// Skips an expression, and gives its offset.
#[inline(always)]
fn expression(section: &Section<'_>, reader: &mut Reader<'_>) -> Option<i32> {
    let offset = section.offset_of(reader.0);
    reader.block()?;
    i32::try_from(offset).ok()
}
