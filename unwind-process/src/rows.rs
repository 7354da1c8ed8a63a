//! All that the default chain knows of a module, as one table.

use std::ops::Range;

use unwind_code::{rows_by_analysis, rows_of_unwinder};
use unwind_core::{Abi, Arch, Architecture, FileAddress, LoadBias, Method, Row, for_architecture};

use crate::image::SectionKind;
use crate::tables::TableScratch;
use crate::{AddressSpace, Module, Workspace};

/// A program's first function is no longer than this.
const ENTRY_BYTES: u64 = 256;

impl Module {
    /// The rows of all its code, in the order of their addresses, which are the file's own.
    ///
    /// They come from its tables, corrected as for a walk, and from code analysis where it has none.
    /// Neighbours that say the same are merged. Code of which nothing is known has no row.
    ///
    /// The first call analyses all the code that has no table, and the module keeps the result.
    ///
    /// ```
    /// # #[cfg(target_os = "linux")] {
    /// use unwind_core::RowKind;
    /// use unwind_process::Module;
    ///
    /// let module = Module::open(std::env::current_exe().unwrap()).unwrap();
    /// for row in module.rows().take(10) {
    ///     if let RowKind::Rule(rule) = row.kind() {
    ///         println!("{:x?}: {:?}, by {}", row.range(), rule.caller_sp(), row.method());
    ///     }
    /// }
    /// # }
    /// ```
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = Row> + '_ {
        let rows = self.image().code_ranges().into_iter().flat_map(|code| self.regions(code));
        merged(rows.flat_map(self.row_maker()))
    }

    /// The row that holds `address`. It is not merged with those of other entries of the tables.
    ///
    /// This is not for a signal handler. It reads one entry, or does the analysis that
    /// [`rows`](Self::rows) does if the address has none.
    #[inline]
    pub fn row_at(&self, address: FileAddress) -> Option<Row> {
        let address = address.get();
        let code = self.image().code_ranges().into_iter().find(|code| code.contains(&address))?;
        let region = match self.region_at(address, &self.special_code()) {
            Some((range, source)) => {
                Region { range: range.start.max(code.start)..range.end.min(code.end), source }
            }
            None => Region { range: address..address + 1, source: Source::Analysis },
        };
        merged(self.row_maker()(region).into_iter()).find(|row| row.range().contains(&address))
    }

    /// Divides some code by where its rows come from.
    fn regions(&self, mut code: Range<u64>) -> impl Iterator<Item = Region> + '_ {
        let special = self.special_code();
        std::iter::from_fn(move || {
            let start = Some(code.start).filter(|_| !code.is_empty())?;
            let next_special = special.iter().map(|it| it.start).filter(|&it| it > start).min();
            let limit = next_special.map_or(code.end, |next| next.min(code.end));
            let (end, source) = match self.region_at(start, &special) {
                Some((range, source)) => (range.end, source),
                None => (self.tables().end_of_gap(start..limit), Source::Analysis),
            };
            code.start = end.clamp(start + 1, limit);
            Some(Region { range: start..code.start, source })
        })
    }

    fn region_at(&self, address: u64, special: &[Range<u64>]) -> Option<(Range<u64>, Source)> {
        if let Some(range) = special.iter().find(|range| range.contains(&address)) {
            return Some((range.clone(), Source::Chain));
        }
        let (image, entry) = (self.image(), self.unwind_entry_at(FileAddress::new(address))?);
        let is_exact = image.architecture == Some(Architecture::X86_64)
            && image.abi == Abi::SystemV
            && self.tables().method_at(FileAddress::new(address)) != Some(Method::Go);
        Some((
            entry.start.get()..entry.end.get(),
            if is_exact { Source::Table } else { Source::Chain },
        ))
    }

    /// The code about which the chain knows more than any entry or analysis: roots and stubs.
    fn special_code(&self) -> Vec<Range<u64>> {
        let image = self.image();
        let stubs = [SectionKind::Stubs, SectionKind::StubHelpers].into_iter().filter_map(|kind| {
            let (start, bytes) = image.section_contents(kind)?;
            Some(start.get()..start.get() + bytes.len() as u64)
        });
        let first_function = image.entry_point.and_then(|entry| {
            let start = entry & !u64::from(image.architecture == Some(Architecture::Arm));
            let limit = FileAddress::new(start.saturating_add(ENTRY_BYTES));
            let end = self.function_end(FileAddress::new(entry), limit)?;
            self.unwind_entry_at(FileAddress::new(start)).is_none().then_some(start..end.get())
        });
        self.tables().roots.iter().cloned().chain(stubs).chain(first_function).collect()
    }

    /// This brings in code analysis for every architecture. It and its callers are marked as inline so
    /// that only a crate that asks for rows has to compile that.
    #[inline]
    fn row_maker(&self) -> Box<dyn FnMut(Region) -> Vec<Row> + '_> {
        let Some(architecture) = self.image().architecture else { return Box::new(|_| Vec::new()) };
        for_architecture!(architecture, A => {
            let mut maker = RowMaker::<A>::new(self);
            Box::new(move |region| maker.rows(region))
        })
    }
}

struct Region {
    range: Range<u64>,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// One entry of a table that lists its rows, and needs no correction.
    Table,
    /// The default chain, asked at each instruction that changes the frame.
    Chain,
    /// No table has an entry here.
    Analysis,
}

struct RowMaker<'a, A: Arch> {
    module: &'a Module,
    space: AddressSpace<A>,
    workspace: Box<Workspace<A>>,
    scratch: Box<TableScratch>,
}

impl<'a, A: Arch> RowMaker<'a, A> {
    fn new(module: &'a Module) -> Self {
        let mut space = AddressSpace::new();
        // This cannot fail, since the architecture is the module's own.
        let _ = space.add_module(module, LoadBias::new(0));
        Self { module, space, workspace: Box::new(Workspace::inline()), scratch: Box::default() }
    }

    fn rows(&mut self, Region { range, source }: Region) -> Vec<Row> {
        let (tables, space) = (self.module.tables(), &self.space);
        let start = FileAddress::new(range.start);
        match source {
            Source::Table => {
                let mut rows = Vec::new();
                tables.for_each_row::<A>(start, &mut self.scratch, &mut |row| {
                    let code = row.range().start.max(range.start)..row.range().end.min(range.end);
                    rows.extend(
                        (!code.is_empty()).then(|| Row::new(code, row.kind(), row.method())),
                    );
                });
                rows
            }
            Source::Chain => {
                let method = tables.method_at(start).unwrap_or(Method::CodeAnalysis);
                rows_of_unwinder(space, space, range, method, &mut self.workspace)
            }
            Source::Analysis => {
                let all = self.module.analysed_rows().get_or_init(|| self.analyse());
                let from = all.partition_point(|row| row.range().end <= range.start);
                all[from..]
                    .iter()
                    .take_while(|row| row.range().start < range.end)
                    .copied()
                    .collect()
            }
        }
    }

    /// All gaps are analysed together, since a function's cold part may lie in another one.
    fn analyse(&self) -> Vec<Row> {
        let code = self.module.image().code_ranges();
        let regions = code.into_iter().flat_map(|code| self.module.regions(code));
        let gaps: Vec<_> =
            regions.filter(|it| it.source == Source::Analysis).map(|it| it.range).collect();
        rows_by_analysis::<A>(&self.space, &gaps)
    }
}

fn merged(rows: impl Iterator<Item = Row>) -> impl Iterator<Item = Row> {
    // A row of the analysis may reach over two sections, and then comes with each.
    let (mut rows, mut end) = (rows.peekable(), 0);
    std::iter::from_fn(move || {
        let mut row = rows.find(|row| row.range().start >= end)?;
        while let Some(both) = rows.peek().and_then(|next| row.merged_with(next)) {
            row = both;
            rows.next();
        }
        end = row.range().end;
        Some(row)
    })
}
