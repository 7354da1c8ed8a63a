//! The libraries that walks in one workspace have found by themselves, because the world lacks them.
//!
//! The workspace caches their rules like any others. So each is remembered here until the world
//! knows it, or until it is found to have gone, and then the cache must be cleared.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use unwind_core::{CodeMap, Version, Workspace};

use crate::arch::Native;
use crate::os::LibraryFinder;
use crate::world::{LateLibrary, LibraryId, World, overlap};

const MAX_LIBRARIES: usize = 64;

/// It changes under a shared borrow, since that is all that a walk's code map has.
pub(super) struct LateLibraries {
    finder: LibraryFinder,
    /// Never grows past its first capacity. No two overlap.
    found: RefCell<Vec<LateLibrary>>,
    /// Whether the cache may hold rules of an unloadable library. In most programs it never does.
    has_met_unloadable: Cell<bool>,
    /// Whether the cache may hold rules for code that has been replaced.
    is_cache_stale: Cell<bool>,
    /// The world that `found` was last compared with.
    version: Option<Version>,
}

impl LateLibraries {
    pub(super) fn new() -> Self {
        Self {
            finder: LibraryFinder::new(),
            found: Vec::with_capacity(MAX_LIBRARIES).into(),
            has_met_unloadable: false.into(),
            is_cache_stale: false.into(),
            version: None,
        }
    }

    /// Forgets the libraries that the world has come to know.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, world: &World) {
        if !self.found.get_mut().is_empty() {
            self.forget_surveyed(world);
        }
    }

    #[cold]
    fn forget_surveyed(&mut self, world: &World) {
        if self.version.replace(world.version()) != Some(world.version()) {
            self.found.get_mut().retain(|library| !world.libraries.has(&library.id));
        }
    }

    /// Applies `look` to the libraries that have been found.
    #[inline]
    fn with_found<R>(&self, look: impl FnOnce(&[LateLibrary]) -> Option<R>) -> Option<R> {
        look(&self.found.try_borrow().ok()?)
    }

    #[inline]
    pub(super) fn at(&self, address: u64) -> Option<LateLibrary> {
        self.with_found(|found| {
            found.iter().find(|library| library.code.contains(&address)).cloned()
        })
    }

    #[inline]
    pub(super) fn id_at(&self, address: u64) -> Option<LibraryId> {
        self.with_found(|found| {
            Some(found.iter().find(|library| library.code.contains(&address))?.id)
        })
    }

    /// From the start of the lowest one's code to the end of the highest one's.
    #[inline]
    pub(super) fn span(&self) -> Option<Range<u64>> {
        self.with_found(|found| {
            found.iter().map(|library| library.code.clone()).reduce(span_of_both)
        })
    }

    /// Asks the loader about an address, and remembers the library if the world lacks it.
    #[cold]
    #[inline(never)]
    pub(super) fn discover(&self, address: u64, world: &World) -> Option<LateLibrary> {
        let new = self.finder.find(address).filter(|new| !world.libraries.has(&new.id))?;
        let mut found = self.found.try_borrow_mut().ok()?;
        let count = found.len();
        found.retain(|old| count < MAX_LIBRARIES && !overlap(&old.code, &new.code));
        if found.len() < count || world.libraries.has_code_in(&new.code) {
            self.is_cache_stale.set(true);
        }
        self.note_unloadable();
        found.push(new.clone());
        Some(new)
    }

    /// Drops all that is known of libraries that have been replaced, such as the one at `stale`. Says
    /// whether another attempt at the walk could now do better.
    #[cold]
    #[inline(never)]
    pub(super) fn forget_replaced<S: Default>(
        &mut self,
        stale: Option<u64>,
        world: &World,
        workspace: &mut Workspace<Native, S>,
    ) -> bool {
        let is_replaced = stale.is_some_and(|address| self.replace_at(address, world));
        let has_changed = self.is_cache_stale.take() || is_replaced;
        if has_changed {
            workspace.clear();
        }
        has_changed
    }

    /// Deals with a library that is no longer at `address`. Says whether that has changed anything.
    fn replace_at(&mut self, address: u64, world: &World) -> bool {
        let found = self.found.get_mut();
        let count = found.len();
        found.retain(|library| !library.code.contains(&address));
        let was_late = found.len() < count;
        self.discover(address, world).is_some() || was_late
    }

    #[inline]
    pub(super) fn note_unloadable(&self) {
        self.has_met_unloadable.set(true);
    }

    #[inline]
    pub(super) fn has_met_unloadable(&self) -> bool {
        self.has_met_unloadable.get()
    }

    #[inline]
    pub(super) fn is_cache_stale(&self) -> bool {
        self.is_cache_stale.get()
    }
}

#[inline]
pub(super) fn span_of_both(a: Range<u64>, b: Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}
