//! Fork handlers that do what those of real libraries do.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use crate::allocator;

static WORKER: Mutex<Option<(Sender<()>, JoinHandle<()>)>> = Mutex::new(None);

/// Starts the registered thread that the next fork stops and joins, as OpenBLAS does with its pool.
pub(crate) fn start_worker() {
    let (stop, stopped) = mpsc::channel();
    let work = move || {
        unwind_sampler::register_thread("worker");
        let _ = stopped.recv();
    };
    *WORKER.lock().unwrap() = Some((stop, thread::spawn(work)));
}

/// Installs handlers that join the worker, and then keep the allocator locked until the fork is over.
pub(crate) fn install() {
    extern "C" fn before() {
        if let Some((stop, worker)) = WORKER.lock().unwrap().take() {
            drop(stop);
            worker.join().unwrap();
        }
        allocator::IS_LOCKED.store(true, SeqCst);
    }
    extern "C" fn after() {
        allocator::IS_LOCKED.store(false, SeqCst);
    }
    assert_eq!(unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) }, 0);
}
