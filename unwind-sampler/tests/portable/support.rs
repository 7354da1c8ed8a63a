//! What the tests share.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use unwind_sampler::unwind_profile::Symbolizer;
use unwind_sampler::{Clock, Options, Sample, Sampler, Stack, ThreadId};

pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// A process has one sampler at a time.
pub(super) fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It samples no thread until one is selected.
pub(super) fn start(clock: Clock) -> Sampler {
    Sampler::start(Options::new().with_clock(clock).with_all_threads(false)).unwrap()
}

/// Calls `then` while another thread, whose name is `worker`, does `work` over and over.
pub(super) fn beside<R>(work: impl Fn() + Sync, then: impl FnOnce(ThreadId) -> R) -> R {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let (is_done, (sender, receiver)) = (AtomicBool::new(false), mpsc::channel());
    thread::scope(|scope| {
        let _done = SetOnDrop(&is_done);
        let run = || {
            sender.send(ThreadId::current()).unwrap();
            while !is_done.load(Relaxed) {
                work();
            }
        };
        thread::Builder::new().name("worker".into()).spawn_scoped(scope, run).unwrap();
        then(receiver.recv().unwrap())
    })
}

/// Takes samples until at least `count` are wanted ones, and gives all.
pub(super) fn gather(
    sampler: &Sampler,
    count: usize,
    is_wanted: impl Fn(&Sample) -> bool,
) -> Vec<Sample> {
    let (began, mut samples, mut wanted) = (Instant::now(), Vec::new(), 0);
    while wanted < count {
        assert!(began.elapsed() < PATIENCE, "{wanted} of {} samples are wanted", samples.len());
        thread::sleep(Duration::from_millis(20));
        let new = sampler.take();
        wanted += new.samples().iter().filter(|sample| is_wanted(sample)).count();
        samples.extend_from_slice(new.samples());
    }
    samples
}

/// At least `count` samples of a thread that does `work`.
pub(super) fn samples_of(clock: Clock, count: usize, work: impl Fn() + Sync) -> Vec<Sample> {
    let sampler = start(clock);
    beside(work, |worker| {
        sampler.select(worker).unwrap();
        gather(&sampler, count, |_| true)
    })
}

/// Root first.
pub(super) fn names(stack: &Stack) -> Vec<String> {
    thread_local!(static SYMBOLIZER: RefCell<Symbolizer> = RefCell::new(Symbolizer::new()));
    SYMBOLIZER.with_borrow_mut(|symbolizer| stack.names(symbolizer))
}

/// How far a stack has got along `chain`. It must be complete, and neither skip nor repeat a link.
#[track_caller]
pub(super) fn depth_in(chain: &[&str], stack: &Stack) -> usize {
    let names = names(stack);
    let places: Vec<_> = names
        .iter()
        .filter_map(|name| chain.iter().position(|link| name.ends_with(link)))
        .collect();
    assert!(
        stack.stop().is_complete() && places.iter().copied().eq(0..places.len()),
        "{}: {names:#?}",
        stack.stop()
    );
    places.len()
}

#[inline(never)]
pub(super) fn spin(rounds: usize) {
    for round in 0..rounds {
        black_box(round);
    }
}
