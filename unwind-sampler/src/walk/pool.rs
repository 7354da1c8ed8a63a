//! Workspaces that were made beforehand, each lent to one walk at a time.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock};

use unwind_core::ResumePoint;

use crate::memory::checked::PAGE;
use crate::publish::CURRENT;
use crate::spare_stack::SpareStack;
use crate::sys::Identity;
use crate::walk::Workspace;
use crate::world::World;
use crate::{Unavailable, arch};

/// Few walks run at once, but many may be preempted or nested. Those get a small cache.
const SPARE_SLOTS: usize = 48;
const SPARE_RULES: usize = 512;
const MAX_WARM_SLOTS: usize = 128;

/// A handler only calls `get`, which never waits.
static POOL: OnceLock<Pool> = OnceLock::new();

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
    tools: UnsafeCell<Box<Tools>>,
    /// `None` if memory ran out; walks then stay on the stack that they were called on.
    stack: Option<SpareStack>,
}

// SAFETY: only the `Lease` that set `world` touches `tools`, and they are `Send`.
unsafe impl Sync for Slot where Tools: Send {}

pub(crate) struct Tools {
    pub(crate) workspace: Workspace,
    pub(crate) page: [u8; PAGE],
    pub(crate) resume_points: [ResumePoint; 256],
}

impl Slot {
    #[inline(never)]
    fn new(is_warm: bool, stack: Option<SpareStack>) -> Self {
        let workspace =
            if is_warm { Workspace::new() } else { Workspace::with_capacity(SPARE_RULES) };
        let tools =
            Tools { workspace, page: [0; PAGE], resume_points: [ResumePoint::default(); 256] };
        Self { world: AtomicPtr::default(), tools: Box::new(tools).into(), stack }
    }
}

/// Makes the pool unless it is there.
pub(crate) fn set_up() {
    POOL.get_or_init(|| {
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let warm = cpus.next_power_of_two().clamp(4, MAX_WARM_SLOTS);
        let stacks: Vec<_> =
            (0..warm + SPARE_SLOTS + cpus).map(|_| SpareStack::new().ok()).collect();
        let mut slots = Vec::with_capacity(stacks.len());
        let mut make_slots = || {
            slots.extend(
                stacks.iter().enumerate().map(|(index, &stack)| Slot::new(index < warm, stack)),
            );
        };
        // Workspaces pass through the stack on their way to the heap, and the caller's may be small.
        match stacks[0] {
            // SAFETY: nobody can lease the stack before the pool is there.
            Some(stack) => unsafe { arch::on_stack(stack.top(), &mut make_slots) },
            None => make_slots(),
        }
        Pool { slots: slots.into(), warm }
    });
}

pub(crate) fn is_leased(world: *const World) -> bool {
    let slots = POOL.get().map_or(&[][..], |pool| &pool.slots);
    slots.iter().any(|slot| ptr::eq(slot.world.load(SeqCst), world))
}

/// One slot's tools, and a world that stays alive meanwhile.
pub(crate) struct Lease {
    slot: &'static Slot,
    /// The slot's stack, unless it is in use.
    stack: Option<SpareStack>,
    world: NonNull<World>,
}

impl Lease {
    #[inline]
    pub(crate) fn claim(thread: Identity) -> Result<Self, Unavailable> {
        let pool = POOL.get().ok_or(Unavailable::NotInitialized)?;
        let mut world = CURRENT.load(Relaxed);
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
            let newest = CURRENT.load(SeqCst);
            if newest == world {
                let world = NonNull::new(newest).ok_or(Unavailable::NotInitialized)?;
                return Ok(Self { slot, stack: slot.stack, world });
            }
            world = newest;
            slot.world.store(world, SeqCst);
        }
    }

    pub(crate) fn has_spare_stack(&self) -> bool {
        self.stack.is_some()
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
        unsafe { arch::on_stack(stack.top(), &mut || work(self)) };
        self.stack = Some(stack);
    }

    #[inline]
    pub(crate) fn world(&self) -> &World {
        // SAFETY: the slot's hazard keeps the world alive until this lease is dropped.
        unsafe { self.world.as_ref() }
    }

    #[inline]
    pub(crate) fn parts(&mut self) -> (&World, &mut Tools) {
        // SAFETY: this lease is the slot's one tenant, and is borrowed exclusively.
        (self.world(), unsafe { &mut *self.slot.tools.get() })
    }

    /// The world, for longer than the lease. Dropping it never frees it: see [`crate::publish`].
    pub(crate) fn keep_world(&self) -> Arc<World> {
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
