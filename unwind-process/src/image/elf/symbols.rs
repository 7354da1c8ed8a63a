//! ELF symbol tables: `.symtab` and `.dynsym`.

use std::sync::Arc;

use bytes::Bytes;
use object::elf::{self, Sym32, Sym64};
use object::read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, Sym};
use object::{LittleEndian as LE, StringTable, pod};
use unwind_core::Architecture;

use crate::image::file::slice;
use crate::image::{Image, NamedAddress, Symbol, SymbolTable};

#[derive(Debug)]
struct ElfSymbols {
    entries: Bytes,
    strings: Bytes,
    is_64: bool,
    /// On 32-bit ARM, the lowest bit of a function's address says that it is Thumb code, and
    /// symbols named `$a`, `$t` and `$d` mark the start of A32 code, Thumb code and data.
    is_arm: bool,
}

pub(super) fn table<H: FileHeader>(
    image: &Image,
    entries: Bytes,
    strings: Bytes,
) -> Arc<dyn SymbolTable> {
    let is_arm = image.architecture == Some(Architecture::Arm);
    Arc::new(ElfSymbols { entries, strings, is_64: H::is_type_64_sized(), is_arm })
}

/// Finds `.dynsym` as the dynamic loader does, for a file without section headers. Its length is
/// not stored anywhere, but follows from either hash table.
pub(super) fn from_dynamic_segment<H: FileHeader<Endian = LE>>(
    image: &Image,
    dynamic: &[H::Dyn],
) -> Option<Arc<dyn SymbolTable>> {
    let bytes_of = |tag| {
        let entry = dynamic.iter().find(|entry| entry.d_tag(LE) == tag)?;
        image.bytes_from(entry.d_val(LE).into())
    };
    let count = match bytes_of(elf::DT_HASH) {
        Some(hash) => HashTable::<H>::parse(LE, &hash).ok()?.symbol_table_length(),
        None => {
            let hash = bytes_of(elf::DT_GNU_HASH)?;
            GnuHashTable::<H>::parse(LE, &hash).ok()?.symbol_table_length(LE)?
        }
    };
    let size = u64::from(count) * size_of::<H::Sym>() as u64;
    let entries = slice(&bytes_of(elf::DT_SYMTAB)?, 0, size)?;
    Some(table::<H>(image, entries, bytes_of(elf::DT_STRTAB)?))
}

impl SymbolTable for ElfSymbols {
    fn names(&self) -> Vec<NamedAddress<'_>> {
        if self.is_64 { self.functions::<Sym64<LE>>() } else { self.functions::<Sym32<LE>>() }
    }

    fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(&self.strings, text.as_bytes()).is_some()
    }

    fn entry_count(&self) -> usize {
        let entry_size = if self.is_64 { size_of::<Sym64<LE>>() } else { size_of::<Sym32<LE>>() };
        self.entries.len() / entry_size
    }

    fn decode_all(&self) -> Vec<Symbol> {
        self.symbols().collect()
    }

    fn scan_for_function(&self, address: u64) -> Option<Symbol> {
        self.symbols().filter(|symbol| symbol.range.contains(&address)).max_by_key(Symbol::sort_key)
    }

    fn scan_for_name(&self, address: u64) -> Option<(u64, &[u8])> {
        if self.is_64 {
            self.name_at::<Sym64<LE>>(address)
        } else {
            self.name_at::<Sym32<LE>>(address)
        }
    }
}

impl ElfSymbols {
    /// Assembly often leaves out a function's size, which is then taken to reach the next function.
    fn name_at<S: Sym<Endian = LE>>(&self, address: u64) -> Option<(u64, &[u8])> {
        let start = |entry: &S| self.start_of(entry);
        let size = |entry: &S| -> u64 { entry.st_size(LE).into() };
        let nearest = (self.function_entries::<S>().filter(|entry| start(entry) <= address))
            .min_by_key(|entry| (address - start(entry), size(entry) == 0))?;
        let is_inside = size(nearest) == 0 || address - start(nearest) < size(nearest);
        let name = nearest.name(LE, StringTable::<&[u8]>::new(&self.strings)).ok()?;
        is_inside.then_some((start(nearest), name))
    }

    /// Where a function starts, without its Thumb bit.
    fn start_of<S: Sym<Endian = LE>>(&self, entry: &S) -> u64 {
        entry.st_value(LE).into() & !u64::from(self.is_arm)
    }

    fn function_entries<S: Sym<Endian = LE>>(&self) -> impl Iterator<Item = &S> {
        let entries = pod::slice_from_all_bytes::<S>(&self.entries).unwrap_or_default();
        entries.iter().filter(|entry| {
            !entry.is_undefined(LE) && matches!(entry.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
        })
    }

    fn functions<S: Sym<Endian = LE>>(&self) -> Vec<NamedAddress<'_>> {
        let named = self.function_entries::<S>().filter_map(|entry| {
            let name = entry.name(LE, StringTable::<&[u8]>::new(&self.strings)).ok()?;
            Some((self.start_of(entry), name.into()))
        });
        named.collect()
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        // One of the two is empty, which gives both entry sizes one type of iterator.
        let (wide, narrow): (&[u8], &[u8]) =
            if self.is_64 { (&self.entries, &[]) } else { (&[], &self.entries) };
        self.decode::<Sym64<LE>>(wide).chain(self.decode::<Sym32<LE>>(narrow))
    }

    fn decode<S: Sym<Endian = LE>>(&self, bytes: &[u8]) -> impl Iterator<Item = Symbol> {
        let entries = pod::slice_from_all_bytes::<S>(bytes).unwrap_or_default();
        entries.iter().filter(|entry| !entry.is_undefined(LE)).filter_map(|entry| {
            let (value, size): (u64, u64) = (entry.st_value(LE).into(), entry.st_size(LE).into());
            match entry.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC if size > 0 => {
                    let start = value & !u64::from(self.is_arm);
                    let range = start..start.checked_add(size)?;
                    Some(Symbol { range, is_thumb: Some(start != value) })
                }
                elf::STT_NOTYPE if self.is_arm => {
                    match self.strings.get(entry.st_name(LE) as usize..)? {
                        &[b'$', letter @ (b'a' | b't' | b'd'), 0 | b'.', ..] => Some(Symbol {
                            range: value..value,
                            is_thumb: (letter != b'd').then_some(letter == b't'),
                        }),
                        _ => None,
                    }
                }
                _ => None,
            }
        })
    }
}
