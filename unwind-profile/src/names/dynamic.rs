//! The exported functions of a file without section headers, found as the dynamic loader finds them.

use object::File;
use object::elf;
use object::pod::slice_from_bytes;
use object::read::StringTable;
use object::read::elf::{Dyn, ElfFile, FileHeader, GnuHashTable, HashTable, ProgramHeader, Sym};

/// Each function's address, size and name.
pub(super) fn functions<'a>(file: &File<'a>) -> Vec<(u64, u64, &'a [u8])> {
    let functions = match file {
        File::Elf32(elf) => read(elf),
        File::Elf64(elf) => read(elf),
        _ => None,
    };
    functions.unwrap_or_default()
}

fn read<'a, H: FileHeader>(file: &ElfFile<'a, H>) -> Option<Vec<(u64, u64, &'a [u8])>> {
    let (endian, data, segments) = (file.endian(), file.data(), file.elf_program_headers());
    let entries = segments.iter().find_map(|segment| segment.dynamic(endian, data).ok()?)?;
    let table = |tag| {
        let address: u64 =
            entries.iter().find(|entry| entry.d_tag(endian) == tag)?.d_val(endian).into();
        segments.iter().find_map(|segment| {
            let offset =
                usize::try_from(address.checked_sub(segment.p_vaddr(endian).into())?).ok()?;
            let is_loaded = segment.p_type(endian) == elf::PT_LOAD;
            segment
                .data(endian, data)
                .ok()?
                .get(offset..)
                .filter(|rest| is_loaded && !rest.is_empty())
        })
    };
    let count = match table(elf::DT_GNU_HASH) {
        Some(hash) => GnuHashTable::<H>::parse(endian, hash).ok()?.symbol_table_length(endian)?,
        None => HashTable::<H>::parse(endian, table(elf::DT_HASH)?).ok()?.symbol_table_length(),
    };
    let (symbols, _) = slice_from_bytes::<H::Sym>(table(elf::DT_SYMTAB)?, count as usize).ok()?;
    let names = StringTable::<&[u8]>::new(table(elf::DT_STRTAB)?);
    let functions = symbols
        .iter()
        .filter(|symbol| matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC));
    let describe = |symbol: &H::Sym| {
        Some((
            symbol.st_value(endian).into(),
            symbol.st_size(endian).into(),
            symbol.name(endian, names).ok()?,
        ))
    };
    Some(functions.filter(|symbol| !symbol.is_undefined(endian)).filter_map(describe).collect())
}
