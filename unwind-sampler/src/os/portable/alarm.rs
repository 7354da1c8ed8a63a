//! Tells the sampler's thread that it has work.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// A sleep is never cut short, so it must be brief.
#[derive(Default)]
pub(crate) struct Alarm(AtomicBool);

impl Alarm {
    pub(crate) fn ring(&self) {
        self.0.store(true, SeqCst);
    }

    /// Says whether it has been rung.
    pub(crate) fn sleep(&self, at_most: Duration) -> bool {
        if !self.0.load(SeqCst) {
            // Unlike a wait with a timeout, this uses the precise timers of Windows.
            std::thread::sleep(at_most);
        }
        self.0.swap(false, SeqCst)
    }
}
