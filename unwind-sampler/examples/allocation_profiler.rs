//! An allocation profiler: it takes a stack, with its labels, inside `GlobalAlloc`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::collections::HashMap;
use std::hint::black_box;

use unwind_sampler::unwind_profile::{Profile, Sample, Unit};
use unwind_sampler::{Capture, Stack, ThreadId, label};

struct Tally {
    capture: Capture,
    bytes: HashMap<Stack, u64>,
}

thread_local! {
    /// Borrowed while a stack is counted, so that what the counting allocates is not.
    static TALLY: RefCell<Option<Tally>> = const { RefCell::new(None) };
}

struct Profiling;

// SAFETY: `System` does all the allocating.
unsafe impl GlobalAlloc for Profiling {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _ = TALLY.try_with(|tally| {
            let Ok(mut tally) = tally.try_borrow_mut() else { return };
            let Some(Tally { capture, bytes }) = &mut *tally else { return };
            if capture.here().is_ok() {
                *bytes.entry(capture.to_stack()).or_default() += layout.size() as u64;
            }
        });
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Profiling = Profiling;

#[inline(never)]
fn read_lines(count: usize) -> Vec<String> {
    (0..count).map(|line| format!("line {line}")).collect()
}

#[inline(never)]
fn make_thumbnail(side: usize) -> Vec<u32> {
    vec![1; side * side]
}

fn main() {
    unwind_sampler::init();
    TALLY.set(Some(Tally { capture: Capture::new(), bytes: HashMap::new() }));
    for (file, size) in [("small.txt", 100), ("large.txt", 1000)] {
        label!("open", text: file);
        black_box((read_lines(size * 20), make_thumbnail(size)));
    }
    let tally = TALLY.take().expect("it was set above");

    let mut profile = Profile::new("allocations").with_unit(Unit::Bytes);
    let sample = Sample::new(std::process::id(), ThreadId::current().get(), "main");
    for (stack, &bytes) in &tally.bytes {
        profile.add_sample(sample.with_weight(bytes), stack.profile_frames());
    }
    for stack in profile.hottest_stacks().iter().take(4) {
        let is_ours =
            |name: &&str| name.starts_with("allocation_profiler") || name.starts_with("open");
        let names: Vec<_> = stack.names().iter().copied().filter(is_ours).collect();
        println!("{:>9} bytes  {}", stack.weight(), names.join(" > "));
    }
}
