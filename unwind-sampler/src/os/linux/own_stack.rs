//! Finds the readable part of the current thread's stack, without its help and from a handler.
//!
//! Something known lies at the top of every stack: the auxiliary vector on the main thread, and
//! the thread's descriptor on all others. The stack is what can be read below that anchor without
//! meeting a guard page. Each page is probed once, when the thread is first seen that deep.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use stack_bounds::{RED_ZONE, StackBounds};

use super::checked::{self, PAGE};
use crate::sys::{self, Identity};

/// Deeper than this, reads are checked one page after another.
const MAX_DEPTH: usize = 64 << 20;
const MAX_PROBES_AT_ONCE: usize = 256;
/// A caller this little below the start of its walk is probably on the same stack.
const NEARBY: usize = 64 << 10;

static MAIN_ANCHOR: AtomicUsize = AtomicUsize::new(0);
/// What is known of each thread, by the low bits of its id. A collision costs only probing again.
static KNOWN: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];

// An entry is the thread's key, two flags, and the number of readable pages below the anchor's.
const PAGES: u64 = (1 << 15) - 1;
const MET_GUARD: u64 = 1 << 15;
const IS_MAIN: u64 = 1 << 16;
const KEY: u64 = !(PAGES | MET_GUARD | IS_MAIN);

/// A stack pointer, and how far it is trusted.
#[derive(Clone, Copy)]
pub(crate) enum StartingSp {
    /// The thread really had it, though perhaps on another stack.
    True(usize),
    /// A caller says so.
    Claimed(usize),
}

pub(crate) fn set_up() {
    // SAFETY: `getauxval` has no preconditions.
    MAIN_ANCHOR.store(unsafe { libc::getauxval(libc::AT_RANDOM) } as usize, Relaxed);
}

/// Addresses of this thread's stack that stay readable while it lives; perhaps none.
/// `start` is where a walk is about to begin, and `here` is the address of a local of the caller.
#[inline]
pub(crate) fn own_stack(
    thread: Identity,
    registered: Option<StackBounds>,
    start: StartingSp,
    here: usize,
) -> Range<usize> {
    let (StartingSp::True(sp) | StartingSp::Claimed(sp)) = start;
    let sp = if sp.wrapping_sub(here) < NEARBY { here } else { sp };
    if let Some(stack) = registered
        && (stack.readable().contains(&sp) || !stack.contains(sp))
    {
        return stack.readable();
    }
    // A thread id has at most 22 bits, which leaves 25 for the descriptor's page.
    let key = (u64::from(thread.tid) << 42) | (((thread.descriptor / PAGE) as u64) << 39 >> 22);
    let place = &KNOWN[thread.tid as usize % KNOWN.len()];
    let mut entry = place.load(Relaxed);
    if entry & KEY != key {
        entry = key | if thread.tid == sys::pid() { IS_MAIN } else { 0 };
        place.store(entry, Relaxed);
    }
    let anchor = if entry & IS_MAIN != 0 { MAIN_ANCHOR.load(Relaxed) } else { thread.descriptor };
    // Only the main stack is sure to have a guard, so junk must not lead the probes elsewhere.
    let is_trusted = matches!(start, StartingSp::True(_)) || entry & IS_MAIN != 0;
    let wanted = if is_trusted { sp } else { here }.saturating_sub(RED_ZONE);
    if wanted < lowest(anchor, entry) && anchor - wanted <= MAX_DEPTH && entry & MET_GUARD == 0 {
        entry = probe_down(anchor, entry, wanted);
        place.store(entry, Relaxed);
    }
    // Nothing below a live SP is needed, and should a later thread with a smaller stack ever have
    // this one's key, what lies above its SP is still readable.
    let low = lowest(anchor, entry);
    if (low..anchor).contains(&wanted) { wanted..anchor } else { low..anchor }
}

#[inline]
fn lowest(anchor: usize, entry: u64) -> usize {
    (anchor & !(PAGE - 1)).saturating_sub((entry & PAGES) as usize * PAGE)
}

#[cold]
fn probe_down(anchor: usize, mut entry: u64, wanted: usize) -> u64 {
    for _ in 0..MAX_PROBES_AT_ONCE {
        let low = lowest(anchor, entry);
        if low <= wanted {
            break;
        }
        if !checked::is_readable(low - 1) {
            return entry | MET_GUARD;
        }
        entry += 1;
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_learned_lies_within_the_true_stack() {
        let check = || {
            let padding = [0u8; 100_000];
            let sp = std::hint::black_box(&padding).as_ptr().addr();
            let truth = StackBounds::current().unwrap();
            let learn = |sp| own_stack(Identity::current(), None, StartingSp::True(sp), sp);
            assert!(learn(sp).contains(&sp));
            // As from a fiber that lies just beyond the guard page.
            let learned = learn(truth.bottom() - (128 << 10));
            assert!(learned.start >= truth.bottom() && learned.end <= truth.top() + PAGE);
            assert!(learned.contains(&sp));
        };
        std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
    }
}
