//! Runs the instructions of a CIE or an FDE up to an address.

use arrayvec::ArrayVec;
use gimli::constants as dw;

use crate::entry::{Cie, Section};
use crate::reader::Reader;
use crate::row::{Cfa, Column, Row};

/// How deeply `DW_CFA_remember_state` may nest. Compilers use one level.
pub(crate) const MAX_REMEMBERED: usize = 8;

/// These two opcodes say whether the return address is signed. They can be skipped, because a walk
/// clears the signature bits of every return address.
const AARCH64_SET_RA_STATE: dw::DwCfa = dw::DwCfa(0x2b);
const AARCH64_NEGATE_RA_STATE_WITH_PC: dw::DwCfa = dw::DwCfa(0x2c);

#[derive(Debug, Clone)]
pub(crate) struct Interpreter {
    pub(crate) row: Row,
    remembered: ArrayVec<Row, MAX_REMEMBERED>,
}

impl Default for Interpreter {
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
            match dw::DwCfa(opcode) {
                dw::DwCfa(0x40..0x80) => advance!(opcode & 0x3f),
                dw::DwCfa(0x80..0xc0) => {
                    row.set((opcode & 0x3f).into(), Column::At(slot(reader.uleb()? as i64)?))?
                }
                dw::DwCfa(0xc0..) => row.restore((opcode & 0x3f).into(), initial),
                dw::DW_CFA_advance_loc1 => advance!(reader.u8()?),
                dw::DW_CFA_advance_loc2 => advance!(reader.u16()?),
                dw::DW_CFA_advance_loc4 => advance!(reader.u32()?),
                dw::DW_CFA_set_loc => {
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

                dw::DW_CFA_remember_state => self.remembered.try_push(*row).ok()?,
                dw::DW_CFA_restore_state => *row = self.remembered.pop()?,

                dw::DW_CFA_def_cfa => row.cfa = cfa(reader.uleb()?, reader.uleb()? as i64)?,
                dw::DW_CFA_def_cfa_sf => row.cfa = cfa(reader.uleb()?, factored(reader.sleb()?)?)?,
                dw::DW_CFA_def_cfa_register => row.cfa = cfa(reader.uleb()?, row.cfa.offset)?,
                dw::DW_CFA_def_cfa_offset => row.cfa.offset = reader.uleb()? as i64,
                dw::DW_CFA_def_cfa_offset_sf => row.cfa.offset = factored(reader.sleb()?)?,
                dw::DW_CFA_def_cfa_expression => {
                    row.cfa.expression = expression(section, &mut reader)? as u32
                }

                dw::DW_CFA_restore_extended => row.restore(reader.uleb()?, initial),
                dw::DW_CFA_GNU_args_size => _ = reader.uleb()?,
                AARCH64_SET_RA_STATE => _ = (reader.uleb()?, reader.sleb()?),
                dw::DW_CFA_nop
                | dw::DW_CFA_AARCH64_negate_ra_state
                | AARCH64_NEGATE_RA_STATE_WITH_PC => {}

                opcode => {
                    let register = reader.uleb()?;
                    let column = match opcode {
                        dw::DW_CFA_undefined => Column::Undefined,
                        dw::DW_CFA_same_value => Column::Same,
                        dw::DW_CFA_register => Column::InRegister(reader.uleb()?.try_into().ok()?),
                        dw::DW_CFA_offset_extended => Column::At(slot(reader.uleb()? as i64)?),
                        dw::DW_CFA_offset_extended_sf => Column::At(slot(reader.sleb()?)?),
                        dw::DW_CFA_GNU_negative_offset_extended => {
                            Column::At(slot((reader.uleb()? as i64).checked_neg()?)?)
                        }
                        dw::DW_CFA_val_offset => Column::Is(slot(reader.uleb()? as i64)?),
                        dw::DW_CFA_val_offset_sf => Column::Is(slot(reader.sleb()?)?),
                        dw::DW_CFA_expression => {
                            Column::AtExpression(expression(section, &mut reader)?)
                        }
                        dw::DW_CFA_val_expression => {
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
