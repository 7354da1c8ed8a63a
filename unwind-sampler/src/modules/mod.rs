//! This process's modules.

#[path = "../os/linux/libraries/listing.rs"]
mod listing;
#[path = "../os/linux/libraries/maps.rs"]
mod maps;
#[path = "../os/linux/libraries/source.rs"]
mod source;
#[path = "../os/linux/libraries/tracker.rs"]
mod tracker;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use unwind_core::Frame;
use unwind_process::AddressSpace;

use self::listing::{Fingerprint, MAX_FINGERPRINT};
pub(crate) use self::tracker::{Extent, TRACKER, Tracker};
use crate::Native;
use crate::jit::JitIndex;
use crate::memory::checked;

#[derive(Default)]
pub(crate) struct Modules {
    /// A snapshot of the world's mappings, by which a stack is named after that world has gone.
    pub(crate) space: AddressSpace<Native>,
    /// Those that `dlclose` could remove without notice, or already has. By rising address.
    unloadable: Vec<(Range<u64>, Fingerprint)>,
}

/// Whether any walk has come to an address among the unloadable modules. Most programs' never do.
/// A workspace that has cached such an address was handed on after this was set.
static MET_UNLOADABLE: AtomicBool = AtomicBool::new(false);

impl Modules {
    /// A walk calls this with each frame's address before it yields or caches it.
    #[inline]
    pub(crate) fn note_lookup(&self, address: u64) {
        if !MET_UNLOADABLE.load(Relaxed)
            && self.unloadable_span().is_some_and(|span| (span.start..=span.end).contains(&address))
        {
            MET_UNLOADABLE.store(true, Relaxed);
        }
    }

    #[inline]
    fn unloadable_span(&self) -> Option<Range<u64>> {
        Some(self.unloadable.first()?.0.start..self.unloadable.last()?.0.end)
    }

    /// The first frame that was taken for a module's, where that module is not loaded now.
    #[inline]
    pub(crate) fn first_stale(&self, frames: &[Frame], jit: &JitIndex) -> Option<usize> {
        let span = self.unloadable_span().filter(|_| MET_UNLOADABLE.load(Relaxed))?;
        // Most stacks have no frame there, and one comparison a frame shows that.
        let size = span.end - span.start;
        frames.iter().find(|frame| frame.address().wrapping_sub(span.start) <= size)?;
        let mut confirmed = [usize::MAX; 4];
        frames.iter().map(Frame::lookup_address).position(|address| {
            if !span.contains(&address) {
                return false;
            }
            let index = self.unloadable.partition_point(|(range, _)| range.end <= address);
            let Some((range, fingerprint)) = self.unloadable.get(index) else { return false };
            if address < range.start || confirmed[index % 4] == index || jit.at(address).is_some() {
                return false;
            }
            confirmed[index % 4] = index;
            !fingerprint.is_in_place()
        })
    }
}

impl Fingerprint {
    #[inline(never)]
    fn is_in_place(&self) -> bool {
        let mut buffer = [0; MAX_FINGERPRINT];
        let Some(now) = buffer.get_mut(..self.bytes.len()) else { return false };
        checked::read(self.address, now) == now.len() && *now == *self.bytes
    }
}
