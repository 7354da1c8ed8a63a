//! Holding some threads still while a function looks at them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use unwind_core::Architecture;

use crate::Error;
use crate::os::proc::{Activity, Task};
use crate::os::ptrace::{self, Stopped, Tracer};
use crate::thread::{State, Thread};

/// How long a thread in uninterruptible sleep is waited for, and how long any other.
const WAIT_FOR_SLEEPER: Duration = Duration::from_millis(100);
const WAIT_FOR_ANY: Duration = Duration::from_secs(2);

/// Stops the threads that `list` gives, until it gives no new ones, and shows them in the order of
/// their ids. Those that end meanwhile are left out.
pub(super) fn while_stopped<R: Send>(
    architecture: Architecture,
    list: impl Fn() -> Vec<Task> + Send,
    look: impl FnOnce(&[Thread]) -> R + Send,
) -> Result<R, Error> {
    ptrace::trace(move |tracer| {
        let stopped = stop(tracer, list)?;
        let state_of = |it: &Stopped<'_>| Some((it.task, State::Stopped(it.registers()?)));
        let unstopped = tracer.awaited().into_iter().map(|task| {
            (
                task,
                task.blocked().map_or(State::Unknown, |it| State::Blocked { pc: it.pc, sp: it.sp }),
            )
        });
        let thread = |(task, state): (Task, State)| {
            let status = task.status().filter(|status| status.activity != Activity::Ended)?;
            Some(Thread { tid: task.tid, name: status.name, architecture, state })
        };
        let mut threads: Vec<_> =
            stopped.iter().filter_map(state_of).chain(unstopped).filter_map(thread).collect();
        threads.sort_by_key(Thread::tid);
        Ok(look(&threads))
    })?
}

fn stop(tracer: &Tracer, list: impl Fn() -> Vec<Task>) -> Result<Vec<Stopped<'_>>, Error> {
    let (mut seen, mut stopped) = (BTreeSet::new(), Vec::new());
    let give_up_at = Instant::now() + WAIT_FOR_ANY;
    // Until a thread has stopped, it may start another.
    while let new @ [_, ..] =
        &list().into_iter().filter(|&it| seen.insert(it)).collect::<Vec<_>>()[..]
    {
        for &task in new {
            match tracer.interrupt(task) {
                Ok(()) | Err(Error::NoSuchProcess(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let is_runnable =
            |task: &Task| task.status().is_some_and(|it| it.activity == Activity::Running);
        loop {
            let deadline = Instant::now() + WAIT_FOR_SLEEPER;
            stopped.extend(std::iter::from_fn(|| tracer.next_stopped(deadline)));
            if Instant::now() > give_up_at || !tracer.awaited().iter().any(is_runnable) {
                break;
            }
        }
    }
    Ok(stopped)
}
