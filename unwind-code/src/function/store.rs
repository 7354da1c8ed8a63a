//! The functions that have been analysed, and the one that is half done.

use core::ops::Range;

use arrayvec::ArrayVec;
use unwind_core::{Arch, CodeMap, Version};

use super::entry::{Entry, Evidence, Standing};
use super::guide::Guide;
use super::progress::{Progress, Tracer};
use super::rows::{Doubt, Row, RowStore, at_or_after, room_for};
use super::tracer::Halt;
use crate::isa::Reader;
use crate::machine::shape::Shape;

const FUNCTIONS: usize = room_for(64);
/// What is known of code is dropped once its address space is further ahead than this.
const MOST_CHANGES: u64 = 64;

/// The bytes that something was worked out from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    version: Version,
    bytes: Range<u64>,
}

impl Origin {
    pub(crate) fn of(reader: &Reader<'_>, code: &dyn CodeMap) -> Self {
        Self { version: code.version(), bytes: reader.range() }
    }

    /// Whether `reader` has those same bytes.
    pub(crate) fn is_current(&mut self, reader: &Reader<'_>, code: &dyn CodeMap) -> bool {
        let now = code.version();
        let (then, bytes) = (self.version.changes(), &self.bytes);
        let is_elsewhere =
            |changed: Range<u64>| changed.end <= bytes.start || changed.start >= bytes.end;
        let is_current = *bytes == reader.range()
            && self.version.with_changes(now.changes()) == now
            && now.changes().checked_sub(then).is_some_and(|changes| changes <= MOST_CHANGES)
            && (then..now.changes())
                .all(|index| code.changed_range(index).is_some_and(is_elsewhere));
        if is_current {
            self.version = now;
        }
        is_current
    }
}

struct Record {
    entry: Entry,
    origin: Origin,
    evidence: Evidence,
    rows: Range<usize>,
}

/// One function, with its rows.
pub(crate) struct Function<'a> {
    pub(crate) standing: Standing,
    pub(crate) evidence: &'a Evidence,
    pub(crate) rows: &'a [Row],
    store: &'a RowStore,
}

impl Function<'_> {
    /// The shape at this offset of the code, and how sure it is.
    pub(crate) fn shape_at(&self, offset: u32) -> Option<(Shape, Doubt)> {
        Some(self.shape_of(at_or_after(self.rows, offset).filter(|row| row.start <= offset)?))
    }

    pub(crate) fn shape_of(&self, row: &Row) -> (Shape, Doubt) {
        let least = if self.standing == Standing::Proved { Doubt::NONE } else { Doubt::GUESS };
        let shape = *self.store.shape(row.shape);
        (
            if self.evidence.has_dynamic_frame { shape.by_frame_pointer() } else { shape },
            row.doubt.max(least),
        )
    }
}

/// When it is full, it forgets everything. What it gives never depends on what it held.
pub(crate) struct Functions {
    records: ArrayVec<Record, FUNCTIONS>,
    store: RowStore,
    progress: Progress,
    /// Set while `progress` is that of a function for which a walk's budget ran out.
    unfinished: Option<Origin>,
}

impl Functions {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        let (records, store) = (ArrayVec::new(), RowStore::new());
        Self { records, store, progress: Progress::new(), unfinished: None }
    }

    /// The function at `entry`. This gives `None` if the budget runs out, and a later call then
    /// goes on from there.
    pub(crate) fn get<A: Arch>(
        &mut self,
        entry: Entry,
        reader: &Reader<'_>,
        guide: &impl Guide,
    ) -> Option<Function<'_>> {
        if self.position(entry, reader, guide.code()).is_none() {
            self.analyse::<A>(entry, reader, guide)?;
        }
        let index = self.position(entry, reader, guide.code())?;
        let Record { evidence, rows, .. } = self.records.get(index)?;
        let (standing, store) = (evidence.standing(entry.source), &self.store);
        Some(Function { standing, evidence, rows: store.rows_at(rows.clone()), store })
    }

    fn position(&mut self, entry: Entry, reader: &Reader<'_>, code: &dyn CodeMap) -> Option<usize> {
        let mut records = self.records.iter_mut();
        records.rposition(|record| record.entry == entry && record.origin.is_current(reader, code))
    }

    #[inline(never)]
    fn analyse<A: Arch>(
        &mut self,
        entry: Entry,
        reader: &Reader<'_>,
        guide: &impl Guide,
    ) -> Option<()> {
        // Were that dropped, two long functions could take turns for ever.
        if let Some(mut origin) = self.unfinished.take() {
            let code = guide.code().code_at(self.progress.entry.address);
            let its_reader = code.map(|code| Reader::new::<A>(&code));
            match its_reader.filter(|reader| origin.is_current(reader, guide.code())) {
                Some(its_reader) => self.finish::<A>(&its_reader, guide)?,
                None => self.store.discard_open_rows(),
            }
            if self.position(entry, reader, guide.code()).is_some() {
                return Some(());
            }
        }
        if self.records.is_full() {
            self.clear();
        }
        self.store.begin_function();
        self.progress.begin::<A>(entry, reader.abi());
        self.finish::<A>(reader, guide)
    }

    fn finish<A: Arch>(&mut self, reader: &Reader<'_>, guide: &impl Guide) -> Option<()> {
        let (entry, origin) = (self.progress.entry, Origin::of(reader, guide.code()));
        loop {
            let (now, store) = (&mut self.progress, &mut self.store);
            match (Tracer { now, store, reader, guide }).run::<A>() {
                Ok(()) => break,
                Err(Halt::OverBudget) => {
                    self.unfinished = Some(origin);
                    return None;
                }
                // It does not fit even by itself, and keeps the rows that it has.
                Err(Halt::Full) if self.records.is_empty() => {
                    self.progress.evidence.is_open = true;
                    break;
                }
                Err(Halt::Full) => {
                    self.clear();
                    self.progress.begin::<A>(entry, reader.abi());
                }
            }
        }
        let evidence = self.progress.evidence.clone();
        if evidence.standing(entry.source) == Standing::Refuted {
            self.store.discard_open_rows();
        }
        let rows = self.store.open_places();
        self.store.begin_function();
        self.records.try_push(Record { entry, origin, evidence, rows }).ok()
    }

    pub(crate) fn clear(&mut self) {
        self.records.clear();
        self.store.clear();
    }
}
