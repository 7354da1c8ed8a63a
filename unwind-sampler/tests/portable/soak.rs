//! A host that does all that is awkward for a sampler. `SOAK_SAMPLES` makes it run for longer.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;
use std::{panic, thread};

use unwind_sampler::*;

use super::support::*;

/// One lock for the whole heap. Whoever allocates while its holder is stopped waits for ever.
struct LockedHeap(AtomicBool);

#[global_allocator]
static HEAP: LockedHeap = LockedHeap(AtomicBool::new(false));

impl LockedHeap {
    fn with_lock<R>(&self, work: impl FnOnce() -> R) -> R {
        while self.0.swap(true, Acquire) {
            thread::yield_now();
        }
        let result = work();
        self.0.store(false, Release);
        result
    }
}

unsafe impl GlobalAlloc for LockedHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.with_lock(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        self.with_lock(|| unsafe { System.dealloc(memory, layout) });
    }
}

fn allocate() {
    label!("allocating");
    black_box((0..200).map(|size| vec![1u8; size * 7]).collect::<Vec<_>>());
    thread::sleep(Duration::from_micros(50));
}

fn throw() {
    assert!(panic::catch_unwind(|| panic::resume_unwind(Box::new(()))).is_err());
}

fn start_and_exit() {
    let short_life = |rounds| {
        move || {
            label!("short-lived");
            register_thread("short-lived");
            spin(rounds);
        }
    };
    for thread in [10, 100_000, 5_000_000].map(|rounds| thread::spawn(short_life(rounds))) {
        thread.join().unwrap();
    }
}

fn load_and_unload() {
    #[cfg(all(windows, target_arch = "x86_64"))]
    super::windows::Library::load(&super::windows::Library::path()).call(|| spin(100_000));
    black_box(Stack::capture().unwrap());
}

#[test]
#[cfg_attr(windows, ignore = "needs TEST_LIBRARY")]
fn nothing_crashes_or_hangs() {
    let _turn = take_turn();
    let wanted = std::env::var("SOAK_SAMPLES").map_or(2000, |count| count.parse().unwrap());
    let (mut taken, mut complete) = (0, 0);
    let mut sample = || {
        while taken < wanted {
            for (clock, count) in [(Clock::Cpu, 50), (Clock::Wall, 2000)] {
                let sampler = Sampler::start(Options::new().with_clock(clock)).unwrap();
                let samples = gather(&sampler, count, |_| true);
                taken += samples.len();
                complete += samples.iter().filter(|it| it.stack().stop().is_complete()).count();
            }
        }
    };
    beside(allocate, |_| {
        beside(throw, |_| beside(start_and_exit, |_| beside(load_and_unload, |_| sample())))
    });
    println!("{complete} of {taken} stacks are complete");
    assert!(complete * 100 >= taken * 95, "{complete} of {taken}");
}
