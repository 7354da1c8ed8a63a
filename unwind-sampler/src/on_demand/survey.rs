//! Surveys the process when a walk turns out to need it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use unwind_core::{Registers, Stop};

use crate::arch::Native;
use crate::error::Unavailable;
use crate::os::{clock, run_undisturbed, tracker};
use crate::walk::{Lease, NO_BUDGET, Outcome, Output, Start, init_on_large_stack, is_ready};
use crate::world;

/// Junk can look like new code in every walk. So a survey that finds nothing new is followed by a
/// pause that is this many times as long as it took.
const PAUSE_FACTOR: u64 = 50;
const MAX_PAUSE_NANOSECONDS: u64 = 1_000_000_000;
/// How often a walk is tried again, mostly after letting other threads give up their workspaces.
const MAX_RETRIES: usize = 64;

/// How long a thread that sets up is left alone with that.
const TURN_NANOSECONDS: u64 = 100_000_000;

/// When the present turn ends, by the monotonic clock.
static NEXT_TURN: AtomicU64 = AtomicU64::new(0);
/// When the pause of walks ends, by the monotonic clock.
static NEXT_SURVEY: AtomicU64 = AtomicU64::new(0);

/// Walks into `output`, and does it again if a survey then changes what is known.
#[inline(always)]
pub(super) fn walk(
    registers: &Registers<Native>,
    output: &mut impl Output,
) -> Result<Stop, Unavailable> {
    match attempt(registers, output) {
        Ok(Outcome { stop, has_met_new_code: false }) => Ok(stop),
        first => remedy(first, registers, output),
    }
}

#[inline(always)]
fn attempt(
    registers: &Registers<Native>,
    output: &mut impl Output,
) -> Result<Outcome, Unavailable> {
    let start = Start::claimed(registers, NO_BUDGET);
    Ok(start.walk(&mut Lease::claim(start.thread)?, output))
}

#[cold]
#[inline(never)]
fn remedy(
    mut last: Result<Outcome, Unavailable>,
    registers: &Registers<Native>,
    output: &mut impl Output,
) -> Result<Stop, Unavailable> {
    for _ in 0..MAX_RETRIES {
        match last {
            Err(Unavailable::Busy) => std::thread::yield_now(),
            Ok(Outcome { has_met_new_code: false, .. }) => break,
            _ if survey(&NEXT_SURVEY, tracker::has_missed_a_library) => {}
            _ => break,
        }
        last = attempt(registers, output);
    }
    last.map(|outcome| outcome.stop)
}

/// Sets up and surveys. During a pause, it does so only if that is known to help. Says whether
/// another walk is worth a try.
#[inline(never)]
pub(super) fn survey(pause_end: &AtomicU64, would_help: fn() -> bool) -> bool {
    let started = clock::now();
    if is_ready() && started < pause_end.load(Relaxed) && !would_help() {
        return false;
    }
    let libraries = || world::current().map(|world| Arc::clone(&world.libraries));
    let mut has_run = false;
    run_undisturbed(|| {
        let before = libraries();
        wait_for_turn_to_set_up();
        init_on_large_stack();
        has_run = true;
        if before.zip(libraries()).is_some_and(|(before, after)| Arc::ptr_eq(&before, &after)) {
            let now = clock::now();
            let pause = now.saturating_sub(started).saturating_mul(PAUSE_FACTOR);
            pause_end.store(now.saturating_add(pause.min(MAX_PAUSE_NANOSECONDS)), Relaxed);
        }
    });
    has_run && is_ready()
}

/// Every thread that sets up makes a whole pool, and many at once could run out of address space. A
/// lock will not do: its holder could be waiting for this thread, or be missing after a `fork`.
fn wait_for_turn_to_set_up() {
    while !is_ready() {
        let now = clock::now();
        let take = |end| (end <= now).then_some(now + TURN_NANOSECONDS);
        if NEXT_TURN.fetch_update(Relaxed, Relaxed, take).is_ok() {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}
