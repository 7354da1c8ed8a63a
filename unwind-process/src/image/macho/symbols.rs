//! A Mach-O file's symbols, and its list of where functions start, which stripping leaves in place.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use object::macho::Nlist64;
use object::read::macho::Nlist;
use object::{LittleEndian as LE, StringTable, pod};

use crate::image::{NamedAddress, Symbol, SymbolTable};

#[derive(Debug)]
pub(super) struct MachOSymbols {
    pub(super) entries: Bytes,
    pub(super) strings: Bytes,
    /// For each stub, the index of the symbol that it leads to.
    pub(super) indirect_symbols: Bytes,
    /// Each function's distance from the one before, as ULEB128. The first counts from the header.
    pub(super) function_starts: Bytes,
    pub(super) header_address: u64,
    /// Sorted.
    pub(super) code_sections: Vec<Range<u64>>,
    pub(super) stub_sections: Vec<StubNames>,
}

/// A section of stubs that all have one size.
#[derive(Debug)]
pub(super) struct StubNames {
    pub(super) addresses: Range<u64>,
    pub(super) stub_size: u32,
    pub(super) first_indirect_symbol: u32,
}

impl MachOSymbols {
    fn entries(&self) -> &[Nlist64<LE>] {
        let count = self.entries.len() / size_of::<Nlist64<LE>>();
        pod::slice_from_bytes(&self.entries, count).map_or(&[], |(entries, _)| entries)
    }

    fn name_of(&self, entry: &Nlist64<LE>) -> Option<&[u8]> {
        entry.name(LE, StringTable::<&[u8]>::new(&self.strings)).ok()
    }

    fn code_section_at(&self, address: u64) -> Option<&Range<u64>> {
        let after = self.code_sections.partition_point(|section| section.start <= address);
        self.code_sections.get(after.checked_sub(1)?).filter(|section| address < section.end)
    }

    /// The symbols that lie in code, with their names as the file has them.
    fn in_code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let defined = self.entries().iter().filter(|entry| entry.is_definition());
        defined.filter_map(|entry| {
            self.code_section_at(entry.n_value(LE))?;
            Some((entry.n_value(LE), self.name_of(entry)?))
        })
    }

    pub(super) fn address_of(&self, name: &[u8]) -> Option<u64> {
        self.in_code().find(|(_, found)| *found == name).map(|(address, _)| address)
    }

    fn stubs(&self) -> impl Iterator<Item = NamedAddress<'_>> {
        let (indices, _) = self.indirect_symbols.as_chunks();
        let all = self.stub_sections.iter().flat_map(move |section| {
            let addresses = section.addresses.clone().step_by(section.stub_size.max(1) as usize);
            addresses.zip(indices.iter().skip(section.first_indirect_symbol as usize))
        });
        // No two stubs share an index or a name, which bounds the work for a damaged file.
        let mut room = self.strings.len();
        let targets = all.take(indices.len()).filter_map(|(address, &index)| {
            let target = self.name_of(self.entries().get(u32::from_le_bytes(index) as usize)?)?;
            Some((address, target))
        });
        targets.map_while(move |(address, target)| {
            room = room.checked_sub(target.len())?;
            Some((address, Cow::Owned([without_underscore(target), b"@stub"].concat())))
        })
    }

    fn starts(&self) -> Vec<u64> {
        let mut rest = object::Bytes(&self.function_starts);
        let next = |last: &u64| last.checked_add(rest.read_uleb128().ok().filter(|&it| it != 0)?);
        let mut starts: Vec<_> =
            std::iter::successors(Some(self.header_address), next).skip(1).collect();
        if starts.is_empty() {
            starts.extend(self.in_code().map(|(address, _)| address));
            starts.sort_unstable();
            starts.dedup();
        }
        starts
    }
}

/// Apple's compilers put one before every name.
fn without_underscore(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"_").unwrap_or(name)
}

impl SymbolTable for MachOSymbols {
    fn names(&self) -> Vec<NamedAddress<'_>> {
        // Assemblers put a label such as `ltmp0` at the start of each section.
        let functions = self.in_code().filter(|(_, name)| !name.starts_with(b"ltmp"));
        let named = functions.map(|(address, name)| (address, without_underscore(name).into()));
        named.chain(self.stubs()).collect()
    }

    /// Symbols have no sizes here, so a function reaches to the next one.
    fn decode_all(&self) -> Vec<Symbol> {
        let starts = self.starts();
        let next_starts = starts.iter().skip(1).copied().chain([u64::MAX]);
        let functions = starts.iter().zip(next_starts).filter_map(|(&start, next)| {
            let end = self.code_section_at(start)?.end.min(next);
            Some(Symbol { range: start..end, is_thumb: Some(false) })
        });
        functions.collect()
    }
}
