//! Go's table. The tail is a segment that holds it.

use unwind_core::{Aarch64, Arch, FileAddress, LoadBias, X86_64};
use unwind_go::Pclntab;

use crate::{enforce, scenario, split};

/// Where the segment is in its file, as in the seeds.
const SEGMENT: FileAddress = FileAddress::new(0x50_0000);

pub fn table(input: &[u8]) {
    let Ok(table) = Pclntab::find(&[(SEGMENT, split(input).1)]) else { return };
    for function in table.functions().take(64) {
        let start = function.range().start.get();
        for offset in [0, 16] {
            let places = function.source_at(FileAddress::new(start.wrapping_add(offset)));
            assert_eq!(places.last().unwrap().function(), function.name());
        }
    }
    walk::<X86_64>(&table, input);
    walk::<Aarch64>(&table, input);
}

/// The table's first function is put where the scenario's code starts.
fn walk<A: Arch>(table: &Pclntab<&[u8]>, input: &[u8]) {
    let scenario = scenario::<A>(input);
    let first = table.functions().next().map_or(0, |function| function.range().start.get());
    let bias = LoadBias::new(scenario.code_range().start.wrapping_sub(first));
    enforce(scenario.check(&table.loaded_at(bias)));
}
