//! Makes sure that the libraries of a walk's frames are still the ones that it took them for.

use std::ops::Range;

use unwind_core::Frame;

use super::late_libraries::{LateLibraries, span_of_both};
use crate::os::tracker;
use crate::world::{LibraryId, World};

/// The check for one walk.
pub(crate) struct LibraryCheck<'a> {
    world: &'a World,
    late: &'a LateLibraries,
    /// The start of each library that was confirmed lately, the latest first.
    confirmed: [u64; 4],
    /// The address of a frame whose library has gone.
    pub(super) stale: Option<u64>,
}

impl<'a> LibraryCheck<'a> {
    #[inline]
    pub(super) fn new(world: &'a World, late: &'a LateLibraries) -> Self {
        Self { world, late, confirmed: [0; 4], stale: None }
    }

    /// Whether the walk can stand, given that each of its frames has been checked.
    #[inline]
    pub(crate) fn is_passed(&self) -> bool {
        self.stale.is_none() && !self.late.is_cache_stale()
    }

    /// How many of the first frames can be believed.
    #[inline]
    pub(crate) fn count_sound(&mut self, frames: &[Frame]) -> usize {
        if self.is_needless() {
            return frames.len();
        }
        // Most stacks have no frame near such a library, and one comparison a frame shows that.
        let Range { start, end } = self.span();
        let is_near = |frame: &Frame| frame.address().wrapping_sub(start) <= end - start;
        frames
            .iter()
            .position(|frame| is_near(frame) && !self.is_sound(frame))
            .unwrap_or(frames.len())
    }

    #[inline]
    pub(crate) fn is_sound(&mut self, frame: &Frame) -> bool {
        self.is_needless()
            || self.confirm(frame.lookup_address(), |library, _| library.fingerprint.is_in_place())
    }

    /// Whether all of these can be believed. As a rule this makes no system call.
    ///
    /// # Safety
    ///
    /// Each must be a return address that the thread really has, provided that those before it are
    /// sound. So none may come from a guess.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    #[inline(never)]
    pub(super) unsafe fn are_sound_callers(mut self, return_addresses: &[usize]) -> bool {
        // SAFETY: the thread will return into the library, so nobody may unload it meanwhile.
        let is_in_place = |library: &LibraryId, call| unsafe {
            crate::os::is_in_place_while_in_use(library, call)
        };
        let Range { start, end } = self.span();
        // Two bytes back lies the call, whether or not the address has a Thumb bit.
        let calls = return_addresses.iter().map(|&address| (address as u64).wrapping_sub(2));
        let mut near = calls.filter(|call| call.wrapping_sub(start) <= end - start);
        near.all(|call| self.confirm(call, is_in_place)) && self.is_passed()
    }

    #[inline]
    fn is_needless(&self) -> bool {
        !self.late.has_met_unloadable() || tracker::are_all_in_place(&self.world.libraries)
    }

    #[inline]
    fn span(&self) -> Range<u64> {
        let spans = self.world.libraries.unloadable_span().into_iter().chain(self.late.span());
        spans.reduce(span_of_both).unwrap_or(0..0)
    }

    #[inline(never)]
    fn confirm(&mut self, address: u64, is_in_place: impl Fn(&LibraryId, u64) -> bool) -> bool {
        let known = || self.world.libraries.unloadable_at(address).copied();
        if let Some(library) = self.late.id_at(address).or_else(known)
            && !self.confirmed.contains(&library.start)
            && self.world.jit.at(address).is_none()
        {
            let [first, second, third, _] = self.confirmed;
            self.confirmed = [library.start, first, second, third];
            if !is_in_place(&library, address) {
                self.stale = Some(address);
            }
        }
        self.is_passed()
    }
}
