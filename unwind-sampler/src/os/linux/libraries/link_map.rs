//! The list that the dynamic loader keeps for debuggers. It needs no `/proc`, and gives the order in
//! which libraries were loaded, but lacks those of other namespaces.

use std::ffi::{CStr, c_ulong};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;

use object::elf;

use super::elf::{HeaderBuffer, LoadedElf};
use crate::os::memory::{self, PAGE};

const WORD: usize = size_of::<usize>();
/// A list that changes while it is read could lead anywhere, even in a circle.
const MAX_ENTRIES: usize = 1 << 16;

pub(super) fn auxiliary_value(key: c_ulong) -> usize {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(key) as usize }
}

/// Where the program's file begins. Its program headers are in its first page.
pub(super) fn program_start() -> usize {
    auxiliary_value(libc::AT_PHDR) & !(PAGE - 1)
}

fn read_words<const N: usize>(address: usize) -> Option<[usize; N]> {
    let mut words = [[0; WORD]; N];
    (memory::read(address, words.as_flattened_mut()) == N * WORD)
        .then(|| words.map(usize::from_ne_bytes))
}

/// One `struct link_map`.
#[derive(Hash)]
pub(super) struct Entry {
    /// For nearly every library, this is also where its file begins.
    pub(super) bias: usize,
    name: usize,
    /// Where its dynamic section is.
    pub(super) dynamic: usize,
    next: usize,
}

impl Entry {
    fn read(address: usize) -> Option<Self> {
        let [bias, name, dynamic, next] = read_words(address)?;
        Some(Self { bias, name, dynamic, next })
    }

    /// The path by which it was loaded.
    pub(super) fn name(&self) -> Vec<u8> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        let name = CStr::from_bytes_until_nul(memory::read_into(self.name, &mut buffer));
        name.unwrap_or_default().to_bytes().to_vec()
    }
}

/// The address of the list's first entry, which never changes. A static program may have none.
pub(super) fn head() -> Option<usize> {
    let mut buffer = [0; size_of::<HeaderBuffer>()];
    let program = LoadedElf::read(program_start(), |_| None, &mut buffer)?;
    let dynamic = program.segments(elf::PT_DYNAMIC).next()?.range;
    let mut tags =
        (dynamic.start as usize..dynamic.end as usize).step_by(2 * WORD).map_while(read_words);
    let [_, debug] = tags.find(|&[tag, _]| tag as i64 == elf::DT_DEBUG.0)?;
    // `struct r_debug` starts with a version, which is padded to a word.
    read_words(debug).map(|[_, head]| head)
}

pub(super) fn entries(head: Option<usize>) -> impl Iterator<Item = Entry> {
    iter::successors(head.and_then(Entry::read), |entry| Entry::read(entry.next)).take(MAX_ENTRIES)
}

/// A number that changes when a library is loaded or unloaded.
pub(super) fn digest(head: Option<usize>) -> u64 {
    let mut hasher = DefaultHasher::new();
    entries(head).for_each(|entry| entry.hash(&mut hasher));
    hasher.finish()
}
