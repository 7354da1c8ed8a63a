//! Room for one stack with its labels, made beforehand.

use std::fmt;
use std::sync::Arc;

use unwind_core::{Cause, Frame, Registers, Stop};

use crate::pool::Lease;
use crate::walk::Start;
use crate::world::World;
use crate::{Native, Stack, Unavailable, arch};

pub(crate) const DEFAULT_FRAMES: usize = 1024;
const LABEL_BYTES: usize = 16 << 10;

/// Room in which a signal handler or an allocator can take a stack with all that belongs to it:
/// labels, the names of JIT code and the list of libraries, each as it is at that moment.
///
/// ```
/// use unwind_sampler::{Capture, label};
///
/// unwind_sampler::init();
/// let mut capture = Capture::new();
/// label!("loading");
/// capture.here()?; // Neither allocates nor locks.
/// assert!(capture.to_stack().merged().any(|frame| frame.to_string() == "loading"));
/// # Ok::<(), unwind_sampler::Unavailable>(())
/// ```
pub struct Capture {
    // Both grow within their capacity when a stack needs it, so that most of it is never touched.
    frames: Vec<Frame>,
    labels: Vec<u8>,
    max_frames: usize,
    frame_count: usize,
    label_bytes: usize,
    stop: Stop,
    /// Keeps an [`Arc`] that is never the last, so that replacing it frees nothing.
    pub(crate) world: Option<Arc<World>>,
}

/// Makes a vector longer without allocating, and says whether it could.
fn grow<T: Copy + Default>(items: &mut Vec<T>, limit: usize) -> bool {
    let length = (items.len() * 4).max(1536 / size_of::<T>()).min(limit).min(items.capacity());
    let grows = length > items.len();
    if grows {
        items.resize(length, T::default());
    }
    grows
}

impl Capture {
    /// Room for 1,024 frames and 16 KiB of labels.
    pub fn new() -> Self {
        Self::with_capacity(DEFAULT_FRAMES)
    }

    /// Room for this many frames, up to 2²⁰, and 16 KiB of labels.
    pub fn with_capacity(frames: usize) -> Self {
        let max_frames = frames.min(1 << 20);
        Self {
            frames: Vec::with_capacity(max_frames),
            labels: Vec::with_capacity(LABEL_BYTES),
            max_frames,
            frame_count: 0,
            label_bytes: 0,
            stop: Stop::Short(Cause::NoUnwindInfo),
            world: None,
        }
    }

    /// Takes the stack of the caller, as [`backtrace`](crate::backtrace) does.
    ///
    /// **A signal handler or an allocator may call this.**
    ///
    /// # Errors
    ///
    /// Before [`init`](crate::init), or with too many walks under way. The old stack then stays.
    #[inline(never)]
    pub fn here(&mut self) -> Result<Stop, Unavailable> {
        let registers = arch::registers_here();
        self.claim_and_take(&Start::in_this_function(&registers))
    }

    /// Takes the stack that `registers` of the current thread lead to, as [`walk`](crate::walk) does.
    ///
    /// **A signal handler or an allocator may call this.**
    ///
    /// # Errors
    ///
    /// As for [`here`](Self::here).
    pub fn at(&mut self, registers: &Registers<Native>) -> Result<Stop, Unavailable> {
        self.claim_and_take(&Start::claimed(registers))
    }

    /// The native frames that were taken last, youngest first. **A signal handler may call this.**
    pub fn frames(&self) -> &[Frame] {
        self.frames.get(..self.frame_count).unwrap_or_default()
    }

    /// A copy of what was taken last, to keep. It allocates.
    pub fn to_stack(&self) -> Stack {
        let labels = self.labels.get(..self.label_bytes).unwrap_or_default();
        Stack::new(self.frames(), self.stop, labels, self.world.as_deref())
    }

    pub(crate) fn claim_and_take(&mut self, start: &Start<'_>) -> Result<Stop, Unavailable> {
        self.take(start, &mut Lease::claim(start.thread)?);
        Ok(self.stop)
    }

    pub(crate) fn take(&mut self, start: &Start<'_>, lease: &mut Lease) {
        if self.frames.is_empty() {
            grow(&mut self.frames, self.max_frames);
        }
        loop {
            (self.frame_count, self.stop) = start.walk(lease, &mut self.frames);
            let is_full = self.stop == Stop::Short(Cause::BufferFull);
            if !is_full || !grow(&mut self.frames, self.max_frames) {
                break;
            }
        }
        self.label_bytes = 0;
        if let Some(reader) = start.labels {
            if self.labels.is_empty() {
                grow(&mut self.labels, LABEL_BYTES);
            }
            loop {
                let labels = reader.labels(&mut self.labels);
                self.label_bytes = labels.as_bytes().len();
                if labels.lost() == 0 || !grow(&mut self.labels, LABEL_BYTES) {
                    break;
                }
            }
        }
        if !self.world.as_deref().is_some_and(|world| std::ptr::eq(world, lease.world())) {
            self.world = Some(lease.keep_world());
        }
    }
}

impl Default for Capture {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture").field("frames", &self.frames()).finish_non_exhaustive()
    }
}
