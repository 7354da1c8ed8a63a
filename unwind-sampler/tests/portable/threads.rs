//! Which threads are sampled, and what their samples weigh.

use std::thread;
use std::time::Duration;

use unwind_sampler::*;

use super::support::*;

fn wait() {
    thread::sleep(Duration::from_millis(300));
}

fn of(thread: ThreadId, samples: &[Sample]) -> impl Iterator<Item = &Sample> {
    samples.iter().filter(move |sample| sample.thread() == thread)
}

#[test]
fn the_cpu_clock_finds_a_new_thread_and_skips_one_that_waits() {
    let _turn = take_turn();
    beside(wait, |idle| {
        let sampler = Sampler::start(Options::new()).unwrap();
        let (busy, samples) =
            beside(|| spin(1000), |busy| (busy, gather(&sampler, 100, |it| it.thread() == busy)));
        assert!(of(idle, &samples).count() <= 1);
        assert_eq!(of(busy, &samples).last().unwrap().thread_name(), "worker");
    });
}

#[test]
fn the_wall_clock_weighs_a_waiting_thread_by_the_time_that_passes() {
    let _turn = take_turn();
    let samples = samples_of(Clock::Wall, 300, wait);
    assert!(samples.iter().all(|sample| sample.stack().stop().is_complete()), "{samples:#?}");
    let sampler = start(Clock::Wall);
    let recording = beside(wait, |idle| {
        sampler.select(idle).unwrap();
        wait();
        sampler.stop()
    });
    let [first, rest @ ..] = recording.samples() else { panic!("no samples") };
    let weight: Duration = rest.iter().map(Sample::weight).sum();
    let span = rest.last().unwrap().time() - first.time();
    assert!(weight.abs_diff(span) < span / 10, "{weight:?} in {span:?}");
}

#[test]
fn only_selected_threads_are_sampled_under_their_registered_names() {
    let _turn = take_turn();
    let sampler = start(Clock::Wall);
    beside(wait, |other| {
        let this = register_thread("a name of more than 15 bytes");
        sampler.select(this).unwrap();
        let samples = gather(&sampler, 20, |_| true);
        assert!(samples.iter().all(|it| (it.thread(), it.thread_name()) == (this, "a name of more than 15 bytes")));

        sampler.deselect(this);
        sampler.select(other).unwrap();
        gather(&sampler, 5, |sample| sample.thread() == other);
        assert_eq!(of(this, &gather(&sampler, 20, |_| true)).count(), 0);
    });
    let refusal = sampler.select(ThreadId::new(0x3fff_fff0)).unwrap_err();
    assert!(refusal.to_string().ends_with("there is no thread 1073741808"), "{refusal}");
}

#[test]
fn there_is_one_sampler_at_a_time() {
    let _turn = take_turn();
    let first = start(Clock::Cpu);
    assert!(matches!(Sampler::start(Options::new()), Err(Error::AlreadyRunning)));
    assert!(matches!(Sampler::start(Options::new()), Err(Error::AlreadyRunning)));
    drop(first);
    assert!(start(Clock::Cpu).stop().samples().is_empty());
}
