//! The layer for those who want a profile.

use std::collections::HashSet;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use unwind_core::Cause;
use unwind_sampler::*;

use crate::support::*;

crate::cases![
    bad_options_and_a_second_start_are_errors,
    weights_follow_cpu_time,
    wall_time_covers_a_sleeping_thread,
    short_lived_threads_are_covered,
    selecting_is_apart_from_registering,
    there_is_no_small_limit_on_threads,
    every_loss_is_counted,
    the_handler_is_frugal_from_the_first_sample_on,
    stopping_under_fire_frees_everything,
    #[cfg(feature = "profile")]
    a_recording_becomes_a_profile,
    #[cfg(target_env = "musl")]
    soak,
];

fn bad_options_and_a_second_start_are_errors() {
    let error = |options| Sampler::start(options).unwrap_err().to_string();
    assert_eq!(
        error(Options::new().with_frequency(0)),
        "cannot sample at 0 Hz; choose from 1 to 10000"
    );
    assert!(error(Options::new().with_frequency(u32::MAX)).contains("Hz"));
    assert!(error(Options::new().with_buffer(0)).contains("buffer"));
    assert!(error(Options::new().with_max_frames(usize::MAX)).contains("frames"));
    for signal in [0, -1, libc::SIGKILL, libc::SIGSEGV, 1000] {
        assert!(error(Options::new().with_signal(signal)).contains("signal"));
    }
    let first = external();
    assert!(error(Options::new()).contains("already running"));
    raise(libc::SIGPROF);
    assert_eq!(first.stop().samples().len(), 1);

    let second = Sampler::start(Options::new().with_signal(libc::SIGUSR2)).unwrap();
    burn(60);
    assert!(!second.stop().samples().is_empty());
}

fn spawn_burning(name: &str, milliseconds: u64) -> thread::JoinHandle<ThreadId> {
    let work = move || {
        burn(milliseconds);
        ThreadId::current()
    };
    thread::Builder::new().name(name.into()).spawn(work).unwrap()
}

fn weights_follow_cpu_time() {
    let sampler = Sampler::start(Options::new()).unwrap();
    let threads = [spawn_burning("heavy", 1500), spawn_burning("light", 500)];
    let [heavy, light] = threads.map(|thread| thread.join().unwrap());
    let recording = sampler.stop();
    let [heavy_time, light_time] = [heavy, light].map(|id| weight_of(&recording, id).as_secs_f64());
    let (ratio, frequency) = (heavy_time / light_time, recording.achieved_frequency());
    println!("  {heavy_time:.3} s to {light_time:.3} s is {ratio:.3}, at {frequency:.0} Hz");
    assert!((2.7..=3.3).contains(&ratio) && (1.35..=1.65).contains(&heavy_time));
    assert!((20.0..=1001.0).contains(&frequency));
    // The first samples of an unoptimised or emulated build can take long enough to be backed off.
    let losses = recording.losses();
    assert_eq!(
        (losses.samples(), losses.threads()),
        (if is_slow() { losses.skipped() } else { 0 }, 0)
    );
    assert!(recording.samples().is_sorted_by_key(Sample::time));
    let samples: Vec<_> = recording.samples().iter().filter(|s| s.thread() == heavy).collect();
    samples.iter().for_each(|sample| assert_complete(sample.stack()));
    let middle = samples[samples.len() / 2];
    assert_eq!(middle.thread_name(), "heavy");
    assert!(has(&names(middle.stack()), "4burn"));
}

fn wall_time_covers_a_sleeping_thread() {
    let sampler = wall(100);
    let fell_asleep = SystemTime::now();
    thread::sleep(Duration::from_millis(400));
    let asleep = fell_asleep..SystemTime::now();
    let recording = sampler.stop();
    let share = weight_of(&recording, ThreadId::current()).div_duration_f64(recording.duration());
    assert!(share <= 1.05, "{share}");
    assert!(recording.samples().iter().all(|sample| sample.thread() == ThreadId::current()));
    for sample in recording.samples() {
        // On ARM, a first sample in one of the large functions that start and stop the sampler can
        // need more analysis than its budget.
        let is_over_budget = sample.stack().stop().cause() == Some(Cause::OverBudget);
        if asleep.contains(&(recording.start_time() + sample.time())) || !is_over_budget {
            assert_complete(sample.stack());
        }
    }
    // On a busy machine the sampler can be slow to start.
    retry_unless(share >= 0.6, &format!("the samples cover only {share:.2} of the time"));
}

fn short_lived_threads_are_covered() {
    let sampler = Sampler::start(Options::new()).unwrap();
    let threads: Vec<_> = (0..150).map(|_| spawn_burning("short", 4).join().unwrap()).collect();
    let recording = sampler.stop();
    let seen: Duration = threads.iter().map(|&thread| weight_of(&recording, thread)).sum();
    println!("  threads of 4 ms each, 600 ms in all, weigh {seen:.0?}");
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|n| n.parse().ok()).collect();
    // Older kernels show only what is left of a thread once it has been noticed.
    let least = if version >= vec![6, 4] { 200 } else { 1 };
    assert!(seen.as_millis() < 1200);
    // On a busy machine, the sampler's thread is often preempted while it has that timer stopped.
    retry_unless(seen.as_millis() >= least, "the threads weigh too little");
}

fn selecting_is_apart_from_registering() {
    unregister_thread();
    register_thread("first name");
    let main = register_thread("a name longer than fifteen bytes");
    let sampler = Sampler::start(Options::new().with_all_threads(false)).unwrap();
    burn(50);
    assert!(sampler.take().samples().is_empty());

    sampler.select(main).unwrap();
    sampler.select(main).unwrap();
    let other = spawn_burning("other", 50);
    burn(50);
    let other = other.join().unwrap();
    sampler.deselect(main);
    let recording = sampler.take();
    assert!(!recording.samples().is_empty());
    assert!(
        recording.samples().iter().all(|s| s.thread_name() == "a name longer than fifteen bytes")
    );

    burn(50);
    assert!(sampler.select(other).unwrap_err().to_string().contains("no thread"));
    assert!(sampler.stop().samples().is_empty());
}

fn there_is_no_small_limit_on_threads() {
    // An emulator has only a few timers.
    let count = if is_emulated() { 20 } else { 1500 };
    let options = Options::new().with_clock(Clock::Wall).with_frequency(2).with_buffer(4096);
    let sampler = Sampler::start(options).unwrap();
    let (done, (tell, told)) = (Barrier::new(count + 1), mpsc::channel());
    thread::scope(|scope| {
        for _ in 0..count {
            let park = || (tell.send(register_thread("parked")), done.wait());
            thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, park).unwrap();
        }
        let mut unseen: HashSet<_> = told.iter().take(count).collect();
        while !unseen.is_empty() {
            thread::sleep(Duration::from_millis(50));
            sampler.take().samples().iter().for_each(|sample| _ = unseen.remove(&sample.thread()));
        }
        done.wait();
    });
}

fn every_loss_is_counted() {
    let sampler =
        Sampler::start(Options::new().with_clock(Clock::External).with_buffer(1)).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..500).for_each(|_| raise(libc::SIGPROF)));
        }
    });
    let recording = sampler.stop();
    assert!(recording.losses().buffer_full() > 0);
    assert_eq!(recording.samples().len() as u64 + recording.losses().samples(), 2000);
}

fn the_handler_is_frugal_from_the_first_sample_on() {
    let empty = alternate_stack_use(|| in_handler(libc::SA_ONSTACK, &mut |_| ()));
    let sampler = external();
    label!("labelled");
    let sample = || assert_eq!(allocator_calls(|| descend(200, &mut || raise(libc::SIGPROF))), 0);
    let used = alternate_stack_use(|| (0..3).for_each(|_| sample())).saturating_sub(empty);
    println!("  the handler uses {used} bytes more than an empty one");
    assert!(used <= 4096);
    let recording = sampler.stop();
    assert_eq!(recording.samples().len(), 3);
    recording.samples().iter().for_each(|sample| assert_complete(sample.stack()));
}

fn stopping_under_fire_frees_everything() {
    let cycle = || {
        let options = Options::new().with_clock(Clock::Wall).with_frequency(2000).with_buffer(64);
        let sampler = Sampler::start(options).unwrap();
        thread::sleep(Duration::from_millis(2));
        drop(sampler);
    };
    cycle();
    thread::spawn(|| {
        loop {
            raise(libc::SIGPROF);
        }
    });
    let before = heap_bytes();
    (0..30).for_each(|_| cycle());
    // One sampler's buffer is 2.5 MB.
    assert!(heap_bytes() < before + 12_000_000);
}

#[cfg(feature = "profile")]
fn a_recording_becomes_a_profile() {
    let sampler = external();
    register_thread("worker");
    label!("task", text: "seven");
    descend(0, &mut || raise(libc::SIGPROF));
    let mut profile = sampler.take().to_profile("test");
    descend(0, &mut || raise(libc::SIGPROF));
    sampler.stop().add_to(&mut profile);
    let mut text = Vec::new();
    profile.write(unwind_profile::Format::Folded, &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.starts_with("worker;_start;"), "{text}");
    assert!(text.contains("becomes_a_profile;task seven;live::support::descend;"), "{text}");
    assert_eq!(profile.total_weight(), 2_000_000);
}

/// A static program loads no libraries.
#[cfg(target_env = "musl")]
fn soak() {
    assert!(crate::soak_workload::run(None));
}
