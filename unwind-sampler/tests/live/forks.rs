//! The host forks while it is sampled.

use std::sync::Mutex;
use std::thread;

use unwind_sampler::*;

use crate::fork_handlers;
use crate::support::*;

crate::cases![
    a_slow_fork_ends_and_its_child_can_sample,
    hostile_handlers_may_be_installed_first,
    hostile_handlers_may_be_installed_last,
    handlers_may_stop_and_start_the_sampler,
    a_fork_leaves_the_signal_mask_as_it_was,
];

fn a_slow_fork_ends_and_its_child_can_sample() {
    // Small pages, so that copying their tables takes many intervals.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0) };
    let heap = std::hint::black_box(vec![1u8; 200 << 20]);
    register_thread("forks");
    let mut sampler = Some(wall(2000));
    let child = fork(|| {
        assert!(!is_blocked(libc::SIGPROF));
        raise(libc::SIGPROF);
        if is_emulated() {
            return; // qemu cannot start a thread in the child of a process that has several.
        }
        let own = external();
        assert!(sampler.take().unwrap().stop().samples().is_empty());
        raise(libc::SIGPROF);
        let recording = own.stop();
        assert_eq!(recording.samples()[0].thread_name(), "forks");
        assert_complete(recording.samples()[0].stack());
    });
    wait(child, PATIENCE).unwrap();
    assert!(!is_blocked(libc::SIGPROF) && !heap.is_empty());
    assert!(!sampler.unwrap().stop().samples().is_empty());
}

/// Forks while another thread is as often as not in the middle of changing the sampler's state.
fn fork_amid_changes(sampler: Sampler) {
    thread::spawn(move || {
        loop {
            init();
            register_jit(JitRange::new(16..32, "busy"));
            sampler.select(ThreadId::current()).unwrap();
            sampler.take();
        }
    });
    let fork_often = || {
        for _ in 0..10 {
            fork_handlers::start_worker();
            // qemu has locks of its own around files, which its child may inherit.
            let child = fork(|| {
                if !is_emulated() {
                    init();
                }
                assert!(backtrace(&mut [Frame::default(); 64]).unwrap().1.is_complete());
            });
            wait(child, PATIENCE).unwrap();
        }
    };
    thread::spawn(fork_often).join().unwrap();
}

fn hostile_handlers_may_be_installed_first() {
    fork_handlers::install();
    fork_amid_changes(wall(1000));
}

fn hostile_handlers_may_be_installed_last() {
    let sampler = wall(1000);
    fork_handlers::install();
    fork_amid_changes(sampler);
}

fn handlers_may_stop_and_start_the_sampler() {
    static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);
    extern "C" fn stop() {
        SAMPLER.lock().unwrap().take();
    }
    extern "C" fn start() {
        *SAMPLER.lock().unwrap() = Some(external());
    }
    fn assert_sampling() {
        raise(libc::SIGPROF);
        assert_eq!(SAMPLER.lock().unwrap().as_ref().unwrap().take().samples().len(), 1);
    }
    // qemu cannot start a thread in the child of a process that has several.
    let in_child = (!is_emulated()).then_some(start as unsafe extern "C" fn());
    unsafe { libc::pthread_atfork(None, None, in_child) };
    start();
    wait(fork(|| in_child.into_iter().for_each(|_| assert_sampling())), PATIENCE).unwrap();
    unsafe { libc::pthread_atfork(Some(stop), Some(start), None) };
    wait(fork(|| ()), PATIENCE).unwrap();
    assert_sampling();
}

fn a_fork_leaves_the_signal_mask_as_it_was() {
    let _sampler = wall(1000);
    for signal in [libc::SIGRTMIN() + 3, libc::SIGPROF] {
        mask(libc::SIG_BLOCK, signal);
        wait(fork(|| assert!(is_blocked(signal))), PATIENCE).unwrap();
        assert!(is_blocked(signal));
    }
}
