//! What a file's DWARF tables say about each of its instructions, as gimli and capstone read them.

use std::fmt;

use capstone::Capstone;
use capstone::arch::{self, BuildsCapstone};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EndianSlice, LittleEndian, RegisterRule, UnwindContext,
    UnwindSection,
};
use object::{Object, ObjectSection, ObjectSymbol};
use unwind_core::*;

/// From `start` up to `end`, the caller's SP is `base + offset`.
#[derive(Clone, Copy)]
struct TableRow {
    start: u64,
    end: u64,
    base: u16,
    offset: i64,
    return_slot: Option<i64>,
    frame_pointer_slot: Option<i64>,
}

/// One instruction, with its row.
pub(crate) struct Expected {
    pub(crate) address: u64,
    /// With its Thumb bit, if the instruction is a call.
    pub(crate) return_address: Option<u64>,
    row: TableRow,
}

impl Expected {
    /// Where the tables count from one register and analysis from another, only the slots compare.
    /// A value that is in its register may also be in a slot, so that is no difference.
    pub(crate) fn is_met_by<A: Arch>(&self, rule: &Rule) -> bool {
        let ((base, offset), row) = (rule.caller_sp(), &self.row);
        let is_same_base = base.number() == row.base;
        let is_same_slot = |location, expected| match (location, expected) {
            (Location::Saved(slot), Some(expected)) => i64::from(slot) == expected,
            _ => true,
        };
        let has_frame = matches!(rule.return_address(), Location::Saved(_));
        // One of two rules that count from SP and the frame pointer must have saved the latter.
        let frame_pointer_is_saved = row.frame_pointer_slot.is_some();
        is_same_slot(rule.return_address(), row.return_slot)
            && is_same_slot(rule.frame_pointer(), row.frame_pointer_slot)
            && match is_same_base {
                true => i64::from(offset) == row.offset,
                false if row.base == A::FP.number() && base == A::SP => {
                    A::HAS_THUMB || rule.frame_pointer() != Location::Unchanged
                }
                false if base == A::FP => frame_pointer_is_saved,
                false => !has_frame || row.return_slot.is_some(),
            }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TableRow { base, offset, return_slot, frame_pointer_slot, .. } = self.row;
        write!(f, "{:x} r{base}{offset:+} {return_slot:?} {frame_pointer_slot:?}", self.address)
    }
}

fn rows<'a, A: Arch, S: UnwindSection<EndianSlice<'a, LittleEndian>>>(
    section: &S,
    bases: &BaseAddresses,
) -> Vec<TableRow> {
    let (mut rows, mut context) = (Vec::new(), UnwindContext::new());
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let Ok(fde) = partial.parse(S::cie_from_offset) else { continue };
        let Ok(mut table) = fde.rows(section, bases, &mut context) else { continue };
        while let Ok(Some(row)) = table.next_row() {
            let slot_of = |register| match row.register(register) {
                Some(RegisterRule::Offset(slot)) => Some(slot),
                _ => None,
            };
            let return_register = fde.cie().return_address_register();
            if let &CfaRule::RegisterAndOffset { register, offset } = row.cfa()
                && fde.initial_address() != 0
                && row.register(return_register) != Some(RegisterRule::Undefined)
            {
                rows.push(TableRow {
                    start: row.start_address(),
                    end: row.end_address(),
                    base: register.0,
                    offset,
                    return_slot: slot_of(return_register),
                    frame_pointer_slot: slot_of(gimli::Register(A::FP.number())),
                });
            }
        }
    }
    rows.sort_by_key(|row| row.start);
    rows
}

/// Every instruction, other than padding, for which the tables have a plain rule.
///
/// Hand-written code often has a table that ignores its pushes. Such a row is left out.
///
/// An ARM file needs a `.debug_frame`, and the symbols that mark its A32 code, Thumb code and data.
pub(crate) fn expectations<'a, A: Arch>(
    file: &object::File<'_>,
    code: &'a dyn CodeMap,
) -> impl Iterator<Item = Expected> + use<'a, A> {
    let section = |name| file.section_by_name(name).map(|it| (it.address(), it.data().unwrap()));
    let rows = match (section(".debug_frame"), section(".eh_frame")) {
        (Some((_, data)), _) if A::HAS_THUMB => {
            let mut section = gimli::DebugFrame::new(data, LittleEndian);
            section.set_address_size(4);
            rows::<A, _>(&section, &BaseAddresses::default())
        }
        (_, Some((address, data))) => {
            let bases = BaseAddresses::default().set_eh_frame(address);
            rows::<A, _>(&gimli::EhFrame::new(data, LittleEndian), &bases)
        }
        _ => Vec::new(),
    };
    let marker = |symbol: object::Symbol<'_, '_>| {
        Some((symbol.address(), symbol.name().ok()?.strip_prefix('$')?.chars().next()?))
    };
    let mut markers: Vec<_> = file.symbols().filter(|_| A::HAS_THUMB).filter_map(marker).collect();
    markers.sort_unstable();
    let decoders = decoders::<A>();
    rows.into_iter().flat_map(move |row| {
        let (mut address, mut found, mut is_false) = (row.start, Vec::new(), false);
        while address < row.end {
            let next = markers.partition_point(|marker| marker.0 <= address);
            let letter = markers.get(next.wrapping_sub(1)).map_or('a', |marker| marker.1);
            let end = markers.get(next).map_or(row.end, |marker| marker.0.min(row.end));
            let bytes = code.code_at(address).map_or(&[][..], |code| code.bytes_from(address));
            let bytes = bytes.get(..(end - address) as usize).filter(|_| letter != 'd');
            let decoder = &decoders[usize::from(letter == 't')];
            for it in decoder.disasm_all(bytes.unwrap_or_default(), address).unwrap().iter() {
                let mnemonic = it.mnemonic().unwrap();
                let is_call = ["call", "bl", "blr", "blx"].contains(&mnemonic);
                let after = it.address() + it.len() as u64 + u64::from(letter == 't');
                is_false |=
                    mnemonic == "push" && row.base == A::SP.number() && after + 16 < row.end;
                if !mnemonic.starts_with("nop") && mnemonic != "int3" {
                    let return_address = is_call.then_some(after);
                    found.push(Expected { address: it.address(), return_address, row });
                }
            }
            address = end;
        }
        if is_false { Vec::new() } else { found }
    })
}

/// The second is for Thumb code.
fn decoders<A: Arch>() -> Vec<Capstone> {
    let arm = |mode| Capstone::new().arm().mode(mode).build().unwrap();
    match A::ID {
        Architecture::Arm => vec![arm(arch::arm::ArchMode::Arm), arm(arch::arm::ArchMode::Thumb)],
        Architecture::Aarch64 => {
            vec![Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm).build().unwrap()]
        }
        _ => vec![Capstone::new().x86().mode(arch::x86::ArchMode::Mode64).build().unwrap()],
    }
}
