//! Each thread's own label stack, and the handle by which a sampler reads it.

use core::cell::Cell;
use core::fmt;

use unwind_core::ResumePoint;

use crate::thread_table::Slot;
use crate::{LabelStack, Labels};

/// Takes the labels of a thread that is being set up or torn down. Nobody reads it.
static DISCARDED: LabelStack = LabelStack::new();

std::thread_local! {
    // This is kept apart from `SLOT_OWNER`, because a variable without a destructor
    // is faster to reach.
    static CURRENT: Cell<Option<&'static LabelStack>> = const { Cell::new(None) };
    static SLOT_OWNER: SlotOwner = const { SlotOwner(Cell::new(None)) };
}

/// Gives the thread's slot back when the thread exits.
struct SlotOwner(Cell<Option<&'static Slot>>);

impl Drop for SlotOwner {
    fn drop(&mut self) {
        CURRENT.set(Some(&DISCARDED));
        if let Some(slot) = self.0.get() {
            slot.release();
        }
    }
}

/// This thread's label stack, or that of the fiber that it [switched to](switch_to).
///
/// A thread's first call sets the stack up, so a signal handler must not make it. A global
/// allocator may.
#[inline]
pub fn current() -> &'static LabelStack {
    CURRENT.get().unwrap_or_else(set_up)
}

#[cold]
fn set_up() -> &'static LabelStack {
    CURRENT.set(Some(&DISCARDED));
    let claimed = SLOT_OWNER.try_with(|owner| {
        owner.0.set(Slot::claim());
        owner.0.get()
    });
    let stack = claimed.ok().flatten().map_or(&DISCARDED, Slot::active);
    CURRENT.set(Some(stack));
    stack
}

fn own_slot() -> Option<&'static Slot> {
    current();
    SLOT_OWNER.try_with(|owner| owner.0.get()).ok()?
}

/// Makes `stack` the one that this thread pushes on and its readers see, and returns the one
/// before. Call it when you switch fibers.
///
/// A sampler may still be reading a stack that was just left, so it must live for ever: keep a
/// pool of them, as of the fibers' machine stacks.
///
/// ```
/// use stack_merge::{LabelStack, label, switch_to};
///
/// let fiber_labels: &LabelStack = Box::leak(LabelStack::boxed());
/// let scheduler_labels = switch_to(fiber_labels);
/// {
///     label!("on the fiber");
/// }
/// switch_to(scheduler_labels);
/// ```
pub fn switch_to(stack: &'static LabelStack) -> &'static LabelStack {
    let previous = current();
    if let Some(slot) = own_slot() {
        slot.activate(stack);
        CURRENT.set(Some(stack));
    }
    previous
}

/// Reads one thread's labels and resume points, from its signal handler or while it is suspended.
///
/// It is `Send + Sync`. Once the thread has exited it reads as empty.
#[derive(Clone, Copy)]
pub struct LabelReader(Option<(&'static Slot, usize)>);

impl LabelReader {
    /// The reader of the calling thread, to hand to a sampler thread. Not for a signal handler.
    pub fn current() -> Self {
        Self::of(own_slot())
    }

    /// The reader of the calling thread, if that has ever pushed anything.
    ///
    /// A signal handler may call this: on Unix and Windows it takes no lock and touches no thread-local.
    #[inline]
    pub fn find_current() -> Option<Self> {
        Slot::find().map(|slot| Self::of(Some(slot)))
    }

    /// The same for any thread of this process, by its `pthread_t` on Unix and by its id on Windows.
    ///
    /// It takes no lock, so that thread may be suspended.
    #[cfg(any(unix, windows))]
    #[inline]
    pub fn find(thread: usize) -> Option<Self> {
        Slot::of(thread).map(|slot| Self::of(Some(slot)))
    }

    #[inline]
    fn of(slot: Option<&'static Slot>) -> Self {
        Self(slot.map(|slot| (slot, slot.generation())))
    }

    /// As [`LabelStack::labels`].
    pub fn labels<'b>(&self, buffer: &'b mut [u8]) -> Labels<'b> {
        self.read(|stack| stack.labels(buffer))
    }

    /// As [`LabelStack::resume_points`].
    pub fn resume_points<'b>(&self, buffer: &'b mut [ResumePoint]) -> &'b [ResumePoint] {
        self.read(|stack| stack.resume_points(buffer))
    }

    fn read<T: Default>(&self, read: impl FnOnce(&LabelStack) -> T) -> T {
        let Some((slot, generation)) = self.0 else { return T::default() };
        let copy = read(slot.active());
        // Checked afterwards, since the slot may pass to a new thread at any moment.
        if slot.generation() == generation { copy } else { T::default() }
    }
}

impl fmt::Debug for LabelReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LabelReader").finish_non_exhaustive()
    }
}
