//! Keeps addr2line away from units whose inlined calls nest deeply enough to overflow the stack.
//!
//! addr2line recurses once for each level, and cannot be asked which units it would parse for an
//! address. So this keeps a list of its own, which must hold every range that addr2line gives a
//! unit, and measures a unit when an address first falls in it.
//!
//! The list holds only the main file's units. A split unit is measured when it is loaded, and a
//! reference to another unit or to `dwz`'s file is followed for a name alone, 16 steps at most.

use std::cell::OnceCell;
use std::sync::Arc;

use addr2line::gimli::{self, AttributeValue, Range, UnitHeader, UnitRef, UnitType};
use foldhash::HashMap;

use super::sections::Reader;

/// Without optimization a level takes about 1.6 KiB of stack, and a thread may have only 2 MiB.
const MAX_INLINE_DEPTH: usize = 256;

pub(super) struct InlineDepthGuard<'a> {
    dwarf: Arc<gimli::Dwarf<Reader<'a>>>,
    units: Vec<Unit<'a>>,
    /// The units' address ranges, sorted by their starts. They may overlap.
    spans: Vec<Span>,
}

struct Unit<'a> {
    header: UnitHeader<Reader<'a>>,
    is_too_deep: OnceCell<bool>,
}

struct Span {
    range: Range,
    /// The highest end of this span and those before it.
    reach: u64,
    unit: usize,
}

impl<'a> InlineDepthGuard<'a> {
    /// `None` if the list of units is damaged, or one that could hold any address is too deep.
    pub(super) fn new(dwarf: Arc<gimli::Dwarf<Reader<'a>>>) -> Option<Self> {
        let mut aranges = HashMap::<_, Vec<_>>::default();
        let mut sets = dwarf.debug_aranges.headers();
        while let Some(set) = sets.next().ok()? {
            let ranges = aranges.entry(set.debug_info_offset()).or_default();
            let mut entries = set.entries();
            while let Some(entry) = entries.next().transpose() {
                ranges.extend(entry.map(|entry| entry.range()));
            }
        }

        let (mut units, mut spans) = (Vec::new(), Vec::new());
        let mut headers = dwarf.units();
        while let Some(header) = headers.next().ok()? {
            if matches!(header.type_(), UnitType::Partial | UnitType::Type { .. }) {
                continue;
            }
            let Ok(unit) = dwarf.unit(header) else { continue };
            match own_ranges(unit.unit_ref(&dwarf)) {
                Some(ranges) => {
                    let listed = header.debug_info_offset().and_then(|at| aranges.remove(&at));
                    let ranges = ranges.into_iter().chain(listed.into_iter().flatten());
                    spans.extend(ranges.map(|range| Span { range, reach: 0, unit: units.len() }));
                    units.push(Unit { header, is_too_deep: OnceCell::new() });
                }
                None if is_too_deep(&dwarf, &header) => return None,
                None => {}
            }
        }

        spans.sort_unstable_by_key(|span| span.range.begin);
        let mut reach = 0;
        for span in &mut spans {
            reach = span.range.end.max(reach);
            span.reach = reach;
        }
        Some(Self { dwarf, units, spans })
    }

    pub(super) fn is_too_deep_at(&self, address: u64) -> bool {
        let started = self.spans.partition_point(|span| span.range.begin <= address);
        self.spans[..started]
            .iter()
            .rev()
            .take_while(|span| address < span.reach)
            .filter(|span| address < span.range.end)
            .map(|span| &self.units[span.unit])
            .any(|unit| *unit.is_too_deep.get_or_init(|| is_too_deep(&self.dwarf, &unit.header)))
    }
}

/// Where the unit's first entry puts its code, read as addr2line does: of an attribute that is
/// repeated, the last counts. `None` if the code could be anywhere.
fn own_ranges(unit: UnitRef<'_, Reader<'_>>) -> Option<Vec<Range>> {
    let (mut begin, mut end, mut size, mut list) = (None, None, None, None);
    let mut entries = unit.entries_raw(None).ok()?;
    for &specification in entries.read_abbreviation().ok()??.attributes() {
        let attribute = entries.read_attribute(specification).ok()?;
        match (attribute.name(), attribute.value()) {
            (gimli::DW_AT_low_pc, value) => begin = unit.attr_address(value).ok()?.or(begin),
            (gimli::DW_AT_high_pc, AttributeValue::Udata(value)) => size = Some(value),
            (gimli::DW_AT_high_pc, value) => end = unit.attr_address(value).ok()?.or(end),
            (gimli::DW_AT_ranges, value) => list = unit.attr_ranges(value).ok()?,
            _ => {}
        }
    }

    let mut ranges = Vec::new();
    if let Some(mut list) = list {
        while let Some(range) = list.next().ok()? {
            ranges.push(range);
        }
    } else if let Some(begin) = begin {
        let end = end.or(size.map(|size| begin.wrapping_add(size)));
        ranges.extend(end.map(|end| Range { begin, end }));
    }
    ranges.retain(|range| range.begin < range.end);

    // With no ranges, addr2line goes by the line table. A unit of types and data has an empty one.
    let has_lines = || {
        let program = unit.line_program.clone();
        program.is_some_and(|program| !matches!(program.rows().next_row(), Ok(None)))
    };
    if ranges.is_empty() && has_lines() { None } else { Some(ranges) }
}

/// Whether the unit's inlined calls nest too deeply. A damaged unit is harmless, because addr2line
/// reads all of a unit, and gives up on it, before it recurses.
pub(super) fn is_too_deep<'a>(
    dwarf: &gimli::Dwarf<Reader<'a>>,
    header: &UnitHeader<Reader<'a>>,
) -> bool {
    let measure = || {
        let abbreviations = dwarf.abbreviations(header)?;
        let mut entries = header.entries_raw(&abbreviations, None)?;
        // How deep in the tree each inlined call around the entry lies.
        let mut open = Vec::new();
        while !entries.is_empty() && open.len() <= MAX_INLINE_DEPTH {
            let depth = entries.next_depth();
            open.pop_if(|call| *call >= depth);
            if let Some(abbreviation) = entries.read_abbreviation()? {
                if abbreviation.tag() == gimli::DW_TAG_inlined_subroutine {
                    open.push(depth);
                }
                entries.skip_attributes(abbreviation.attributes())?;
            }
        }
        Ok::<_, gimli::Error>(open.len() > MAX_INLINE_DEPTH)
    };
    measure().unwrap_or(false)
}
