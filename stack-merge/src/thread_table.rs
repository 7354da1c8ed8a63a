//! Finds a thread's label stack without thread-local storage, which a signal handler must not use.
//!
//! Slots hang in lock-free lists that only grow. A slot is never freed, and passes to another
//! thread when its own has exited.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize, fence};
use core::{iter, ptr};
use std::alloc::{GlobalAlloc, Layout, System};
use std::boxed::Box;

use crate::LabelStack;

const FREE: usize = 0;
/// The owner of a slot that is never reused, because its thread exited with labels still pushed.
/// Their guards may yet be dropped, and would then pop another thread's labels.
const RETIRED: usize = 1;

static LISTS: [AtomicPtr<Slot>; 64] = [const { AtomicPtr::new(ptr::null_mut()) }; 64];

/// One thread's label stack. Memory that is all zeros is a valid, free slot.
pub(crate) struct Slot {
    owner: AtomicUsize,
    /// Rises whenever an owner leaves.
    generation: AtomicUsize,
    next: AtomicPtr<Slot>,
    /// A fiber's stack, or null for `stack`.
    active: AtomicPtr<LabelStack>,
    stack: LabelStack,
}

impl Slot {
    /// The calling thread's slot.
    #[inline]
    pub(crate) fn find() -> Option<&'static Self> {
        Self::of(thread_id())
    }

    #[inline]
    pub(crate) fn of(thread: usize) -> Option<&'static Self> {
        slots(list_of(thread)).find(|slot| slot.owner.load(Acquire) == thread && thread > RETIRED)
    }

    /// A slot for the calling thread. `None` if memory has run out.
    pub(crate) fn claim() -> Option<&'static Self> {
        #[cfg(unix)]
        free_other_slots_after_fork();
        // An earlier thread with this id may have ended without running its destructors.
        if let Some(stale) = Self::find() {
            stale.free();
        }
        let thread = thread_id();
        let list = list_of(thread);
        let take =
            |slot: &&Self| slot.owner.compare_exchange(FREE, thread, AcqRel, Relaxed).is_ok();
        if let Some(slot) = slots(list).find(take) {
            // Pairs with `generation`: a reader that sees our labels sees that the last owner left.
            fence(Release);
            return Some(slot);
        }
        // SAFETY: the layout is not empty; a slot is all atomics, for which zeros are valid; and it
        // is never freed. The global allocator is avoided because it may itself push labels.
        let slot = unsafe { System.alloc_zeroed(Layout::new::<Self>()).cast::<Self>().as_ref() }?;
        slot.owner.store(thread, Relaxed);
        let _ = list.fetch_update(AcqRel, Acquire, |head| {
            slot.next.store(head, Relaxed);
            Some(ptr::from_ref(slot).cast_mut())
        });
        Some(slot)
    }

    pub(crate) fn release(&self) {
        if self.stack.is_empty() {
            self.free();
        } else {
            self.generation.fetch_add(1, AcqRel);
            self.owner.store(RETIRED, Release);
        }
    }

    fn free(&self) {
        self.generation.fetch_add(1, AcqRel);
        self.stack.clear();
        self.active.store(ptr::null_mut(), Relaxed);
        self.owner.store(FREE, Release);
    }

    pub(crate) fn generation(&self) -> usize {
        fence(Acquire);
        self.generation.load(Acquire)
    }

    pub(crate) fn active(&'static self) -> &'static LabelStack {
        // SAFETY: the pointer is null, or `activate` made it from a `&'static LabelStack`.
        unsafe { self.active.load(Acquire).as_ref() }.unwrap_or(&self.stack)
    }

    pub(crate) fn activate(&self, stack: &'static LabelStack) {
        self.active.store(ptr::from_ref(stack).cast_mut(), Release);
    }
}

impl LabelStack {
    /// An empty stack on the heap, without passing through the caller's own stack.
    pub fn boxed() -> Box<Self> {
        let layout = Layout::new::<Self>();
        // SAFETY: the layout is not empty.
        let memory = unsafe { std::alloc::alloc_zeroed(layout) };
        if memory.is_null() {
            std::alloc::handle_alloc_error(layout);
        }
        // SAFETY: the memory is the global allocator's, has this type's layout, and is all zeros,
        // which is an empty stack of atomics.
        unsafe { Box::from_raw(memory.cast()) }
    }
}

#[inline]
fn list_of(thread: usize) -> &'static AtomicPtr<Slot> {
    let hash = (thread as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58;
    &LISTS[hash as usize % LISTS.len()]
}

#[inline]
fn slots(list: &AtomicPtr<Slot>) -> impl Iterator<Item = &'static Slot> + use<> {
    // SAFETY: a link is null, or points to a slot that was whole when it was published and is
    // never freed.
    let follow = |link: &AtomicPtr<Slot>| unsafe { link.load(Acquire).as_ref() };
    iter::successors(follow(list), move |slot| follow(&slot.next))
}

/// A number that no other live thread has.
#[cfg(unix)]
#[inline]
fn thread_id() -> usize {
    // SAFETY: the call has no precondition, and POSIX makes it safe in a signal handler.
    unsafe { libc::pthread_self() as usize }
}

#[cfg(windows)]
fn thread_id() -> usize {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadId() -> u32;
    }
    GetCurrentThreadId() as usize
}

#[cfg(not(any(unix, windows)))]
fn thread_id() -> usize {
    std::thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| ptr::from_ref(place).addr())
}

/// The child's new threads get the ids of the parent's, and must not inherit their labels.
#[cfg(unix)]
fn free_other_slots_after_fork() {
    use core::sync::atomic::AtomicBool;

    static REGISTERED: AtomicBool = AtomicBool::new(false);

    extern "C" fn in_child() {
        let kept = [FREE, RETIRED, thread_id()];
        LISTS
            .iter()
            .flat_map(slots)
            .filter(|slot| !kept.contains(&slot.owner.load(Relaxed)))
            .for_each(Slot::free);
    }

    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handler only touches atomics, which a forked child may.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
