//! The kernel's names of the threads that were sampled lately.
//!
//! Asking for a name is a system call, which can cost more than the whole walk. A thread mostly names
//! itself as it starts. So it is asked at every sample at first, and less often as its name lasts.

use crate::os::thread::KernelName;

const THREADS: usize = 16;
/// A name is trusted for this part of the time that it has lasted, and at most for so many nanoseconds.
const TRUSTED_PART: u64 = 8;
const LONGEST_TRUST: u64 = 20_000_000;

#[derive(Clone, Copy, Default)]
struct Known {
    tid: u32,
    name: KernelName,
    first_seen: u64,
    trusted_until: u64,
}

#[derive(Default)]
pub(crate) struct RecentNames([Known; THREADS]);

impl RecentNames {
    /// The name of the thread `tid` at the time `now`. `ask` gets it from the kernel.
    #[inline]
    pub(crate) fn get(
        &mut self,
        tid: u32,
        now: u64,
        ask: impl FnOnce() -> KernelName,
    ) -> KernelName {
        // The threads that share a workspace mostly agree in the lowest bits.
        let known = &mut self.0[(tid.wrapping_mul(0x9e37_79b1) >> 16) as usize % THREADS];
        if known.tid != tid || now >= known.trusted_until {
            let name = ask();
            let first_seen =
                if (known.tid, known.name) == (tid, name) { known.first_seen } else { now };
            let trust = (now.saturating_sub(first_seen) / TRUSTED_PART).min(LONGEST_TRUST);
            *known = Known { tid, name, first_seen, trusted_until: now.saturating_add(trust) };
        }
        known.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_shows_at_once_in_a_young_thread_and_soon_in_an_old_one() {
        const MILLISECOND: u64 = 1_000_000;
        for (renamed_at, most_late) in [(5, 0), (1001, 20)] {
            let (mut names, mut calls) = (RecentNames::default(), 0);
            let shown_at = (1..).find(|&time| {
                let ask = || {
                    calls += 1;
                    [u8::from(time >= renamed_at); 16]
                };
                names.get(7, time * MILLISECOND, ask)[0] == 1
            });
            assert!(
                shown_at.unwrap() - renamed_at <= most_late && calls < 100,
                "{shown_at:?} {calls}"
            );
        }
    }
}
