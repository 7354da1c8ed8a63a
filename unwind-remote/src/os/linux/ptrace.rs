//! Stopping threads, in a way that leaves them as they were whatever becomes of us.
//!
//! - `PTRACE_SEIZE` and `PTRACE_INTERRUPT` send no signal, so none can be left pending.
//! - A stop is looked at with `WNOWAIT`. If it is for a signal, the kernel then still has that
//!   signal, and delivers it even if we are killed.
//! - A thread that has not stopped cannot be detached. But the kernel lets go of all that a tracing
//!   thread holds when that ends, so each tracer has a thread of its own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{c_int, c_long, c_void};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem, panic, ptr, thread};

use super::proc::{Activity, Task};
use crate::Error;

/// A running thread stops within this time, and a sleep would take longer.
const SPIN: Duration = Duration::from_micros(100);
/// One that has to wait for a CPU mostly stops within this time.
const SHORTEST_WAIT: Duration = Duration::from_millis(5);
const RESCUE_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
/// Room for the general registers of any architecture.
const REGISTER_BYTES: usize = 512;
const NT_PRSTATUS: usize = 1;

pub(crate) struct Tracer {
    /// The threads that are ours and have not stopped yet, each with the time when it was asked to.
    awaited: RefCell<Vec<(Task, Instant)>>,
    seized: Seized,
}

/// A thread that goes on when this is dropped.
pub(crate) struct Stopped<'a> {
    tracer: &'a Tracer,
    pub(crate) task: Task,
    /// The signal that it was about to receive, or 0.
    signal: c_int,
}

enum Report {
    Nothing,
    Stopped { signal: c_int },
    Ended,
    NotOurs,
}

/// Runs `work` on a new thread, which alone may use the tracer.
pub(crate) fn trace<R: Send>(work: impl FnOnce(&Tracer) -> R + Send) -> io::Result<R> {
    let (seized, (alive, has_ended)) = (Seized::default(), mpsc::channel::<()>());
    let of_tracer = seized.clone();
    thread::scope(|scope| {
        let work = move || {
            let _alive = alive;
            work(&Tracer { awaited: RefCell::default(), seized: of_tracer })
        };
        // Unoptimised, code analysis takes more stack than a thread has by default.
        let builder = thread::Builder::new().name("unwind-tracer".into()).stack_size(8 << 20);
        let tracer = builder.spawn_scoped(scope, work)?;
        while has_ended.recv_timeout(RESCUE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            seized.release_ended();
        }
        let result = tracer.join();
        seized.wait_until_let_go();
        Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

/// All the threads that a tracer holds, stopped or not.
#[derive(Clone, Default)]
struct Seized(Arc<Mutex<BTreeSet<Task>>>);

impl Seized {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<Task>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An `exec` waits until its process's other threads have ended and been waited for. Seizing a
    /// thread waits for that `exec`, so the tracer may be unable to do this itself.
    fn release_ended(&self) {
        for &task in self.lock().iter() {
            if matches!(report(task, libc::WNOWAIT), Report::Ended) {
                release_ended(task);
            }
        }
    }

    /// The kernel lets go of them a moment after the tracer's thread could be joined.
    fn wait_until_let_go(&self) {
        let start = Instant::now();
        while self.lock().iter().any(|task| task.id("TracerPid").is_some_and(|tracer| tracer != 0))
            && start.elapsed() < RESCUE_INTERVAL
        {
            thread::sleep(SPIN);
        }
    }
}

impl Tracer {
    /// Asks a thread to stop, unless it has been asked already.
    pub(crate) fn interrupt(&self, task: Task) -> Result<(), Error> {
        if self.seized.lock().contains(&task) {
            return Ok(());
        }
        request(libc::PTRACE_SEIZE as _, task, 0).map_err(|cause| why_refused(task, cause))?;
        self.seized.lock().insert(task);
        // This fails only if the thread has ended, which waiting for it will show.
        let _ = request(libc::PTRACE_INTERRUPT as _, task, 0);
        self.awaited.borrow_mut().push((task, Instant::now()));
        Ok(())
    }

    /// The threads that were asked to stop, and have neither done so nor ended.
    pub(crate) fn awaited(&self) -> Vec<Task> {
        self.awaited.borrow().iter().map(|it| it.0).collect()
    }

    /// The next thread to stop before `deadline`, or soon after it was asked to. It returns at once if none is awaited.
    pub(crate) fn next_stopped(&self, deadline: Instant) -> Option<Stopped<'_>> {
        loop {
            if let stopped @ Some(_) = self.take_stopped() {
                return stopped;
            }
            // No wait for a thread can have a time limit without a signal, so this polls.
            let waited = self.awaited.borrow().iter().map(|it| it.1.elapsed()).min()?;
            let left = deadline
                .checked_duration_since(Instant::now())
                .max(SHORTEST_WAIT.checked_sub(waited))?;
            match waited {
                _ if waited < SPIN => thread::yield_now(),
                _ => thread::sleep((waited / 8).min(LONGEST_PAUSE).min(left)),
            }
        }
    }

    fn take_stopped(&self) -> Option<Stopped<'_>> {
        let mut awaited = self.awaited.borrow_mut();
        for index in (0..awaited.len()).rev() {
            let task = awaited[index].0;
            match report(task, libc::WNOWAIT | libc::__WNOTHREAD) {
                Report::Nothing => continue,
                Report::Stopped { signal } => {
                    awaited.swap_remove(index);
                    return Some(Stopped { tracer: self, task, signal });
                }
                // A thread that calls `exec` takes over the id of its process.
                Report::NotOurs if self.seized.lock().insert(Task::leader(task.pid)) => {
                    awaited.push((Task::leader(task.pid), Instant::now()));
                }
                Report::NotOurs => {}
                Report::Ended => release_ended(task),
            }
            awaited.swap_remove(index);
            self.seized.lock().remove(&task);
        }
        None
    }
}

impl Stopped<'_> {
    /// The bytes of its `NT_PRSTATUS`, unless it has been killed.
    pub(crate) fn registers(&self) -> Option<Vec<u8>> {
        let mut bytes = vec![0_u8; REGISTER_BYTES];
        let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let kind = ptr::without_provenance_mut::<c_void>(NT_PRSTATUS);
        // SAFETY: the kernel writes at most the vector's length to `bytes`, and then that length.
        let result = unsafe {
            libc::ptrace(libc::PTRACE_GETREGSET as _, self.task.tid, kind, &raw mut vector)
        };
        bytes.truncate(vector.iov_len);
        (result == 0).then_some(bytes)
    }
}

impl Drop for Stopped<'_> {
    fn drop(&mut self) {
        // Only a thread that has been killed meanwhile cannot be detached. Its end must be seen to.
        match request(libc::PTRACE_DETACH as _, self.task, self.signal) {
            Ok(()) => _ = self.tracer.seized.lock().remove(&self.task),
            Err(_) => self.tracer.awaited.borrow_mut().push((self.task, Instant::now())),
        }
    }
}

/// Makes one of the requests that take no address.
fn request(request: c_long, task: Task, data: c_int) -> io::Result<()> {
    let [address, data] = [0, data as usize].map(ptr::without_provenance_mut::<c_void>);
    // SAFETY: seizing, interrupting and detaching read and write none of our memory.
    match unsafe { libc::ptrace(request as _, task.tid, address, data) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// What has happened to a thread, without waiting.
fn report(task: Task, more_flags: c_int) -> Report {
    let flags = libc::WEXITED | libc::WSTOPPED | libc::WNOHANG | libc::__WALL;
    // SAFETY: zeroes are a valid `siginfo_t`. The call fills in the fields of a child, or none.
    let (result, tid, code, status) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let result =
            libc::waitid(libc::P_PID, task.tid as libc::id_t, &mut info, flags | more_flags);
        (result, info.si_pid(), info.si_code, info.si_status())
    };
    match code {
        _ if result != 0 => Report::NotOurs,
        _ if tid == 0 => Report::Nothing,
        // Above the signal's number stands the event, if it is our interruption or job control.
        libc::CLD_TRAPPED => Report::Stopped { signal: if status >> 8 == 0 { status } else { 0 } },
        libc::CLD_STOPPED => Report::NotOurs,
        _ => Report::Ended,
    }
}

/// A parent learns of an end only after the tracer has waited for it. If the parent is this
/// process, that wait would take the exit status away from whoever started the child.
fn release_ended(task: Task) {
    let is_our_child = || task.status().is_some_and(|it| it.parent == std::process::id() as i32);
    if task.tid != task.pid || !is_our_child() {
        report(task, 0);
    }
}

fn why_refused(task: Task, cause: io::Error) -> Error {
    match (task.status().map(|it| it.activity), task.id("TracerPid")) {
        (None | Some(Activity::Ended), _) | (_, None) => Error::NoSuchProcess(task.tid),
        _ if cause.raw_os_error() == Some(libc::ESRCH) => Error::NoSuchProcess(task.tid),
        (_, Some(tracer @ 1..)) => Error::AlreadyTraced { pid: task.pid, tracer },
        _ => Error::PtraceRefused { pid: task.pid, cause },
    }
}
