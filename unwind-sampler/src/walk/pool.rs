//! Workspaces that were made beforehand, each lent to one walk at a time.
//!
//! A walk takes a slot by writing the address of the newest world into it. That one write also keeps
//! the world from being freed, as a hazard pointer does.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use stack_bounds::StackBounds;
use unwind_core::{Frame, ResumePoint, Workspace};

use super::chain::ChainScratch;
use super::code_copies::CodeCopies;
use super::late_libraries::LateLibraries;
use crate::arch::{self, Native};
use crate::error::Unavailable;
use crate::os::memory::PAGE;
use crate::os::thread::Identity;
use crate::os::{AllSignalsBlocked, Pages, SpareStack};
use crate::sync::Published;
use crate::world::{WORLD, World};

/// Few walks run at once, but many may be preempted or nested. Those get a small cache.
const SPARE_SLOTS: usize = 48;
const SPARE_RULES: usize = 512;
const MAX_WARM_SLOTS: usize = 128;

/// Null, or a leaked box. The child of a `fork` could inherit a `OnceLock` half done, and wait for ever.
static POOL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());

struct Pool {
    slots: Box<[Slot]>,
    /// How many of the first slots have a full-sized cache. A power of two.
    warm: usize,
}

#[repr(align(128))]
struct Slot {
    /// The world that the tenant reads; null while there is no tenant. In the child of a `fork`, a
    /// slot that another thread held stays taken, since its tools may be half-written.
    world: AtomicPtr<World>,
    /// Other published values that the tenant reads, or null.
    pins: [AtomicPtr<()>; 2],
    tools: UnsafeCell<Box<Tools>>,
    /// `None` if memory ran out; walks then stay on the stack that they were called on.
    stack: Option<SpareStack>,
}

pub(super) struct Tools {
    pub(super) workspace: Workspace<Native, ChainScratch>,
    pub(super) late: LateLibraries,
    pub(super) code: CodeCopies,
    #[cfg(any(target_os = "linux", target_os = "android"))]
    names: super::recent_names::RecentNames,
    pub(super) page: [u8; PAGE],
    pub(super) frames: [Frame; 128],
    pub(super) resume_points: [ResumePoint; 256],
}

impl Slot {
    #[inline(never)]
    fn new(is_warm: bool) -> Self {
        let tools = Tools {
            workspace: if is_warm {
                Workspace::new()
            } else {
                Workspace::with_capacity(SPARE_RULES)
            },
            late: LateLibraries::new(),
            code: CodeCopies::new(),
            #[cfg(any(target_os = "linux", target_os = "android"))]
            names: Default::default(),
            page: [0; PAGE],
            frames: [Frame::default(); 128],
            resume_points: [ResumePoint::default(); 256],
        };
        Self {
            world: AtomicPtr::default(),
            pins: Default::default(),
            tools: Box::new(tools).into(),
            stack: SpareStack::new(),
        }
    }
}

#[inline]
fn pool() -> Option<&'static Pool> {
    /// Slots pass from thread to thread, though the compiler does not see it.
    const _: fn(Tools) -> Box<dyn Send> = |tools| Box::new(tools);
    // SAFETY: the pointer is null or a leaked box. Only the lease on a slot touches its tools.
    unsafe { POOL.load(Acquire).as_ref() }
}

pub(crate) fn is_ready() -> bool {
    pool().is_some()
}

/// How many slots get a full-sized cache, and how many there are in all.
fn slot_counts() -> (usize, usize) {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let warm = cpus.next_power_of_two().clamp(4, MAX_WARM_SLOTS);
    (warm, warm + SPARE_SLOTS + cpus)
}

/// Whether the process's limits leave the address space for a pool. An allocation that fails aborts.
pub(super) fn would_fit() -> bool {
    const BYTES_BESIDE_A_STACK: usize = 1 << 20;
    let (_, count) = slot_counts();
    !Pages::new(count * (SpareStack::BYTES + BYTES_BESIDE_A_STACK)).bytes().is_empty()
}

/// Makes the pool unless it is there. `has_room` says whether the caller's stack will do for that.
pub(super) fn set_up(has_room: fn() -> bool) {
    if is_ready() {
        return;
    }
    let (warm, count) = slot_counts();
    let mut slots = Vec::with_capacity(count);
    let mut make_slots = || slots.extend((0..count).map(|index| Slot::new(index < warm)));
    // Workspaces pass through the stack on their way to the heap. The caller's is left only if it is
    // too small, since a garbage collector that stops the thread expects to find it there.
    if has_room() || !SpareStack::run_once(&mut make_slots) {
        make_slots();
    }
    let new = Box::into_raw(Box::new(Pool { slots: slots.into(), warm }));
    if POOL.compare_exchange(ptr::null_mut(), new, SeqCst, SeqCst).is_err() {
        // SAFETY: another thread was quicker, so nobody else has seen this box.
        drop(unsafe { Box::from_raw(new) });
    }
}

pub(super) fn has_room_to_make_slots() -> bool {
    const NEEDED: usize = if cfg!(debug_assertions) { 1 << 20 } else { 512 << 10 };
    let sp = arch::stack_pointer();
    StackBounds::current().is_ok_and(|stack| stack.contains(sp) && sp - stack.bottom() >= NEEDED)
}

/// Whether a walk is under way in this world.
pub(crate) fn is_leased(world: *const World) -> bool {
    let slots = pool().map_or(&[][..], |pool| &pool.slots);
    slots.iter().any(|slot| ptr::eq(slot.world.load(SeqCst), world))
}

/// Whether a walk has [pinned](Lease::with_pinned) this value.
pub(crate) fn is_pinned<T>(value: *const T) -> bool {
    let slots = pool().map_or(&[][..], |pool| &pool.slots);
    slots.iter().flat_map(|slot| &slot.pins).any(|pin| ptr::eq(pin.load(SeqCst), value.cast()))
}

/// One slot's tools, and a world that stays alive meanwhile.
pub(crate) struct Lease {
    slot: &'static Slot,
    /// The slot's stack, unless it is in use.
    stack: Option<&'static SpareStack>,
    world: NonNull<World>,
}

impl Lease {
    #[inline]
    pub(crate) fn claim(thread: Identity) -> Result<Self, Unavailable> {
        let pool = pool().ok_or(Unavailable::NotInitialized)?;
        let mut world = WORLD.address(Relaxed);
        if world.is_null() {
            return Err(Unavailable::NotInitialized);
        }
        // A thread keeps to one slot, whose cache then knows its stacks.
        let first = thread.tid as usize & (pool.warm - 1);
        let take = |turn| {
            let index = if turn < pool.warm { turn ^ first } else { turn };
            let slot: &Slot = pool.slots.get(index)?;
            slot.world.compare_exchange(ptr::null_mut(), world, SeqCst, Relaxed).ok()?;
            Some(slot)
        };
        let slot = (0..pool.slots.len()).find_map(take).ok_or(Unavailable::Busy)?;
        // The hazard protects a world only if that was still the newest after it was announced.
        loop {
            let newest = WORLD.address(SeqCst);
            if newest == world {
                let world = NonNull::new(newest).ok_or(Unavailable::NotInitialized)?;
                return Ok(Self { slot, stack: slot.stack.as_ref(), world });
            }
            world = newest;
            slot.world.store(world, SeqCst);
        }
    }

    /// Runs `work` with the newest of a published value. That takes one atomic write, where taking and
    /// dropping a count takes four. A third call within two others gets no value.
    ///
    /// # Safety
    ///
    /// Every sweep of `published` must ask [`is_pinned`].
    #[inline(always)]
    pub(crate) unsafe fn with_pinned<T: Send + Sync>(
        &mut self,
        published: &Published<T>,
        work: impl FnOnce(&mut Self, Option<&T>),
    ) {
        let Some(pin) = self.slot.pins.iter().find(|pin| pin.load(Relaxed).is_null()) else {
            return work(self, None);
        };
        let mut value = ptr::null_mut();
        // As for the world, the value must still be the newest after it has been announced.
        while published.address(SeqCst) != value {
            value = published.address(Relaxed);
            pin.store(value.cast(), SeqCst);
        }
        // SAFETY: no sweep frees the value while it is pinned.
        work(self, unsafe { value.as_ref() });
        pin.store(ptr::null_mut(), Release);
    }

    /// Blocks every signal and runs `work` on the slot's own stack, unless the caller is there already.
    pub(super) fn with_room(&mut self, mut work: impl FnMut(&mut Self)) {
        if self.stack.is_none() {
            return work(self);
        }
        let _blocked = AllSignalsBlocked::new();
        // SAFETY: every signal is blocked.
        unsafe { self.on_spare_stack(work) };
    }

    /// Runs `work` on the slot's own stack. A panic in it aborts.
    ///
    /// # Safety
    ///
    /// Every signal must be blocked. The kernel takes an alternate stack for empty once SP has left
    /// it, and would put the next signal's frame over the ones that are there.
    #[inline(always)]
    pub(crate) unsafe fn on_spare_stack(&mut self, mut work: impl FnMut(&mut Self)) {
        let Some(stack) = self.stack.take() else { return work(self) };
        // SAFETY: this lease is the slot's one tenant, and has taken the stack so as not to nest.
        unsafe { stack.run(&mut || work(self)) };
        self.stack = Some(stack);
    }

    /// The slot's stack, unless the caller is on it.
    #[inline]
    pub(super) fn unused_stack(&self) -> Option<&'static SpareStack> {
        self.stack
    }

    #[inline]
    pub(crate) fn world(&self) -> &World {
        // SAFETY: the slot's hazard keeps the world alive until this lease is dropped.
        unsafe { self.world.as_ref() }
    }

    #[inline]
    pub(super) fn parts(&mut self) -> (&World, &mut Tools) {
        // SAFETY: this lease is the slot's one tenant, and is borrowed exclusively.
        (self.world(), unsafe { &mut *self.slot.tools.get() })
    }

    #[cfg(any(target_os = "linux", target_os = "android"))]
    #[inline]
    pub(crate) fn recent_names(&mut self) -> &mut super::recent_names::RecentNames {
        &mut self.parts().1.names
    }

    /// The world, for longer than the lease. Dropping it never frees it, since a world that has been
    /// replaced is kept until nobody else holds it.
    pub(super) fn keep_world(&self) -> Arc<World> {
        // SAFETY: the pointer is into an `Arc`, of which the hazard keeps a count alive.
        unsafe {
            Arc::increment_strong_count(self.world.as_ptr());
            Arc::from_raw(self.world.as_ptr())
        }
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        self.slot.world.store(ptr::null_mut(), Release);
    }
}
