//! A clock for spans of well under a microsecond.

use std::arch::x86_64::{_mm_lfence, _rdtsc};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

struct Calibration {
    nanoseconds_per_tick: f64,
    /// What an empty span measures.
    overhead_ticks: f64,
}

static CALIBRATION: LazyLock<Calibration> = LazyLock::new(|| {
    let (start, first) = (Instant::now(), now());
    std::thread::sleep(Duration::from_millis(50));
    let nanoseconds_per_tick = start.elapsed().as_nanos() as f64 / (now() - first) as f64;
    let batch = || {
        let mut watch = Stopwatch::default();
        (0..1000).for_each(|_| watch.time(|| 1));
        watch.ticks
    };
    let least = (0..200).map(|_| batch()).min().unwrap();
    Calibration { nanoseconds_per_tick, overhead_ticks: least as f64 / 1000.0 }
});

#[inline(always)]
fn now() -> u64 {
    // SAFETY: every x86-64 processor has these instructions.
    unsafe {
        _mm_lfence();
        let ticks = _rdtsc();
        _mm_lfence();
        ticks
    }
}

/// Adds up spans of time, and the units of work (frames, mostly) done in them.
#[derive(Default)]
pub(crate) struct Stopwatch {
    ticks: u64,
    spans: u64,
    units: usize,
}

impl Stopwatch {
    /// `work` says how many units it did.
    #[inline(always)]
    pub(crate) fn time(&mut self, work: impl FnOnce() -> usize) {
        let start = now();
        let units = work();
        self.ticks += now() - start;
        self.spans += 1;
        self.units += units;
    }

    pub(crate) fn nanoseconds_per_unit(&self) -> f64 {
        let ticks = self.ticks as f64 - self.spans as f64 * CALIBRATION.overhead_ticks;
        ticks * CALIBRATION.nanoseconds_per_tick / self.units as f64
    }
}

/// Nanoseconds per unit, over `count` calls in one span.
#[inline(always)]
pub(crate) fn time_calls(count: usize, mut work: impl FnMut() -> usize) -> f64 {
    let mut watch = Stopwatch::default();
    watch.time(|| (0..count).map(|_| work()).sum());
    watch.nanoseconds_per_unit()
}
