//! Threads that do everything that is hard on an unwinder, under a storm of signals.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_int, c_long, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, panic, ptr, thread};

use unwind_core::Cause;
use unwind_sampler::{Clock, Frame, Options, Recording, Sampler, Stack, ThreadId, label};

use crate::assembly::{map_memory, on_fiber};
use crate::fork_handlers;

const FIBER_BYTES: usize = 256 << 10;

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

/// Runs on two new fibers in turn. The second has a frame pointer into the first, which is freed.
fn switch_fibers(round: usize) {
    let free =
        |start| unsafe { libc::munmap(ptr::with_exposed_provenance_mut(start), FIBER_BYTES) };
    let [first, second] = [FIBER_BYTES; 2].map(map_memory);
    on_fiber(first + FIBER_BYTES, 0, &mut || allocate(round));
    free(first);
    on_fiber(second + FIBER_BYTES, first + FIBER_BYTES - 256, &mut || allocate(round));
    free(second);
}

fn fork_with_hostile_handlers(_: usize) {
    fork_handlers::start_worker();
    let mut status = 0;
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let walked =
                unwind_sampler::backtrace(&mut [Frame::default(); 64]).map(|(_, stop)| stop);
            libc::_exit((!walked.is_ok_and(|stop| stop.is_complete())).into());
        }
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
    thread::sleep(Duration::from_millis(10));
}

/// Signals the thread that makes it, again and again.
pub(crate) struct Storm(c_long);

static STORM_NANOSECONDS: AtomicU32 = AtomicU32::new(0);

impl Storm {
    /// The signals come six times as far apart as one on a fiber takes in this build, so that few are
    /// skipped.
    fn set_pace() {
        let (top, mut times) = (map_memory(FIBER_BYTES) + FIBER_BYTES, [Duration::ZERO; 15]);
        on_fiber(top, top + 4096, &mut || {
            for time in &mut times {
                let began = Instant::now();
                unsafe { libc::raise(libc::SIGPROF) };
                *time = began.elapsed();
            }
        });
        times.sort_unstable();
        STORM_NANOSECONDS.store((times[7] * 6).subsec_nanos().max(80_000), Relaxed);
    }

    fn on_this_thread() -> Self {
        Self::with_interval(STORM_NANOSECONDS.load(Relaxed) as c_long)
    }

    /// The interval is in nanoseconds.
    pub(crate) fn with_interval(interval: c_long) -> Self {
        let times: [c_long; 4] = [0, interval, 0, interval / 10];
        // SAFETY: every pointer is valid, with the kernel's layout, and the signal has a handler.
        unsafe {
            let (mut event, mut id): (libc::sigevent, c_int) = (mem::zeroed(), 0);
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = ThreadId::current().get() as c_int;
            let clock = libc::CLOCK_MONOTONIC as c_long;
            assert_eq!(libc::syscall(libc::SYS_timer_create, clock, &event, &mut id), 0);
            libc::syscall(libc::SYS_timer_settime, id as c_long, 0usize, &times, 0usize);
            Self(id as c_long)
        }
    }
}

impl Drop for Storm {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// Whether the C library lets walks find a library by themselves.
pub(crate) fn finds_new_libraries() -> bool {
    // SAFETY: the name is a C string.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr()) }.is_null()
}

fn start_and_exit(round: usize, has_storm: bool) {
    let child = move || {
        // The parent ends the storm, so that it covers the thread's exit.
        let storm = has_storm.then(Storm::on_this_thread);
        if round.is_multiple_of(2) {
            unwind_sampler::register_thread("threads");
        }
        allocate(round);
        storm
    };
    thread::spawn(child).join().unwrap();
}

/// Whether a thread's stacks can all be known.
fn is_judged(thread: &str) -> bool {
    match thread {
        // ARM's exception runtime unwinds the saved return address in place, which destroys it.
        "panics" => !cfg!(target_arch = "arm"),
        "libraries" => finds_new_libraries(),
        "fibers" => false,
        _ => true,
    }
}

fn is_cut_by_loading(stack: &Stack) -> bool {
    let is_unnamed = |frame: &Frame| stack.mapping_at(frame.lookup_address()).is_none();
    let cause = stack.stop().cause();
    cause == Some(Cause::ModuleChanged)
        || (cause != Some(Cause::OverBudget) && stack.frames().last().is_some_and(is_unnamed))
}

/// Just before libgcc jumps to a landing pad, it overwrites the registers that its own frame has saved.
/// A caller that counts from its frame pointer then has no frame pointer to go by.
fn is_cut_by_landing(stack: &Stack) -> bool {
    let is_in_libgcc = |frame: &Frame| {
        let mapping = stack.mapping_at(frame.lookup_address());
        mapping.is_some_and(|mapping| mapping.module().path().ends_with("libgcc_s.so.1"))
    };
    stack.stop().cause() == Some(Cause::UnknownRegister) && stack.frames().iter().any(is_in_libgcc)
}

#[derive(Default)]
struct Tally {
    lost: u64,
    skipped: u64,
    /// Stacks that end in a library because it came or went.
    cut_by_loading: u64,
    /// These are not among the incomplete ones below.
    cut_by_landing: u64,
    /// By thread: all samples, and those that are incomplete.
    threads: BTreeMap<String, (u64, u64)>,
    /// By their oldest frames.
    failures: BTreeMap<String, u64>,
}

impl Tally {
    fn add(&mut self, recording: &Recording) {
        self.skipped += recording.losses().skipped();
        self.lost += recording.losses().samples() - recording.losses().skipped();
        for sample in recording.samples() {
            let counts = self.threads.entry(sample.thread_name().into()).or_default();
            counts.0 += 1;
            if is_cut_by_landing(sample.stack()) {
                self.cut_by_landing += 1;
            } else if !sample.stack().stop().is_complete() {
                counts.1 += 1;
                if !is_judged(sample.thread_name()) {
                    continue;
                }
                self.cut_by_loading += u64::from(is_cut_by_loading(sample.stack()));
                let end: String = format!("{:?}", sample.stack()).split(", ").take(4).collect();
                *self.failures.entry(format!("{}: {end}", sample.thread_name())).or_default() += 1;
            }
        }
    }

    fn sum(&self, counts: fn(&str) -> bool) -> (u64, u64) {
        let threads = self.threads.iter().filter(|(name, _)| counts(name));
        threads.fold((0, 0), |sum, (_, counts)| (sum.0 + counts.0, sum.1 + counts.1))
    }

    fn print(&self, clock: Clock, elapsed: Duration) {
        let (total, (judged, incomplete)) = (self.sum(|_| true).0, self.sum(is_judged));
        println!(
            "  {clock:?}: {total} samples in {elapsed:.1?}, {} skipped, {} lost",
            self.skipped, self.lost
        );
        println!(
            "  {incomplete} of {judged} are incomplete, {} for a library's sake",
            self.cut_by_loading
        );
        println!("  {} more were cut while libgcc landed a panic", self.cut_by_landing);
        println!("  all and incomplete, by thread: {:?}", self.threads);
        let mut failures: Vec<_> = self.failures.iter().collect();
        failures.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        failures.iter().take(16).for_each(|(end, count)| println!("  {count:>6} {end}"));
    }
}

/// Soaks under a storm of signals, and then under the wall clock at 10 kHz. Each takes `SOAK_SAMPLES`
/// samples, or else as many as 2 seconds give. It passes if 99.9% of the stacks that can be
/// known are complete.
pub(crate) fn run(fixture: Option<&CStr>) -> bool {
    fork_handlers::install();
    let hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if thread::current().name() != Some("panics") {
            hook(info);
        }
    }));
    [Clock::External, Clock::Wall].map(|clock| run_under(clock, fixture)) == [true; 2]
}

fn run_under(clock: Clock, fixture: Option<&CStr>) -> bool {
    let asked = std::env::var("SOAK_SAMPLES").ok().map(|count| count.parse::<u64>().unwrap());
    let options = Options::new().with_clock(clock).with_frequency(10_000).with_buffer(4096);
    let (sampler, has_storm) = (Sampler::start(options).unwrap(), clock == Clock::External);
    if has_storm {
        Storm::set_pace();
        sampler.take();
    }
    let jobs: [(&str, &(dyn Fn(usize) + Sync)); 6] = [
        ("allocations", &allocate),
        ("panics", &|round| assert!(panic::catch_unwind(|| panic_at(round % 20)).is_err())),
        ("libraries", &|round| fixture.map_or_else(|| allocate(round), load_and_unload)),
        ("threads", &|round| start_and_exit(round, has_storm)),
        ("fibers", &switch_fibers),
        ("forks", &fork_with_hostile_handlers),
    ];
    let (began, is_over, mut tally) = (Instant::now(), &AtomicBool::new(false), Tally::default());
    thread::scope(|scope| {
        for (name, job) in jobs {
            let work = move || {
                let _storm = has_storm.then(Storm::on_this_thread);
                (0..).take_while(|_| !is_over.load(Relaxed)).for_each(job);
            };
            thread::Builder::new().name(name.into()).spawn_scoped(scope, work).unwrap();
        }
        while tally.sum(|_| true).0 < asked.unwrap_or(2000) || began.elapsed().as_secs() < 2 {
            thread::sleep(Duration::from_millis(50));
            tally.add(&sampler.take());
        }
        is_over.store(true, Relaxed);
    });
    tally.add(&sampler.stop());
    tally.print(clock, began.elapsed());

    let (total, incomplete) = tally.sum(is_judged);
    let allowed = total as f64 / 1000.0;
    // A short run has chance in it, and the first samples in code that takes long to analyse.
    let slack = if asked.is_some() { 0.0 } else { 10.0 + 4.0 * allowed.sqrt() };
    incomplete as f64 <= allowed + slack && tally.cut_by_loading == 0
}
