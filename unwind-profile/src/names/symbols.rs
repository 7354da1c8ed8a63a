//! The function symbols of a module's files, as one table sorted by address.

use std::cmp::Reverse;

use object::{Architecture, File, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use unwind_core::FileAddress;
use unwind_process::Module;

use super::dynamic;
use super::sections::Buffers;

#[derive(Debug, Clone, Copy)]
pub(super) struct Symbol<'a> {
    pub(super) start: u64,
    /// Without any version, such as `@@GLIBC_2.34`.
    pub(super) name: &'a [u8],
    /// Where the symbol ends. If it has no size, this starts out as the end of its section.
    end: u64,
    is_sized: bool,
    is_thumb: bool,
    is_function: bool,
    is_local: bool,
    /// The index of the symbol that this one lies in.
    outer: Option<u32>,
}

pub(super) struct Symbols<'a>(Vec<Symbol<'a>>);

impl<'a> Symbols<'a> {
    /// The symbols of a module that is not ELF. They have no sizes or versions.
    pub(super) fn of_module(module: &'a Module, buffers: &'a Buffers) -> Self {
        let symbols = module.symbol_names().map(|(address, name)| Symbol {
            start: address.get(),
            name: buffers.keep(name),
            end: u64::MAX,
            is_sized: false,
            is_thumb: false,
            is_function: true,
            is_local: false,
            outer: None,
        });
        Self::from_unsorted(symbols.collect())
    }

    pub(super) fn of_elf<'f>(files: impl Iterator<Item = &'f File<'a>>) -> Self
    where
        'a: 'f,
    {
        let mut symbols = Vec::new();
        for file in files {
            let all = file.symbols().chain(file.dynamic_symbols());
            symbols.extend(all.filter_map(|symbol| Symbol::read(file, &symbol)));
            if file.sections().next().is_none() {
                let exported = dynamic::functions(file).into_iter();
                symbols.extend(exported.filter_map(|(address, size, name)| {
                    Symbol::function(file, address, size, name)
                }));
            }
        }
        Self::from_unsorted(symbols)
    }

    fn from_unsorted(mut symbols: Vec<Symbol<'a>>) -> Self {
        symbols
            .sort_unstable_by(|a, b| a.start.cmp(&b.start).then_with(|| a.rank().cmp(&b.rank())));
        symbols.dedup_by_key(|symbol| symbol.start);

        let mut table: Vec<Symbol<'a>> = Vec::with_capacity(symbols.len());
        for mut symbol in symbols {
            if let Some(previous) = table.last_mut().filter(|previous| !previous.is_sized) {
                previous.end = previous.end.min(symbol.start);
            }
            let outer = innermost(&table, table.len().checked_sub(1), symbol.start);
            // An assembler's label in the middle of a function is not a function.
            if outer.is_none() || symbol.is_sized || symbol.is_function {
                symbol.outer = outer.and_then(|index| index.try_into().ok());
                table.push(symbol);
            }
        }
        Self(table)
    }

    pub(super) fn find(&self, address: u64) -> Option<&Symbol<'a>> {
        self.around(address).next()
    }

    /// The symbols that may hold `address`, innermost first. One without a size is given if the
    /// next symbol lies beyond the address, wherever its [code ends](Symbol::end_of_code).
    pub(super) fn around(&self, address: u64) -> impl Iterator<Item = &Symbol<'a>> {
        let last = self.0.partition_point(|symbol| symbol.start <= address).checked_sub(1);
        let outwards = move |&index: &usize| {
            innermost(&self.0, self.0[index].outer.map(|outer| outer as usize), address)
        };
        std::iter::successors(innermost(&self.0, last, address), outwards).map(|i| &self.0[i])
    }
}

/// The first symbol that reaches `address`, going outwards from the one at `index`.
fn innermost(table: &[Symbol<'_>], index: Option<usize>, address: u64) -> Option<usize> {
    std::iter::successors(index, |&index| Some(table[index].outer? as usize))
        .find(|&index| address < table[index].end)
}

impl<'a> Symbol<'a> {
    fn read(file: &File<'a>, symbol: &object::Symbol<'a, '_>) -> Option<Self> {
        let is_function = match symbol.kind() {
            SymbolKind::Text => true,
            SymbolKind::Unknown => false,
            _ => return None,
        };
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        // Debug files keep the names of the code's sections, but not their kind.
        let in_code = || section.kind() == SectionKind::Text || section.name() == Ok(".text");
        let name = symbol.name_bytes().ok()?;
        // ARM's mapping symbols and the assembler's local labels do not name functions.
        let is_marker = name.starts_with(b"$") || name.starts_with(b".L");
        if name.is_empty() || (!is_function && (is_marker || !in_code())) {
            return None;
        }
        let size = match symbol.size() {
            0 => section.address().checked_add(section.size())?.checked_sub(symbol.address())?,
            size => size,
        };
        let (is_sized, is_local) = (symbol.size() != 0, symbol.is_local());
        Some(Self {
            is_sized,
            is_function,
            is_local,
            ..Self::function(file, symbol.address(), size, name)?
        })
    }

    fn function(file: &File<'_>, address: u64, size: u64, name: &'a [u8]) -> Option<Self> {
        let thumb_bit = u64::from(file.architecture() == Architecture::Arm);
        let start = address & !thumb_bit;
        let end = start.checked_add(size).filter(|&end| start < end)?;
        Some(Self {
            start,
            name: unversioned(name),
            end,
            is_sized: true,
            is_thumb: start != address,
            is_function: true,
            is_local: false,
            outer: None,
        })
    }

    /// Where its code ends. Assemblers give no size unless asked to, and stripping removes the
    /// symbols of the local functions that follow, so the next symbol may be far beyond that.
    pub(super) fn end_of_code(&self, module: &Module) -> u64 {
        if self.is_sized {
            return self.end;
        }
        let (start, limit) = (FileAddress::new(self.start), FileAddress::new(self.end));
        let entry = FileAddress::new(self.start | u64::from(self.is_thumb));
        let by_table = module.unwind_entry_at(start).map(|entry| entry.end);
        by_table.or_else(|| module.function_end(entry, limit)).unwrap_or(limit).get()
    }

    pub(super) fn is_sized(&self) -> bool {
        self.is_sized
    }

    /// Orders the aliases of one address so that the name that a programmer would write comes
    /// first: `free`, and not `__libc_free` or `cfree`.
    fn rank(&self) -> impl Ord + use<'a> {
        let name = self.name;
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        (Reverse((self.is_sized, self.is_function)), underscores, self.is_local, name.len(), name)
    }
}

fn unversioned(name: &[u8]) -> &[u8] {
    let version = name.iter().skip(1).position(|&byte| byte == b'@');
    version.map_or(name, |at| &name[..=at])
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECTION_END: u64 = 0x1000;

    fn function(name: &str, start: u64, size: u64) -> Symbol<'_> {
        let end = if size == 0 { SECTION_END } else { start + size };
        let name = unversioned(name.as_bytes());
        Symbol {
            start,
            name,
            end,
            is_sized: size != 0,
            is_thumb: false,
            is_function: true,
            is_local: false,
            outer: None,
        }
    }

    fn names<const N: usize>(
        symbols: Vec<Symbol<'static>>,
        addresses: [u64; N],
    ) -> [&'static str; N] {
        let table = Symbols::from_unsorted(symbols);
        addresses.map(|a| table.find(a).map_or("", |s| str::from_utf8(s.name).unwrap()))
    }

    #[test]
    fn an_address_never_borrows_its_neighbours_name() {
        let symbols = vec![function("b", 0x40, 0x10), function("a", 0x10, 0x10)];
        assert_eq!(names(symbols, [0xf, 0x10, 0x1f, 0x20, 0x50]), ["", "a", "a", "", ""]);
    }

    #[test]
    fn a_symbol_without_a_size_ends_at_the_next_or_with_its_section() {
        let symbols = vec![function("a", 0x10, 0), function("b", 0x40, 8), function("c", 0x80, 0)];
        assert_eq!(names(symbols, [0x3f, 0x48, 0xfff, SECTION_END]), ["a", "", "c", ""]);
    }

    #[test]
    fn a_function_goes_on_after_one_inside_it_and_across_labels() {
        let label = Symbol { is_function: false, ..function("loop", 0x80, 0) };
        let symbols = vec![function("outer", 0, 0x100), function("inner", 0x40, 8), label];
        assert_eq!(names(symbols, [0x40, 0x48, 0x80]), ["inner", "outer", "outer"]);
    }

    #[test]
    fn the_plainest_alias_wins() {
        let aliases = ["__libc_free", "cfree@GLIBC_2.2.5", "free@@GLIBC_2.2.5"];
        assert_eq!(names(aliases.map(|name| function(name, 0, 8)).into(), [4]), ["free"]);
    }
}
