//! What symbols tell code analysis: where functions are, and which code is Thumb.

use std::ops::Range;
use std::sync::Arc;

use unwind_core::FileAddress;

use crate::image::{Image, Symbol, SymbolTable};
use crate::tables::Tables;

/// A walk scans up to this many symbols, which takes a few microseconds.
const MAX_SCANNED: usize = 8192;
/// A program's code is probed at this many places for a stretch of this size that has no tables.
const PROBES: u64 = 32;
const HOLE_BYTES: u64 = 4096;

/// A module's symbols, in a form that a signal handler can search.
#[derive(Debug)]
pub(crate) enum SymbolIndex {
    Empty,
    /// There are too many for a walk to scan, and only those in large holes of the unwind tables
    /// are worth sorting.
    TooManyForWalks {
        table: Arc<dyn SymbolTable>,
        in_holes: Vec<Symbol>,
    },
    Scanned(Arc<dyn SymbolTable>),
    Sorted {
        functions: Vec<Symbol>,
        markers: Vec<Symbol>,
    },
}

impl SymbolIndex {
    /// Costs little to make. It suits a module whose unwind tables leave few steps to analysis.
    pub(crate) fn scanned(table: &Arc<dyn SymbolTable>, image: &Image, tables: &Tables) -> Self {
        if table.entry_count() <= MAX_SCANNED {
            return Self::Scanned(table.clone());
        }
        // Probing takes page faults, which a process can afford for one module but not for each.
        let holes = if image.is_program { holes(image, tables) } else { Vec::new() };
        let mut symbols = if holes.is_empty() { Vec::new() } else { table.decode_all() };
        symbols.retain(|symbol| holes.iter().any(|hole| hole.contains(&symbol.range.start)));
        Self::TooManyForWalks { table: table.clone(), in_holes: sorted_functions(symbols) }
    }

    /// Takes time and memory to make, but answers quickly, and also knows which code is Thumb.
    pub(crate) fn sorted(table: &dyn SymbolTable) -> Self {
        let mut functions = table.decode_all();
        let mut markers: Vec<_> = functions.extract_if(.., |s| s.range.is_empty()).collect();
        markers.sort_by_key(Symbol::sort_key);
        Self::Sorted { functions: sorted_functions(functions), markers }
    }

    /// The function that holds `address`, if it can be found quickly.
    pub(crate) fn function_at(&self, address: u64) -> Option<Range<u64>> {
        Some(self.function(address)?.range)
    }

    /// Searches the symbols that [`function_at`](Self::function_at) leaves out.
    pub(crate) fn scan_the_rest(&self, address: u64) -> Option<Range<u64>> {
        let Self::TooManyForWalks { table, .. } = self else { return None };
        Some(table.scan_for_function(address)?.range)
    }

    pub(crate) fn is_thumb(&self, address: u64) -> Option<bool> {
        let Self::Sorted { markers, .. } = self else { return None };
        match (last_at_or_below(markers, address), self.function(address)) {
            // A marker from before the function may belong to another object file, if the markers
            // of this function's own were stripped.
            (Some(marker), Some(function)) if marker.range.start < function.range.start => {
                function.is_thumb
            }
            (Some(marker), _) => marker.is_thumb,
            (None, function) => function?.is_thumb,
        }
    }

    fn function(&self, address: u64) -> Option<Symbol> {
        match self {
            Self::Empty => None,
            Self::Scanned(table) => table.scan_for_function(address),
            Self::Sorted { functions, .. } | Self::TooManyForWalks { in_holes: functions, .. } => {
                last_at_or_below(functions, address)
                    .filter(|function| function.range.contains(&address))
                    .cloned()
            }
        }
    }
}

/// Roughly where much code has no tables, as V8's builtins have none in node.
fn holes(image: &Image, tables: &Tables) -> Vec<Range<u64>> {
    let Some(code) = image.code_ranges().into_iter().max_by_key(|code| code.end - code.start)
    else {
        return Vec::new();
    };
    let spacing = (code.end - code.start) / PROBES;
    let is_hole = |&probe: &u64| {
        let end = probe.saturating_add(HOLE_BYTES);
        tables.entry_at(FileAddress::new(probe)).is_none() && tables.end_of_gap(probe..end) == end
    };
    let probes = (0..PROBES).map(|index| code.start + index * spacing + spacing / 2);
    let around = |probe: u64| probe.saturating_sub(spacing)..probe.saturating_add(spacing);
    probes.filter(is_hole).map(around).collect()
}

fn sorted_functions(mut symbols: Vec<Symbol>) -> Vec<Symbol> {
    symbols.retain(|symbol| !symbol.range.is_empty());
    symbols.sort_unstable_by_key(Symbol::sort_key);
    symbols.dedup_by_key(|function| function.sort_key());
    symbols.shrink_to_fit();
    symbols
}

fn last_at_or_below(symbols: &[Symbol], address: u64) -> Option<&Symbol> {
    symbols.get(symbols.partition_point(|symbol| symbol.range.start <= address).checked_sub(1)?)
}
