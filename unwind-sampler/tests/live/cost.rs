//! A sample's cost is bounded, and so is the share of a thread's time that samples take.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use unwind_core::{Answer, Arch, Cause, Step, Unwinder};
use unwind_sampler::*;

use crate::assembly::in_long_function;
use crate::codegen::{Function, Style};
use crate::frame_sizes::FrameSizes;
use crate::soak_workload::Storm;
use crate::support::*;

crate::cases![
    the_samplers_thread_finishes_a_long_analysis,
    init_finishes_what_ran_over_a_users_budget,
    a_backtrace_has_no_budget,
    costly_samples_leave_a_thread_most_of_its_wall_time,
    costly_samples_leave_a_thread_most_of_its_cpu_time,
    a_hosts_timer_cannot_starve_a_thread,
];

const OVER_BUDGET: Stop = Stop::Short(Cause::OverBudget);

fn the_samplers_thread_finishes_a_long_analysis() {
    let sampler = external();
    let take_sample = || in_long_function(&mut || raise(libc::SIGPROF));
    take_sample();
    assert_eq!(sampler.take().samples()[0].stack().stop(), OVER_BUDGET);
    let stack = settled_sample(&sampler, take_sample);
    assert_complete(&stack);
    assert_order(&names(&stack), &["4main", "in_long_function", "long_function"]);
}

fn init_finishes_what_ran_over_a_users_budget() {
    const WALKER: Walker = Walker::new().with_analysis_budget(Walker::SAMPLER_BUDGET);
    init();
    let mut capture = Capture::new().with_analysis_budget(Walker::SAMPLER_BUDGET);
    let mut stops = || {
        let mut stops = [Stop::RootAfterGap; 2];
        in_long_function(&mut || {
            stops =
                [WALKER.backtrace(&mut [Frame::default(); 64]).unwrap().1, capture.here().unwrap()];
        });
        stops
    };
    // A few more walks would finish the function by themselves.
    assert_eq!(stops(), [OVER_BUDGET; 2]);
    init();
    assert_eq!(stops(), [Stop::Complete; 2]);
}

fn a_backtrace_has_no_budget() {
    in_long_function(&mut || assert_complete(&Stack::capture().unwrap()));
}

/// Samples a thread whose every sample takes 5 ms, which is 50 intervals and more than a tick.
fn sample_at_high_cost(clock: Clock) {
    const COST: Duration = Duration::from_millis(5);
    const WORK: Duration = Duration::from_millis(600);
    static NANOSECONDS_IN_HANDLER: AtomicU64 = AtomicU64::new(0);
    struct Slow(FrameSizes);
    impl Unwinder<Native> for Slow {
        type Scratch = ();

        fn step(&self, step: &mut Step<'_, Native>, scratch: &mut ()) -> Answer {
            // Reading the sample keeps the answer out of the cache.
            black_box(step.register(Native::SP)).ok();
            let began = cpu_time();
            burn(COST.as_millis() as u64);
            NANOSECONDS_IN_HANDLER.fetch_add((cpu_time() - began).as_nanos() as u64, Relaxed);
            self.0.step(step, scratch)
        }
    }
    extern "C" fn work(_: usize) -> usize {
        burn(WORK.as_millis() as u64);
        black_box(0)
    }

    let function = Function::compile(Style::Bare);
    register_jit(unsafe {
        JitRange::new(function.range(), "slow").with_unwinder(Slow(FrameSizes(function)))
    });
    let options = Options::new().with_clock(clock).with_frequency(10_000).with_all_threads(false);
    let sampler = Sampler::start(options).unwrap();
    sampler.select(ThreadId::current()).unwrap();
    let storm = (clock == Clock::External).then(|| Storm::with_interval(1_000_000));
    let began = cpu_time();
    function.call(1, work);
    drop(storm);
    let (on_cpu, recording) = (cpu_time() - began, sampler.stop());

    let elapsed = if clock == Clock::Cpu { on_cpu } else { recording.duration() };
    let share =
        Duration::from_nanos(NANOSECONDS_IN_HANDLER.load(Relaxed)).div_duration_f64(elapsed);
    let weight = weight_of(&recording, ThreadId::current()).div_duration_f64(elapsed);
    println!(
        "  samples take {share:.2} of the time and weigh {weight:.2} of it; {:?}",
        recording.losses()
    );
    assert!(share <= 0.25 && weight <= 1.02 && recording.losses().skipped() > 0);
    assert!(recording.losses().samples() >= recording.losses().skipped());
    // The time after the last sample has no weight, and on a busy machine that can be long.
    // The host's signals weigh one interval each, however far apart they are.
    retry_unless(weight >= 0.85 || clock == Clock::External, "the samples weigh too little");
}

fn costly_samples_leave_a_thread_most_of_its_wall_time() {
    sample_at_high_cost(Clock::Wall);
}

fn costly_samples_leave_a_thread_most_of_its_cpu_time() {
    sample_at_high_cost(Clock::Cpu);
}

fn a_hosts_timer_cannot_starve_a_thread() {
    sample_at_high_cost(Clock::External);
}
