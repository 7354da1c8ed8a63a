//! Keeps decoded CIEs with their initial rows. A module has a handful, shared by all its FDEs.

use arrayvec::ArrayVec;

use crate::entry::{Cie, Kind, Section};
use crate::program::{Interpreter, Program};
use crate::reader::AddressSize;
use crate::row::Row;

const SLOT_BITS: u32 = 4;
/// Compilers write CIEs of up to about 28 bytes. A longer one is decoded at every use.
const MAX_KEY: usize = 40;

/// One decoded CIE. It is matched by its place and by its own bytes, which are all that decoding
/// depends on, so a slot never has to be invalidated when modules come and go.
#[derive(Debug, Clone)]
pub(crate) struct Slot {
    place: Option<(usize, Kind, AddressSize)>,
    bytes: ArrayVec<u8, MAX_KEY>,
    pub(crate) cie: Cie,
    pub(crate) initial: Row,
}

#[derive(Debug, Clone)]
pub(crate) struct CieCache([Slot; 1 << SLOT_BITS]);

impl Default for CieCache {
    #[inline]
    fn default() -> Self {
        Self([Slot::EMPTY; 1 << SLOT_BITS])
    }
}

impl CieCache {
    #[inline]
    pub(crate) fn get(
        &mut self,
        section: &Section<'_>,
        offset: usize,
        interpreter: &mut Interpreter,
    ) -> Option<&Slot> {
        let hash = (section.address.wrapping_add(offset as u64) as u32).wrapping_mul(0x9e37_79b1);
        let slot = &mut self.0[(hash >> (32 - SLOT_BITS)) as usize];
        let is_hit = slot.place == Some((offset, section.kind, section.size))
            && section.bytes.get(offset..)?.starts_with(&slot.bytes);
        if !is_hit {
            slot.fill(section, offset, interpreter)?;
        }
        Some(slot)
    }
}

impl Slot {
    const EMPTY: Self =
        Self { place: None, bytes: ArrayVec::new_const(), cie: Cie::BLANK, initial: Row::EMPTY };

    #[cold]
    fn fill(
        &mut self,
        section: &Section<'_>,
        offset: usize,
        interpreter: &mut Interpreter,
    ) -> Option<()> {
        let body = section.cie_body(offset)?;
        let (cie, instructions) = section.cie(body)?;
        let program = Program { section, cie: &cie, initial: &Row::EMPTY, instructions, start: 0 };
        interpreter.run(&program, u64::MAX)?;
        (self.cie, self.initial) = (cie, interpreter.row);

        let whole = section.bytes.get(offset..section.offset_of(body) + body.len())?;
        self.bytes.clear();
        let fits = self.bytes.try_extend_from_slice(whole).is_ok();
        self.place = fits.then_some((offset, section.kind, section.size));
        Some(())
    }
}
