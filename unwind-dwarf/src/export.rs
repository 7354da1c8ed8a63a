//! All the rows of one entry, for those who keep tables of their own.

use core::ops::{Deref, Range};

use unwind_core::{Arch, FileAddress, Method, Row, RowKind};

use crate::answer::FoundRow;
use crate::program::Program;
use crate::{CallFrameInfo, DwarfScratch, quirks};

/// An expression that depends on the address is worked out for at most this many bytes of one row.
const MOST_EVALUATED_BYTES: u64 = 1 << 20;

impl<D: Deref<Target = [u8]>> CallFrameInfo<D> {
    /// Calls `visit` with each row of the [entry](Self::entry_at) that covers `address`, in order.
    /// They have the file's addresses, and are not merged.
    ///
    /// It says whether there is such an entry and it could be read to its end.
    pub fn for_each_row<A: Arch>(
        &self,
        address: FileAddress,
        scratch: &mut DwarfScratch,
        mut visit: impl FnMut(Row),
    ) -> bool {
        self.visit_rows::<A>(address, scratch, &mut visit).is_some()
    }

    fn visit_rows<A: Arch>(
        &self,
        address: FileAddress,
        DwarfScratch { interpreter, cies, evaluator, .. }: &mut DwarfScratch,
        visit: &mut dyn FnMut(Row),
    ) -> Option<()> {
        let section = &self.section();
        let entry = section.entry(self.fde_at(address.get())?.0)?;
        let slot = cies.get(section, entry.cie?, interpreter)?;
        let (cie, initial) = (&slot.cie, &slot.initial);
        let fde = section.fde(entry.body, cie)?;
        let mut rest = Program {
            section,
            cie,
            initial,
            instructions: fde.instructions,
            start: fde.code.start,
        };
        interpreter.reset(initial);
        let mut start = fde.code.start;
        while start < fde.code.end {
            let next = interpreter.advance(&mut rest, quirks::row_address::<A>(&fde, start))?;
            let mut row = interpreter.row;
            quirks::repair::<A>(&mut row);
            let code = start..next.min(fde.code.end);
            start = code.end;
            visit_row::<A>(FoundRow { section, cie, row: &row, evaluator }, code, visit);
        }
        Some(())
    }
}

fn visit_row<A: Arch>(mut found: FoundRow<'_>, code: Range<u64>, visit: &mut dyn FnMut(Row)) {
    let method = if found.cie.is_signal_frame { Method::SignalFrame } else { Method::Dwarf };
    if found.is_root() {
        return visit(Row::new(code, RowKind::Root, Method::Dwarf));
    }
    // A PLT has one expression of the address for all its stubs, and each instruction has a rule.
    let depends_on_address = found.row.cfa.expression != 0;
    let mut kind_at = |address| found.rule::<A>(address).map_or(RowKind::Expression, RowKind::Rule);
    match kind_at(code.start) {
        RowKind::Rule(_) if depends_on_address && code.end - code.start <= MOST_EVALUATED_BYTES => {
            code.for_each(|address| {
                visit(Row::new(address..address + 1, kind_at(address), method))
            });
        }
        _ if depends_on_address => visit(Row::new(code, RowKind::Expression, method)),
        kind => visit(Row::new(code, kind, method)),
    }
}
