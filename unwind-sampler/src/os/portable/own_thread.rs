//! The sampler's own thread.

use std::io;
use std::thread::{Builder, JoinHandle};

use crate::os::{AllSignalsBlocked, thread};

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
        // It inherits this. A handler of the host's must not run on it while it has a thread stopped.
        let _blocked = AllSignalsBlocked::new();
        Builder::new().name("unwind-sampler".into()).stack_size(STACK_BYTES).spawn(work).map(Self)
    }

    /// Waits for the thread to end, unless the host's exit handlers are calling on that very thread.
    ///
    /// # Safety
    ///
    /// This process must be the one that spawned it, and not a child of a `fork`.
    pub(crate) unsafe fn join(self) {
        if self.0.thread().id() != std::thread::current().id() {
            thread::wait_for(self.0);
        }
    }
}
