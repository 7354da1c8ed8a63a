//! What symbols tell code analysis: where functions are, and which code is Thumb.

use std::ops::Range;

use bytes::Bytes;
use object::elf::{self, Sym32, Sym64};
use object::read::elf::Sym;
use object::{LittleEndian as LE, pod};

/// Up to this many symbols are scanned when asked, which takes a few microseconds.
const MAX_SCANNED: usize = 8192;

/// A `.symtab` or `.dynsym`, as the file has it.
#[derive(Debug, Clone)]
pub(crate) struct SymbolTable {
    symbols: Bytes,
    strings: Bytes,
    is_64: bool,
}

/// A function, or a mark of ARM's with an empty range.
#[derive(Debug, Clone)]
pub(crate) struct Symbol {
    range: Range<u64>,
    /// `None` for a mark of data.
    thumb: Option<bool>,
}

impl SymbolTable {
    pub(crate) fn new(symbols: Bytes, strings: Bytes, is_64: bool) -> Self {
        Self { symbols, strings, is_64 }
    }

    fn len(&self) -> usize {
        self.symbols.len()
            / if self.is_64 { size_of::<Sym64<LE>>() } else { size_of::<Sym32<LE>>() }
    }

    fn symbols(&self, is_arm: bool) -> impl Iterator<Item = Symbol> {
        let (wide, narrow): (&[u8], &[u8]) =
            if self.is_64 { (&self.symbols, &[]) } else { (&[], &self.symbols) };
        self.decode::<Sym64<LE>>(wide, is_arm).chain(self.decode::<Sym32<LE>>(narrow, is_arm))
    }

    fn decode<S: Sym<Endian = LE>>(
        &self,
        bytes: &[u8],
        is_arm: bool,
    ) -> impl Iterator<Item = Symbol> {
        let symbols = pod::slice_from_all_bytes::<S>(bytes).unwrap_or_default();
        symbols.iter().filter(|symbol| !symbol.is_undefined(LE)).filter_map(move |symbol| {
            let (value, size): (u64, u64) = (symbol.st_value(LE).into(), symbol.st_size(LE).into());
            match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC if size > 0 => {
                    let start = value & !u64::from(is_arm);
                    Some(Symbol {
                        range: start..start.checked_add(size)?,
                        thumb: Some(start != value),
                    })
                }
                elf::STT_NOTYPE if is_arm => {
                    match self.strings.get(symbol.st_name(LE) as usize..)? {
                        &[b'$', letter @ (b'a' | b't' | b'd'), 0 | b'.', ..] => Some(Symbol {
                            range: value..value,
                            thumb: (letter != b'd').then_some(letter == b't'),
                        }),
                        _ => None,
                    }
                }
                _ => None,
            }
        })
    }
}

/// A module's symbols, in a form that a signal handler can search.
#[derive(Debug, Default)]
pub(crate) enum Symbols {
    /// None, or so many that sorting them would slow the loading of a module that has no use for them.
    #[default]
    Unused,
    Scanned(SymbolTable),
    Sorted {
        functions: Vec<Symbol>,
        marks: Vec<Symbol>,
    },
}

impl Symbols {
    /// For a module whose tables will seldom leave a question to the symbols.
    pub(crate) fn unsorted(table: &SymbolTable) -> Self {
        if table.len() <= MAX_SCANNED { Self::Scanned(table.clone()) } else { Self::Unused }
    }

    pub(crate) fn sorted(table: &SymbolTable, is_arm: bool) -> Self {
        let (mut marks, mut functions): (Vec<_>, Vec<_>) =
            table.symbols(is_arm).partition(|symbol| symbol.range.is_empty());
        functions.sort_unstable_by_key(Symbol::order);
        functions.dedup_by_key(|function| function.order());
        marks.sort_by_key(Symbol::order);
        Self::Sorted { functions, marks }
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<Range<u64>> {
        Some(self.function(address)?.range)
    }

    pub(crate) fn is_thumb(&self, address: u64) -> Option<bool> {
        let Self::Sorted { marks, .. } = self else { return None };
        match (last_at_or_below(marks, address), self.function(address)) {
            // The marks of one object file may have been stripped, and not those of another.
            (Some(mark), Some(function)) if mark.range.start < function.range.start => {
                function.thumb
            }
            (Some(mark), _) => mark.thumb,
            (None, function) => function?.thumb,
        }
    }

    fn function(&self, address: u64) -> Option<Symbol> {
        let holds_it = |function: &Symbol| function.range.contains(&address);
        match self {
            Self::Unused => None,
            Self::Scanned(table) => table.symbols(false).filter(holds_it).max_by_key(Symbol::order),
            Self::Sorted { functions, .. } => {
                last_at_or_below(functions, address).cloned().filter(holds_it)
            }
        }
    }
}

impl Symbol {
    fn order(&self) -> (u64, u64) {
        (self.range.start, self.range.end)
    }
}

fn last_at_or_below(symbols: &[Symbol], address: u64) -> Option<&Symbol> {
    symbols.get(symbols.partition_point(|symbol| symbol.range.start <= address).checked_sub(1)?)
}
