//! Copies of the code that a process has generated, kept in step with its memory.
//!
//! Nothing announces that a JIT has reused its memory. So the bytes around each address that a walk
//! has relied on are compared with the process's, and the walk is made again if they differ.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use unwind_core::{Code, CodeKind, CodeMap, Version};

use crate::os::memory;

/// A copy serves one aligned block, and has a margin on each side for the functions that cross it.
const BLOCK_BYTES: u64 = 64 << 10;
const MARGIN_BYTES: u64 = 64 << 10;
/// The aligned line that holds an address is compared, and so are its two neighbours.
const LINE_BYTES: u64 = 128;
/// With more copies than this, which take 48 MiB, all are dropped.
const MOST_COPIES: usize = 256;
const REMEMBERED_CHANGES: usize = 256;

struct Copy {
    start: u64,
    bytes: Vec<u8>,
}

impl Copy {
    fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }

    /// The part of `range` that it holds, with its address.
    fn part(&self, range: Range<u64>) -> (u64, &[u8]) {
        let offset = |address: u64| address.saturating_sub(self.start).min(self.bytes.len() as u64);
        let (from, to) = (offset(range.start), offset(range.end));
        (self.start + from, &self.bytes[from as usize..to as usize])
    }
}

pub(crate) struct Copies {
    /// By the start of their blocks. A block with a hole in it has one for each side.
    blocks: HashMap<u64, Vec<Copy>>,
    /// The lines that have been compared since the process last ran.
    compared: HashSet<u64>,
    /// It counts both the changes of the address space and those of the copies.
    version: Version,
    changes: VecDeque<Range<u64>>,
    space_version: Option<Version>,
}

impl Default for Copies {
    fn default() -> Self {
        let (blocks, compared, changes) = Default::default();
        Self { blocks, compared, version: Version::unique(), changes, space_version: None }
    }
}

impl Copies {
    /// The process may have run since the last comparison.
    pub(crate) fn expire(&mut self) {
        self.compared.clear();
    }

    /// The same code, with the bytes around `address` if there is a copy of them.
    pub(super) fn with_bytes<'a>(&'a self, code: Code<'a>, address: u64) -> Code<'a> {
        let Some(copy) = self.at(address) else { return code };
        // A perf map cuts generated code into pieces, but its jumps lead from one to another.
        let code = match code.kind() {
            CodeKind::Anonymous => Code::anonymous(copy.range()),
            _ => code,
        };
        code.with_bytes_at(copy.start, &copy.bytes)
    }

    /// Makes the copy of the code at `address` current, and says whether that changed anything.
    pub(super) fn refresh(&mut self, tid: i32, address: u64) -> bool {
        let line = address - address % LINE_BYTES;
        if !self.compared.insert(line) {
            return false;
        }
        if let Some(copy) = self.at(address) {
            let (start, old) =
                copy.part(line.saturating_sub(LINE_BYTES)..line.saturating_add(2 * LINE_BYTES));
            let mut now = [0; 3 * LINE_BYTES as usize];
            let count = memory::read(tid, start, &mut now[..old.len()]);
            // If the process has ended, the copy is the best that there is.
            if old.starts_with(&now[..count]) {
                return false;
            }
        }
        self.copy_around(tid, address)
    }

    /// Takes over the changes that the address space has been through since the last call.
    pub(super) fn follow(&mut self, space: &dyn CodeMap) {
        let now = space.version();
        let before = self.space_version.replace(now);
        let before = before
            .filter(|it| it.with_changes(now.changes()) == now && it.changes() <= now.changes());
        let indices = before.map(|before| before.changes()..now.changes());
        match indices
            .and_then(|it| it.map(|index| space.changed_range(index)).collect::<Option<Vec<_>>>())
        {
            Some(ranges) => ranges.into_iter().for_each(|range| self.note_change(range)),
            None => self.note_change(0..u64::MAX),
        }
    }

    pub(super) fn version(&self) -> Version {
        self.version
    }

    pub(super) fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        let age = self.version.changes().checked_sub(index)?.checked_sub(1)?;
        self.changes.get(usize::try_from(age).ok()?).cloned()
    }

    fn at(&self, address: u64) -> Option<&Copy> {
        let copies = self.blocks.get(&(address - address % BLOCK_BYTES))?;
        copies.iter().find(|copy| copy.range().contains(&address))
    }

    fn copy_around(&mut self, tid: i32, address: u64) -> bool {
        let block = address - address % BLOCK_BYTES;
        let wanted =
            block.saturating_sub(MARGIN_BYTES)..block.saturating_add(BLOCK_BYTES + MARGIN_BYTES);
        let (start, bytes) = memory::copy_around(tid, address, wanted.clone());
        if bytes.is_empty() {
            return false;
        }
        if self.blocks.len() >= MOST_COPIES {
            self.blocks.clear();
            self.note_change(0..u64::MAX);
        }
        let (new, copies) = (Copy { start, bytes }, self.blocks.entry(block).or_default());
        let range = new.range();
        copies.retain(|old| old.range().end <= range.start || range.end <= old.start);
        copies.push(new);
        // A rule may rest on any of the bytes, but only this block's addresses are read from them.
        self.note_change(block..block.saturating_add(BLOCK_BYTES + 1));
        true
    }

    fn note_change(&mut self, range: Range<u64>) {
        self.version = self.version.with_changes(self.version.changes() + 1);
        self.changes.push_front(range);
        self.changes.truncate(REMEMBERED_CHANGES);
    }
}
