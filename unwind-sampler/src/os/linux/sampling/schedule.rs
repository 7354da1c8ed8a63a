//! Which threads there are, and a timer for each that is selected.

use std::collections::HashMap;
use std::ffi::c_long;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, mem};

use super::handler::Session;
use super::options::Clock;
use super::timer::{Target, Timer};
use crate::{Error, publish, sys};

const TASKS: &str = "/proc/self/task";

/// A thread's own timer never reports what it did after its last tick, which is most of a short
/// life. So new threads are left to the process-wide timer until they have run or lived this long.
const GROWN_CPU_TIME: Duration = Duration::from_millis(10);
const GROWN_AGE: Duration = Duration::from_millis(100);

enum State {
    /// Left to the process-wide timer since it was first seen.
    Young(Instant),
    Excluded,
    /// It has no timer under [`Clock::External`].
    Selected(#[allow(dead_code, reason = "dropping it stops the signals")] Option<Timer>),
    /// Selected, but the system refused its timer.
    Refused,
}

pub(super) struct Schedule {
    session: Arc<Session>,
    threads: HashMap<u32, State>,
    /// Samples the threads that come and go before they are noticed.
    process_timer: Option<Timer>,
    refusals: u64,
}

impl Schedule {
    pub(super) fn new(session: Arc<Session>) -> Self {
        Self { session, threads: HashMap::new(), process_timer: None, refusals: 0 }
    }

    /// Fails if not even the calling thread can have a timer.
    pub(super) fn start(&mut self) -> Result<(), Error> {
        let options = &self.session.options;
        if !options.all_threads {
            return Ok(());
        }
        if options.clock == Clock::Cpu && signals_the_running_thread() {
            let (clock, interval) =
                (libc::CLOCK_PROCESS_CPUTIME_ID, self.session.process_interval());
            self.process_timer =
                Timer::start(clock, Target::Process, options.signal, interval).ok();
        }
        self.set(sys::tid(), true)?;
        if self.session.options.clock != Clock::External {
            self.add_new_threads([], false);
        }
        Ok(())
    }

    pub(super) fn stop(&mut self) {
        self.threads.clear();
        self.process_timer = None;
    }

    pub(super) fn set(&mut self, tid: u32, is_selected: bool) -> Result<(), Error> {
        if is_selected && matches!(self.threads.get(&tid), Some(State::Selected(_))) {
            return Ok(());
        }
        let timer = if is_selected { self.timer_for(tid) } else { Ok(None) };
        let (state, result) = match timer {
            Ok(timer) if is_selected => (State::Selected(timer), Ok(())),
            Ok(_) => (State::Excluded, Ok(())),
            Err(source) => (State::Refused, Err(Error::System { action: "start a timer", source })),
        };
        if !matches!(state, State::Refused) {
            publish::update(|world| world.noticed.insert(tid.into(), is_selected));
        }
        self.threads.insert(tid, state);
        result
    }

    fn timer_for(&self, tid: u32) -> io::Result<Option<Timer>> {
        let options = &self.session.options;
        let clock = match options.clock {
            _ if !is_alive(tid) => {
                return Err(io::Error::other(format!("there is no thread {tid}")));
            }
            Clock::Cpu => sys::cpu_clock(tid),
            Clock::Wall => libc::CLOCK_MONOTONIC,
            Clock::External => return Ok(None),
        };
        Timer::start(clock, Target::Thread(tid), options.signal, options.interval()).map(Some)
    }

    /// Forgets the threads that have exited, and selects new ones if all are wanted. `seen` are some
    /// that were sampled lately, which matters without `/proc`.
    pub(super) fn follow_threads(&mut self, seen: impl IntoIterator<Item = u32>) {
        let gone: Vec<_> = self.threads.extract_if(|&tid, _| !is_alive(tid)).collect();
        if !gone.is_empty() {
            publish::update(|world| {
                gone.iter().for_each(|&(tid, _)| world.noticed.remove(tid.into()))
            });
        }
        let options = &self.session.options;
        if !options.all_threads || options.clock == Clock::External {
            return;
        }
        // The count of links needs no descriptor, which the host might close under us.
        let count = fs::metadata(TASKS).map(|tasks| tasks.nlink().saturating_sub(2));
        if !count.is_ok_and(|count| count == self.threads.len() as u64) {
            self.add_new_threads(seen, self.process_timer.is_some());
        }
        let is_grown = |tid, since: &Instant| {
            let cpu_time = Duration::from_nanos(sys::nanoseconds(sys::cpu_clock(tid)));
            cpu_time >= GROWN_CPU_TIME || since.elapsed() >= GROWN_AGE
        };
        let grown = self.threads.iter().filter_map(|(&tid, state)| match state {
            State::Young(since) if is_grown(tid, since) => Some(tid),
            _ => None,
        });
        grown.collect::<Vec<_>>().into_iter().for_each(|tid| self.select_unasked(tid));
    }

    fn add_new_threads(&mut self, seen: impl IntoIterator<Item = u32>, are_young: bool) {
        for tid in listed_threads().into_iter().chain(seen) {
            if are_young {
                self.threads.entry(tid).or_insert_with(|| State::Young(Instant::now()));
            } else if !self.threads.contains_key(&tid) {
                self.select_unasked(tid);
            }
        }
    }

    fn select_unasked(&mut self, tid: u32) {
        if self.set(tid, true).is_err() && is_alive(tid) {
            self.refusals += 1;
        }
    }

    pub(super) fn take_refusals(&mut self) -> u64 {
        mem::take(&mut self.refusals)
    }
}

fn listed_threads() -> Vec<u32> {
    let Ok(entries) = fs::read_dir(TASKS) else {
        let registered = |world: Arc<crate::world::World>| {
            world.threads.values().map(|thread| thread.tid()).chain([sys::pid()]).collect()
        };
        return publish::current().map(registered).unwrap_or_default();
    };
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

fn is_alive(tid: u32) -> bool {
    let (process, thread, no_signal) = (sys::pid() as c_long, tid as c_long, 0 as c_long);
    // SAFETY: signal 0 sends nothing.
    let result = unsafe { libc::syscall(libc::SYS_tgkill, process, thread, no_signal) };
    result == 0 || !matches!(sys::errno(), libc::ESRCH | libc::EINVAL)
}

/// Before Linux 6.4, a process-wide timer prefers the main thread even while that sleeps.
fn signals_the_running_thread() -> bool {
    // SAFETY: zeroes are a valid `utsname`, which the call fills in.
    let system = unsafe {
        let mut system: libc::utsname = mem::zeroed();
        libc::uname(&mut system);
        system
    };
    let release: String = system.release.iter().map(|&c| char::from(c.to_ne_bytes()[0])).collect();
    let mut numbers =
        release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0u32));
    (numbers.next(), numbers.next()) >= (Some(6), Some(4))
}
