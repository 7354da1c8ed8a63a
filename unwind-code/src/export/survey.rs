//! Finds and analyses every function in some code.
//!
//! A walk sees one function at a time. A survey also knows where calls go, and which function jumps
//! to each cold part.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use unwind_core::{Arch, Code, CodeMap, Method, Row, RowKind, Workspace};

use super::address_set::AddressSet;
use super::asking::rows_of_unwinder;
use super::calls::Calls;
use super::claims::{Claim, settle};
use super::shared::{append, likeliest_isa, signal_trampoline};
use crate::function::entry::{Entry, Source, Standing};
use crate::function::guide::Guide;
use crate::function::rows::Doubt;
use crate::function::store::Functions;
use crate::heuristics::unreached_code::{end_of_run, skip_filler};
use crate::infer::finding::Finding;
use crate::infer::roots::CLONE_BYTES;
use crate::isa::{Isa, Reader};
use crate::machine::state::State;
use crate::{CodeAnalysis, os};

/// The rows of the code in `ranges`, by analysis alone, in the order of their addresses.
///
/// The ranges must be in that order too, and should hold no data but what compilers put into
/// functions. Symbols help, if the code map has them. Code of which nothing is found out has no row.
///
/// ```
/// use unwind_core::{Code, CodeSlices, RowKind, X86_64};
///
/// let bytes = [0x53, 0xff, 0xd0, 0x5b, 0xc3]; // push %rbx; call *%rax; pop %rbx; ret
/// let regions = [Code::module(0x1000..0x1005).with_bytes(&bytes)];
/// let rows = unwind_code::rows_by_analysis::<X86_64>(&CodeSlices::new(&regions), &[0x1000..0x1005]);
///
/// # #[cfg(feature = "x86-64")] {
/// let RowKind::Rule(rule) = rows[1].kind() else { panic!() };
/// assert_eq!(rows[1].range(), 0x1001..0x1004);
/// assert_eq!(rule.display::<X86_64>().to_string(), "sp = rsp+16, ra = [sp-8]");
/// # }
/// ```
pub fn rows_by_analysis<A: Arch>(code: &dyn CodeMap, mut ranges: &[Range<u64>]) -> Vec<Row> {
    let (mut rows, mut functions) = (Vec::new(), Box::new(Functions::new()));
    while let [first, ..] = ranges {
        let stretch = code.code_at(first.start);
        let is_within =
            |range: &&Range<u64>| stretch.is_some_and(|it| it.range().contains(&range.start));
        let within;
        (within, ranges) = ranges.split_at(ranges.iter().take_while(is_within).count().max(1));
        if let Some(stretch) = stretch {
            rows.extend(survey::<A>(code, stretch, within, &mut functions));
        }
    }
    rows
}

fn survey<A: Arch>(
    code: &dyn CodeMap,
    stretch: Code<'_>,
    ranges: &[Range<u64>],
    functions: &mut Functions,
) -> Vec<Row> {
    let reader = Reader::new::<A>(&stretch);
    let known = reader.range();
    let clip = |range: &Range<u64>| range.start.max(known.start)..range.end.min(known.end);
    let Some(isa) = Isa::of::<A>(false) else { return Vec::new() };
    let ranges =
        ranges.iter().map(clip).filter(|it| !without_padding(&reader, isa, it.clone()).is_empty());
    let ranges: Vec<_> = ranges.collect();
    if ranges.is_empty() {
        return Vec::new();
    }
    let mut claims_with = |calls| Module { code, stretch, calls }.claims::<A>(&ranges, functions);
    let instructions: Vec<_> = if isa.is_arm() {
        // Only a first survey tells instructions from literals, and A32 from Thumb.
        let claims = claims_with(Calls::among::<A>(&stretch, &[])).into_iter();
        claims.filter(|it| it.rank < Doubt::GUESS.rank()).map(|it| (it.code, it.isa)).collect()
    } else {
        ranges.iter().map(|range| (range.clone(), isa)).collect()
    };
    let mut claims = claims_with(Calls::among::<A>(&stretch, &instructions));
    claims.splice(..0, thread_roots::<A>(code, &reader, &instructions));

    let mut outside = AddressSet::new(&known);
    let ends = ranges.iter().map(|range| range.end);
    let starts = ranges.iter().map(|range| range.start).chain([known.end]);
    for (end, next_start) in [known.start].into_iter().chain(ends).zip(starts) {
        outside.insert_all(end..next_start);
    }
    let rows = settle(claims, outside, |isa, address| reader.skip_padding(isa, address));
    with_leftovers::<A>(rows, code, &ranges, |gap| without_padding(&reader, isa, gap))
}

/// A new thread starts within the function that made the system call, but has not that one's frame.
fn thread_roots<A: Arch>(
    code: &dyn CodeMap,
    reader: &Reader<'_>,
    instructions: &[(Range<u64>, Isa)],
) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (range, isa) in instructions {
        let addresses = range.clone().step_by(isa.alignment() as usize);
        for start in addresses.filter(|&start| os::prepares_thread_start(reader, *isa, start)) {
            let (after, unwinder) = (start..start.saturating_add(CLONE_BYTES), CodeAnalysis::new());
            let workspace = &mut *Box::new(Workspace::inline());
            let rows =
                rows_of_unwinder::<A, _>(&unwinder, code, after, Method::CodeAnalysis, workspace);
            let roots = rows.iter().filter(|row| row.kind() == RowKind::Root);
            claims.extend(roots.map(|row| Claim::certain(row, *isa)));
        }
    }
    claims
}

/// Most gaps between the entries of a table hold nothing else.
fn without_padding(reader: &Reader<'_>, isa: Isa, mut range: Range<u64>) -> Range<u64> {
    while !range.is_empty()
        && let next = reader.skip_padding(isa, range.start)
        && next > range.start
    {
        range.start = next;
    }
    range
}

/// Adds what a walk would find out about the code that no function has claimed.
fn with_leftovers<A: Arch>(
    rows: Vec<Row>,
    code: &dyn CodeMap,
    ranges: &[Range<u64>],
    trim: impl Fn(Range<u64>) -> Range<u64>,
) -> Vec<Row> {
    let (mut all, mut rows) = (Vec::with_capacity(rows.len()), rows.into_iter().peekable());
    let mut workspace = Box::new(Workspace::inline());
    for range in ranges {
        let mut address = range.start;
        while address < range.end {
            let row = rows.next_if(|row| row.range().start < range.end);
            let (gap, method) =
                (trim(address..row.map_or(range.end, |it| it.range().start)), Method::CodeAnalysis);
            let found =
                rows_of_unwinder::<A, _>(&CodeAnalysis::new(), code, gap, method, &mut workspace);
            found.into_iter().chain(row).for_each(|row| append(&mut all, row));
            address = row.map_or(range.end, |row| row.range().end);
        }
    }
    all
}

/// One stretch of code, and what is known of it as a whole.
struct Module<'a> {
    code: &'a dyn CodeMap,
    stretch: Code<'a>,
    calls: Calls,
}

impl Guide for Module<'_> {
    fn code(&self) -> &dyn CodeMap {
        self.code
    }

    fn try_spend(&self, _: u32) -> bool {
        true
    }

    fn is_called(&self, address: u64) -> bool {
        self.calls.called.contains(address)
    }

    fn is_jumped_to(&self, address: u64) -> Option<bool> {
        Some(self.calls.jumped_to.contains(address))
    }

    fn never_returns_to(&self, address: u64) -> bool {
        self.calls.dead_ends.contains(address)
    }
}

impl Module<'_> {
    /// Analyses the functions that are called, and then tries whatever code they leave as an entry.
    fn claims<A: Arch>(&self, ranges: &[Range<u64>], functions: &mut Functions) -> Vec<Claim> {
        let reader = Reader::new::<A>(&self.stretch);
        functions.clear();
        let mut found = Found { claims: Vec::new(), covered: AddressSet::new(&reader.range()) };
        for &callee in &self.calls.callees {
            let address = callee & !u64::from(A::HAS_THUMB);
            let range = ranges.get(ranges.partition_point(|range| range.end <= address));
            if let Some(isa) = Isa::of::<A>(callee != address)
                && range.is_some_and(|range| range.contains(&address))
            {
                found.add::<A>(self.entry_at(address, isa), self, functions);
            }
        }
        for range in ranges {
            let (mut address, mut before) = (range.start, None);
            while let start = found.covered.first(false, address..range.end)
                && start < range.end
            {
                let Some(isa) = likeliest_isa::<A>(self.code, &reader, start, before) else {
                    break;
                };
                before = Some(isa);
                address = skip_filler(&reader, isa, start.next_multiple_of(isa.alignment()));
                if address == start {
                    address = self.try_as_entry::<A>(start, isa, &mut found, functions);
                }
            }
        }
        found.claims
    }

    /// Gives the address from which to look on.
    fn try_as_entry<A: Arch>(
        &self,
        address: u64,
        isa: Isa,
        found: &mut Found,
        functions: &mut Functions,
    ) -> u64 {
        let end = end_of_run(&Reader::new::<A>(&self.stretch), isa, address);
        if let Some(row) = signal_trampoline::<A>(&self.stretch, address, isa) {
            found.claims.push(Claim::certain(&row, isa));
            return row.range().end;
        }
        found.add::<A>(self.entry_at(address, isa), self, functions);
        if found.covered.contains(address) { address } else { end }
    }

    fn entry_at(&self, address: u64, isa: Isa) -> Entry {
        match self.code.whole_function_at(address).filter(|function| function.start == address) {
            Some(function) => Entry::of_bounds(&function, isa),
            None if self.is_called(address) => Entry { address, isa, source: Source::Call },
            None => Entry { address, isa, source: Source::Search },
        }
    }
}

struct Found {
    claims: Vec<Claim>,
    /// The code for which there is a claim that is no guess.
    covered: AddressSet,
}

impl Found {
    fn add<A: Arch>(&mut self, entry: Entry, module: &Module<'_>, functions: &mut Functions) {
        let reader = Reader::new::<A>(&module.stretch);
        let Some(function) = functions.get::<A>(entry, &reader, module) else { return };
        if function.standing != Standing::Proved && !function.evidence.makes_proper_calls() {
            return;
        }
        let mut state = State::BLANK;
        state.reset::<A>(reader.abi());
        for row in function.rows {
            let (shape, doubt) = function.shape_of(row);
            let finding = Finding::of_shape::<A>(&state, &shape, function.evidence.popped);
            let kind = match finding.map(|finding| finding.to_rule::<A>(Method::CodeAnalysis)) {
                Some(Some(rule)) => {
                    RowKind::Rule(if doubt.is_guess() { rule.guessed() } else { rule })
                }
                Some(None) if !doubt.is_guess() => RowKind::Expression,
                _ => continue,
            };
            let code = reader.start() + u64::from(row.start)..reader.start() + u64::from(row.end);
            if !doubt.is_guess() {
                self.covered.insert_all(code.clone());
            }
            let rank = doubt.rank();
            self.claims.push(Claim {
                code,
                isa: entry.isa,
                kind,
                method: Method::CodeAnalysis,
                rank,
                entry: entry.address,
            });
        }
    }
}
