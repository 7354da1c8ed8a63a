//! A PE file's exports, and the COFF symbols that mingw and lld can leave in it.
//!
//! Neither has sizes, so they give names, and tell code analysis nothing.

use bytes::Bytes;
use object::coff::{self, Symbol};
use object::read::pe::{ExportTable, SectionTable};
use object::{LittleEndian as LE, pe};

use crate::image::{NamedAddress, SymbolTable};

#[derive(Debug)]
pub(super) struct Exports {
    pub(super) directory: Bytes,
    pub(super) rva: u32,
    pub(super) base: u64,
}

impl Exports {
    fn table(&self) -> Option<ExportTable<'_>> {
        ExportTable::parse(&self.directory, self.rva).ok()
    }

    /// `None` for an export that is forwarded to another library.
    fn entry<'a>(&self, table: &ExportTable<'a>, position: usize) -> Option<(u64, &'a [u8])> {
        let name = table.name_from_pointer(table.name_pointers().get(position)?.get(LE)).ok()?;
        let rva = table.address_by_index(table.name_ordinals().get(position)?.get(LE)).ok()?;
        (!table.is_forward(rva)).then_some((self.base + u64::from(rva), name))
    }

    /// The names are sorted, for the loader's own search.
    pub(super) fn address_of(&self, name: &[u8]) -> Option<u64> {
        let table = self.table()?;
        let name_at = |pointer: &object::U32<LE>| table.name_from_pointer(pointer.get(LE)).ok();
        let position = table.name_pointers().binary_search_by_key(&Some(name), name_at).ok()?;
        Some(self.entry(&table, position)?.0)
    }
}

impl SymbolTable for Exports {
    fn names(&self) -> Vec<NamedAddress<'_>> {
        let Some(table) = self.table() else { return Vec::new() };
        let entries = (0..table.name_pointers().len()).filter_map(|at| self.entry(&table, at));
        entries.map(|(address, name)| (address, name.into())).collect()
    }
}

#[derive(Debug)]
pub(super) struct CoffSymbols {
    file: Bytes,
    header: pe::ImageFileHeader,
    section_addresses: Vec<u64>,
}

impl CoffSymbols {
    pub(super) fn new(
        file: &Bytes,
        header: &pe::ImageFileHeader,
        sections: &SectionTable<'_>,
        base: u64,
    ) -> Self {
        let addresses = sections.iter().map(|it| base + u64::from(it.virtual_address.get(LE)));
        Self { file: file.clone(), header: *header, section_addresses: addresses.collect() }
    }
}

impl SymbolTable for CoffSymbols {
    fn names(&self) -> Vec<NamedAddress<'_>> {
        let Ok(table) = coff::SymbolTable::parse(&self.header, &self.file[..]) else {
            return Vec::new();
        };
        let named = table.iter().filter_map(|(_, symbol)| {
            // Functions in assembly often have no type. Other local symbols are labels or sections.
            let is_function = symbol.derived_type() == pe::IMAGE_SYM_DTYPE_FUNCTION
                || symbol.storage_class() == pe::IMAGE_SYM_CLASS_EXTERNAL;
            let section = self.section_addresses.get(symbol.section()?.0.checked_sub(1)?)?;
            let name = symbol.name(table.strings()).ok().filter(|_| is_function)?;
            Some((section + u64::from(symbol.value()), name.into()))
        });
        named.collect()
    }
}
