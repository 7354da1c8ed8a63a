//! Tells a binary that was built without unwind tables from one whose assembly lacks them.

use unwind_core::{CodeMap, FileAddress, LoadBias, for_architecture};
use unwind_process::{AddressSpace, Module};
use unwind_profile::Symbolizer;

/// Whether the compiler was asked for unwind tables. The linker adds some in any case, for the PLT
/// and the start-up code.
pub(super) fn has_compiled_tables(module: &Module) -> bool {
    /// Nearly every function is longer than this, and so is met.
    const STEP: usize = 8;

    let code = module.architecture().and_then(|architecture| {
        for_architecture!(architecture, A => {
            let mut space = AddressSpace::<A>::new();
            space.add_module(module, LoadBias::new(0)).ok()?;
            let ranges: Vec<_> = space.mappings().map(|code| code.range()).collect();
            let entry = space.entry_point(ranges.first()?.start);
            Some((ranges, entry.map(|entry| FileAddress::new(entry & !1))))
        })
    });
    let (ranges, entry_point) = code.unwrap_or_default();
    let mut symbolizer = Symbolizer::new().with_inlines(false);
    let addresses = ranges.into_iter().flat_map(|range| range.step_by(STEP)).map(FileAddress::new);
    addresses.filter_map(|address| module.unwind_entry_at(address)).any(|entry| {
        let is_stub = |name: &str| name.ends_with("@plt") || name == "[plt]";
        Some(entry.start) != entry_point
            && entry.end.get() - entry.start.get() > STEP as u64
            && !symbolizer.name(module, entry.start).functions().iter().any(|f| is_stub(f.name()))
    })
}
