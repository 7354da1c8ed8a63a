//! What symbols tell code analysis: where functions are, and which code is Thumb.

use std::ops::Range;
use std::sync::Arc;

use crate::image::{Symbol, SymbolTable};

/// Up to this many symbols are scanned when asked, which takes a few microseconds.
const MAX_SCANNED: usize = 8192;

/// A module's symbols, in a form that a signal handler can search.
#[derive(Debug)]
pub(crate) enum SymbolIndex {
    /// The module has no symbols, or has too many to scan and too little use for them to sort them.
    Empty,
    Scanned(Arc<dyn SymbolTable>),
    Sorted {
        functions: Vec<Symbol>,
        markers: Vec<Symbol>,
    },
}

impl SymbolIndex {
    /// Costs nothing to make. It suits a module whose unwind tables leave few steps to analysis.
    pub(crate) fn scanned(table: &Arc<dyn SymbolTable>) -> Self {
        if table.entry_count() <= MAX_SCANNED { Self::Scanned(table.clone()) } else { Self::Empty }
    }

    /// Takes time and memory to make, but answers quickly, and also knows which code is Thumb.
    pub(crate) fn sorted(table: &dyn SymbolTable) -> Self {
        let mut functions = table.decode_all();
        let mut markers: Vec<_> = functions.extract_if(.., |s| s.range.is_empty()).collect();
        functions.sort_unstable_by_key(Symbol::sort_key);
        functions.dedup_by_key(|function| function.sort_key());
        functions.shrink_to_fit();
        markers.sort_by_key(Symbol::sort_key);
        Self::Sorted { functions, markers }
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<Range<u64>> {
        Some(self.function(address)?.range)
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
            Self::Sorted { functions, .. } => last_at_or_below(functions, address)
                .filter(|function| function.range.contains(&address))
                .cloned(),
        }
    }
}

fn last_at_or_below(symbols: &[Symbol], address: u64) -> Option<&Symbol> {
    symbols.get(symbols.partition_point(|symbol| symbol.range.start <= address).checked_sub(1)?)
}
