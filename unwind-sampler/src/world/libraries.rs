//! The executable and the libraries, as they were when the process was last surveyed.

use std::ops::Range;

use unwind_core::LoadBias;
use unwind_process::{AddressSpace, Module};

use super::fingerprint::Fingerprint;
use crate::arch::Native;

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// One build of a library, at one place in the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LibraryId {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) bias: u64,
    pub(crate) fingerprint: Fingerprint,
}

impl LibraryId {
    #[inline]
    pub(crate) fn range(&self) -> Range<u64> {
        self.start..self.end
    }
}

/// A library's tables and code, in memory that `dlclose` cannot take away.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) module: Module,
    /// The size of the copy on the heap, if the module is not a mapped file.
    pub(crate) copied_bytes: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Library {
    pub(crate) id: LibraryId,
    pub(crate) source: Source,
    /// Whether `dlclose` could remove it without notice, or already has.
    pub(crate) is_unloadable: bool,
}

/// A library that was loaded after the last survey, and that a walk has found by itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct LateLibrary {
    pub(crate) id: LibraryId,
    /// The executable segment that the walk came to.
    pub(crate) code: Range<u64>,
    /// Where its `.eh_frame_hdr` and its `.ARM.exidx` lie. Either may be empty.
    pub(crate) eh_frame_index: Range<u64>,
    pub(crate) arm_index: Range<u64>,
}

#[derive(Default)]
pub(crate) struct Libraries {
    /// The one that was loaded first comes first.
    all: Vec<Library>,
    /// By rising address.
    unloadable: Vec<LibraryId>,
    /// A snapshot of the world's mappings, by which a stack is named after that world has gone.
    pub(crate) space: AddressSpace<Native>,
    /// Some that have gone and are not mapped, whose modules serve again if they come back.
    pub(crate) unloaded: Vec<Library>,
    /// Executable memory that is no library's.
    pub(crate) other_code: Vec<Range<u64>>,
    /// The most that the thread-locals of all libraries take in one thread.
    pub(crate) thread_local_bytes: usize,
    /// Where the loader's list starts, and a digest of it.
    pub(crate) loader_list: (Option<usize>, u64),
}

impl Libraries {
    pub(crate) fn new(all: Vec<Library>, space: AddressSpace<Native>) -> Self {
        let mut unloadable: Vec<_> = all.iter().filter(|l| l.is_unloadable).map(|l| l.id).collect();
        unloadable.sort_unstable_by_key(|id| id.start);
        Self { all, unloadable, space, ..Self::default() }
    }

    pub(crate) fn all(&self) -> &[Library] {
        &self.all
    }

    /// From the start of the lowest unloadable library to the end of the highest.
    #[inline]
    pub(crate) fn unloadable_span(&self) -> Option<Range<u64>> {
        Some(self.unloadable.first()?.start..self.unloadable.last()?.end)
    }

    #[inline]
    pub(crate) fn unloadable_at(&self, address: u64) -> Option<&LibraryId> {
        let library =
            self.unloadable.get(self.unloadable.partition_point(|id| id.end <= address))?;
        (library.start <= address).then_some(library)
    }

    pub(crate) fn has(&self, id: &LibraryId) -> bool {
        self.unloadable_at(id.start) == Some(id)
    }

    /// Whether any code that can go away without notice was in this range.
    pub(crate) fn has_code_in(&self, range: &Range<u64>) -> bool {
        let libraries = self.unloadable.iter().map(LibraryId::range);
        libraries.chain(self.other_code.iter().cloned()).any(|code| overlap(&code, range))
    }

    /// These libraries and some `late` ones, to name a stack by. The modules of the late ones come
    /// from `newer`; one that was unloaded before it could be surveyed is left without.
    pub(crate) fn with_late(&self, late: &[LibraryId], newer: &Self) -> Self {
        let mut space = self.space.fork();
        for id in late {
            space.unmap(id.range());
            let is_same_build =
                |library: &&Library| library.id.fingerprint.is_like(&id.fingerprint);
            let same = newer.all.iter().find(|library| library.id == *id);
            if let Some(library) = same.or_else(|| newer.all.iter().find(is_same_build)) {
                let _ = space.add_module(&library.source.module, LoadBias::new(id.bias));
            }
        }
        Self { space, ..Self::default() }
    }
}
