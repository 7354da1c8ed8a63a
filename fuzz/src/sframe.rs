//! SFrame. The tail is a section, whose addresses count from the start of the scenario's code.

use unwind_core::{Aarch64, Arch, FileAddress, LoadBias, X86_64};
use unwind_sframe::Sframe;

use crate::{enforce, scenario, split};

pub fn table(input: &[u8]) {
    if let Ok(table) = Sframe::new(split(input).1, FileAddress::new(0)) {
        check::<X86_64>(table, input);
        check::<Aarch64>(table, input);
    }
}

fn check<A: Arch>(table: Sframe<'_>, input: &[u8]) {
    let scenario = scenario::<A>(input);
    enforce(scenario.check(&table.loaded_at(LoadBias::new(scenario.code_range().start))));
    for row in table.rows_at::<A>(FileAddress::new(0)).take(1000) {
        let entry = table.entry_at(FileAddress::new(0)).unwrap();
        assert!(entry.start.get() <= row.range().start && row.range().end <= entry.end.get());
    }
}
