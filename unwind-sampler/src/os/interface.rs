//! What a system supplies to be sampled by suspension.

use std::ops::Range;

use unwind_core::Registers;

use super::thread::KernelName;
use crate::arch::Native;

/// A handle to a thread of this process. Every method must cope with a thread that has exited.
pub(crate) trait Thread: Sized {
    /// Readies the calling thread to stop others.
    fn prepare_to_sample();

    /// All that are alive, the caller included.
    fn list() -> Vec<Self>;

    /// As [`ThreadId`](crate::ThreadId) has it.
    fn id(&self) -> u32;

    /// What the system calls it.
    fn name(&self) -> KernelName;

    /// The nanoseconds that it has spent on a CPU.
    fn cpu_time(&self) -> Option<u64>;

    /// Stops the thread, which is not the caller, runs `copy` and lets the thread go on. `None` if it
    /// cannot be stopped.
    ///
    /// The thread may hold any lock. So from the stop on, neither this function nor `copy` may
    /// lock, allocate or panic. `copy` may use [`memory::read`](super::memory::read).
    fn while_stopped<R>(&self, copy: impl FnOnce(&Stopped) -> R) -> Option<R>;
}

/// A thread that stands still.
pub(crate) struct Stopped {
    pub(crate) registers: Registers<Native>,
    /// That of its [`Identity`](super::thread::Identity).
    pub(crate) descriptor: usize,
    /// The stack that SP is in, without its guard pages, if the system knows it.
    pub(crate) stack: Option<Range<usize>>,
}

/// The code of this process. It may come and go during any of these calls.
#[cfg(any(windows, target_os = "macos"))]
pub(crate) trait LoadedCode {
    /// A number that changes whenever an image is loaded or unloaded. After the first call of
    /// [`images`](Self::images), this must be quick, and neither lock nor allocate.
    fn generation() -> u64;

    /// The program and its libraries. `None` if that cannot be said just now.
    fn images() -> Option<Vec<Image>>;

    /// The file that an image was loaded from. This may be slow.
    fn path_of(image: &Image) -> Option<std::path::PathBuf>;

    /// Whether a file is the system's, so that nobody will want to overwrite it.
    fn is_systems(path: &std::path::Path) -> bool;

    /// All executable memory. It may include that of the images.
    fn executable_memory() -> Vec<Range<u64>>;
}

/// A loaded file.
#[cfg(any(windows, target_os = "macos"))]
pub(crate) struct Image {
    /// From its header to the end of its code and tables.
    pub(crate) range: Range<u64>,
    /// The address of some bytes that differ from build to build.
    pub(crate) mark: usize,
    /// What the system needs to find its path.
    pub(crate) handle: usize,
}
