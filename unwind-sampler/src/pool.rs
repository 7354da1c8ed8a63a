//! Workspaces that were made beforehand, each lent to one walk at a time.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock};

use unwind_core::ResumePoint;

use crate::Unavailable;
use crate::memory::checked::PAGE;
use crate::publish::CURRENT;
use crate::sys::Identity;
use crate::walk::Workspace;
use crate::world::World;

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
    /// The world that the tenant reads; null while there is no tenant.
    world: AtomicPtr<World>,
    tools: UnsafeCell<Box<Tools>>,
}

// SAFETY: only the `Lease` that set `world` touches `tools`, and they are `Send`.
unsafe impl Sync for Slot where Tools: Send {}

pub(crate) struct Tools {
    pub(crate) workspace: Workspace,
    pub(crate) page: [u8; PAGE],
    pub(crate) resume_points: [ResumePoint; 256],
}

/// Makes the pool unless it is there, and gives its size.
pub(crate) fn set_up() -> usize {
    let pool = POOL.get_or_init(|| {
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let warm = cpus.next_power_of_two().clamp(4, MAX_WARM_SLOTS);
        let slot = |index| {
            let workspace = match index < warm {
                true => Workspace::new(),
                false => Workspace::with_capacity(SPARE_RULES),
            };
            let tools = Box::new(Tools {
                workspace,
                page: [0; PAGE],
                resume_points: [ResumePoint::default(); 256],
            });
            Slot { world: AtomicPtr::default(), tools: tools.into() }
        };
        Pool { slots: (0..warm + SPARE_SLOTS + cpus).map(slot).collect(), warm }
    });
    pool.slots.len()
}

pub(crate) fn is_leased(world: *const World) -> bool {
    let slots = POOL.get().map_or(&[][..], |pool| &pool.slots);
    slots.iter().any(|slot| ptr::eq(slot.world.load(SeqCst), world))
}

/// One slot's tools, and a world that stays alive meanwhile.
pub(crate) struct Lease {
    slot: &'static Slot,
    index: usize,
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
            Some((index, slot))
        };
        let (index, slot) = (0..pool.slots.len()).find_map(take).ok_or(Unavailable::Busy)?;
        // The hazard protects a world only if that was still the newest after it was announced.
        loop {
            let newest = CURRENT.load(SeqCst);
            if newest == world {
                // SAFETY: `CURRENT` never becomes null again.
                return Ok(Self { slot, index, world: unsafe { NonNull::new_unchecked(newest) } });
            }
            world = newest;
            slot.world.store(world, SeqCst);
        }
    }

    /// Below the size of the pool, and no other lease has it.
    pub(crate) fn index(&self) -> usize {
        self.index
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
