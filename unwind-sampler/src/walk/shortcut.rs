//! Bare addresses without a whole walk, for a stack that has been seen before.

use unwind_core::Registers;

use super::chain::LiveChain;
use super::library_check::LibraryCheck;
use super::{Lease, LiveStack, NO_BUDGET, Start};
use crate::arch::{self, Native};

/// Puts the return address of each caller in `buffer`, and counts them. `None` if that takes anything
/// but cached rules from tables, and the thread's own stack.
///
/// # Safety
///
/// `here` must be the registers of a function that has not returned, on this thread and stack.
#[inline(always)]
pub(crate) unsafe fn cached_callers(
    here: &Registers<Native>,
    buffer: &mut [usize],
) -> Option<usize> {
    // A thread with labels may have resume points.
    let start = Some(Start::trusted(here, NO_BUDGET)).filter(|start| start.labels.is_none())?;
    let mut lease = Lease::claim(start.thread).ok()?;
    let readable = start.readable_stack(lease.world(), start.notes);
    let (world, tools) = lease.parts();
    let memory = LiveStack::over(readable, start.thread, &mut []);
    let chain = LiveChain::new(world, &tools.late, &tools.code, NO_BUDGET);
    let signature = arch::signature_bits();
    let count = tools.workspace.cached_callers(&chain, &chain, &memory, here, signature, buffer)?;
    let callers = buffer.get(..count)?;
    // SAFETY: they were found by tables alone, from real registers.
    let are_sound = || unsafe { LibraryCheck::new(world, &tools.late).are_sound_callers(callers) };
    (!tools.late.has_met_unloadable() || are_sound()).then_some(count)
}
