//! The sampler's own thread.

use std::io;
use std::thread::{Builder, JoinHandle};

/// Code analysis runs on it, and has enormous frames if it is not optimised.
const STACK_BYTES: usize = 8 << 20;

/// Why the thread's work has ended.
pub(crate) enum Ending {
    Stopped,
    HostHasGone,
}

pub(crate) struct OwnThread(JoinHandle<Ending>);

impl OwnThread {
    pub(crate) fn spawn(work: impl FnOnce() -> Ending + Send + 'static) -> io::Result<Self> {
        Builder::new().name("unwind-sampler".into()).stack_size(STACK_BYTES).spawn(work).map(Self)
    }

    /// Waits for the thread to end.
    ///
    /// # Safety
    ///
    /// This process must be the one that spawned it, and not a child of a `fork`.
    pub(crate) unsafe fn join(self) {
        let _ = self.0.join();
    }
}
