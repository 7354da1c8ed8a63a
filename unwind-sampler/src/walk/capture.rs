//! Room for one stack with its labels, made beforehand.

use std::fmt;
use std::sync::Arc;

use unwind_core::{Cause, Frame, Registers, Stop};

use super::budget::{LABEL_BYTES, NO_BUDGET};
use super::output::Buffer;
use super::start::Outcome;
use super::{Lease, Start, init, pool};
use crate::arch::{self, Native};
use crate::error::Unavailable;
use crate::os::tracker;
use crate::stack::Stack;
use crate::world::{self, LibraryId, World};

pub(crate) const DEFAULT_FRAMES: usize = 1024;
/// Frames in more libraries than this that have only just been loaded get no names.
const MAX_LATE_LIBRARIES: usize = 16;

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
    budget: u32,
    /// The libraries of the frames that the world lacked.
    late: Vec<LibraryId>,
    pub(crate) has_met_new_code: bool,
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
            budget: NO_BUDGET,
            late: Vec::with_capacity(MAX_LATE_LIBRARIES),
            has_met_new_code: false,
            world: None,
        }
    }

    /// Limits the code analysis for each stack, as
    /// [`Walker::with_analysis_budget`](crate::Walker::with_analysis_budget) does.
    #[must_use]
    pub fn with_analysis_budget(self, instructions: u32) -> Self {
        Self { budget: instructions, ..self }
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
        self.claim_and_take(&Start::in_this_function(&registers, self.budget))
    }

    /// Takes the stack that `registers` of the current thread lead to, as [`walk`](crate::walk) does.
    ///
    /// **A signal handler or an allocator may call this.**
    ///
    /// # Errors
    ///
    /// As for [`here`](Self::here).
    pub fn at(&mut self, registers: &Registers<Native>) -> Result<Stop, Unavailable> {
        self.claim_and_take(&Start::claimed(registers, self.budget))
    }

    /// The native frames that were taken last, youngest first. **A signal handler may call this.**
    pub fn frames(&self) -> &[Frame] {
        self.frames.get(..self.frame_count).unwrap_or_default()
    }

    /// A copy of what was taken last, to keep. It allocates, and reads the files of libraries that
    /// were new to the walk.
    pub fn to_stack(&self) -> Stack {
        if self.has_unsurveyed_library() {
            tracker::refresh();
        }
        self.to_stack_without_survey()
    }

    /// Whether a frame is in a library that has no module yet, and could still get one.
    pub(crate) fn has_unsurveyed_library(&self) -> bool {
        let is_known = |id| world::current().is_some_and(|world| world.libraries.has(id));
        self.late.iter().any(|id| !is_known(id) && id.fingerprint.is_in_place())
    }

    pub(crate) fn to_stack_without_survey(&self) -> Stack {
        let labels = self.labels.get(..self.label_bytes).unwrap_or_default();
        let world = self.world.clone().unwrap_or_default();
        let libraries = match (!self.late.is_empty()).then(world::current).flatten() {
            Some(newest) => Arc::new(world.libraries.with_late(&self.late, &newest.libraries)),
            None => world.libraries.clone(),
        };
        Stack::new(self.frames(), self.stop, labels, libraries, &world.jit)
    }

    fn claim_and_take(&mut self, start: &Start<'_>) -> Result<Stop, Unavailable> {
        self.take(start, &mut Lease::claim(start.thread)?);
        Ok(self.stop)
    }

    pub(crate) fn take(&mut self, start: &Start<'_>, lease: &mut Lease) {
        self.take_frames(lease, |lease, frames| {
            let mut buffer = Buffer::new(frames);
            let outcome = start.walk(lease, &mut buffer);
            (buffer.into_filled().len(), outcome)
        });
        self.take_labels(start);
    }

    #[cfg(any(windows, target_os = "macos", test))]
    pub(crate) fn take_from(&mut self, snapshot: &mut super::Snapshot, lease: &mut Lease) {
        self.take_frames(lease, |lease, frames| snapshot.walk(lease, frames));
        snapshot.labels().clone_into(&mut self.labels);
        self.label_bytes = self.labels.len();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_frames(
        &mut self,
        lease: &mut Lease,
        mut walk: impl FnMut(&mut Lease, &mut [Frame]) -> (usize, Outcome),
    ) {
        if self.frames.is_empty() {
            grow(&mut self.frames, self.max_frames);
        }
        loop {
            let (count, Outcome { stop, has_met_new_code }) = walk(lease, &mut self.frames);
            (self.frame_count, self.stop, self.has_met_new_code) = (count, stop, has_met_new_code);
            let is_full = self.stop == Stop::Short(Cause::BufferFull);
            if !is_full || !grow(&mut self.frames, self.max_frames) {
                break;
            }
        }
        self.note_late_libraries(lease);
        if !self.world.as_deref().is_some_and(|world| std::ptr::eq(world, lease.world())) {
            self.world = Some(lease.keep_world());
        }
    }

    fn note_late_libraries(&mut self, lease: &mut Lease) {
        self.late.clear();
        let late = &lease.parts().1.late;
        let frames =
            late.span().and_then(|_| self.frames.get(..self.frame_count)).unwrap_or_default();
        for id in frames.iter().filter_map(|frame| late.id_at(frame.lookup_address())) {
            if self.late.len() < MAX_LATE_LIBRARIES && !self.late.contains(&id) {
                self.late.push(id);
            }
        }
    }

    fn take_labels(&mut self, start: &Start<'_>) {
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
    }
}

impl Stack {
    /// The caller's stack. It needs no [`init`](crate::init), and notices new libraries.
    ///
    /// **Not for signal handlers or allocators**; those use a [`Capture`].
    ///
    /// # Errors
    ///
    /// With too many walks under way.
    #[inline(never)]
    pub fn capture() -> Result<Self, Unavailable> {
        if !pool::is_ready() || tracker::has_missed_a_library() {
            init();
        }
        let (registers, mut capture) = (arch::registers_here(), Capture::new());
        capture.claim_and_take(&Start::in_this_function(&registers, NO_BUDGET).with_locks())?;
        // With a module, a library also has its symbols and the tables that are not loaded.
        if capture.has_met_new_code || capture.has_unsurveyed_library() {
            tracker::refresh();
            capture.claim_and_take(&Start::in_this_function(&registers, NO_BUDGET).with_locks())?;
        }
        Ok(capture.to_stack_without_survey())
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
