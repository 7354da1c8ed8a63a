//! Threads that do everything that is hard on an unwinder, under a storm of signals.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_int, c_long, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, panic, thread};

use unwind_sampler::{Clock, Options, Sampler, ThreadId, label};

fn allocate(round: usize) {
    label!("allocate", text: &round.to_string());
    let sizes = (0..40).map(|item| (round + item) * 7919 % if item == 0 { 300_000 } else { 2000 });
    let blocks: HashMap<_, _> = sizes.map(|size| (format!("{size}"), vec![1u8; size])).collect();
    black_box((blocks, Instant::now(), (round as f64).powf(0.3).sin()));
}

#[inline(never)]
fn panic_at(depth: usize) {
    let _dropped_while_unwinding = black_box(String::from("frame"));
    assert!(depth > 0, "on purpose");
    black_box(panic_at as fn(usize))(depth - 1);
}

fn load_and_unload(path: &CStr) {
    // SAFETY: the fixture's `spin` has this signature, and is not used after the `dlclose`.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        assert!(!library.is_null());
        let spin = libc::dlsym(library, c"spin".as_ptr());
        mem::transmute::<*mut c_void, extern "C" fn(c_int)>(spin)(2000);
        libc::dlclose(library);
    }
}

/// Takes `SOAK_SAMPLES` samples, or as many as 6 seconds give of 20,000.
pub(crate) fn run(fixture: Option<&CStr>) -> bool {
    let asked = std::env::var("SOAK_SAMPLES").ok().map(|count| count.parse::<u64>().unwrap());
    let (wanted, began) = (asked.unwrap_or(20_000), Instant::now());
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let sampler = Sampler::start(Options::new().with_clock(Clock::External)).unwrap();
    let (is_over, targets) = (AtomicBool::new(false), [const { AtomicU32::new(0) }; 5]);
    let short_lived = |round| {
        let child = || {
            targets[4].store(ThreadId::current().get(), Relaxed);
            if round % 2 == 0 {
                unwind_sampler::register_thread("short-lived");
            }
            allocate(round);
        };
        thread::scope(|scope| scope.spawn(child).join().unwrap());
    };
    let jobs: [&(dyn Fn(usize) + Sync); 4] = [
        &allocate,
        &|round| assert!(panic::catch_unwind(|| panic_at(round % 20)).is_err()),
        &|round| fixture.map_or_else(|| allocate(round), load_and_unload),
        &short_lived,
    ];

    let (mut total, mut lost) = (0u64, 0);
    let mut failures = BTreeMap::<String, u64>::new();
    thread::scope(|scope| {
        let is_over = &is_over;
        for (job, target) in jobs.into_iter().zip(&targets) {
            scope.spawn(move || {
                target.store(ThreadId::current().get(), Relaxed);
                (0..).take_while(|_| !is_over.load(Relaxed)).for_each(job);
            });
        }
        let is_late = |total| asked.is_none() && total > 3000 && began.elapsed().as_secs() >= 6;
        while total < wanted && !is_late(total) {
            for _ in 0..200 {
                for target in &targets {
                    let (process, thread) = (std::process::id() as c_long, target.load(Relaxed));
                    // SAFETY: the signal has a handler, and a thread that is gone is only an error.
                    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGPROF) };
                }
                thread::sleep(Duration::from_micros(40));
            }
            let recording = sampler.take();
            total += recording.samples().len() as u64;
            lost += recording.losses().samples();
            for stack in recording.samples().iter().map(|sample| sample.stack()) {
                if !stack.stop().is_complete() {
                    let end = format!("{stack:?}").split(", ").take(4).collect();
                    *failures.entry(end).or_default() += 1;
                }
            }
        }
        is_over.store(true, Relaxed);
    });
    panic::set_hook(hook);

    let incomplete: u64 = failures.values().sum();
    let share = 100.0 - 100.0 * incomplete as f64 / total as f64;
    println!("  {total} samples in {:.1?}: {share:.4}% complete, {lost} lost", began.elapsed());
    let mut failures: Vec<_> = failures.into_iter().collect();
    failures.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    failures.iter().take(12).for_each(|(end, count)| println!("  {count:>6} {end}"));
    incomplete * 1000 <= total
}
