//! A recording's settings, and its start.

use std::io;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::by_stopping::{Clock, Tools};
use super::cut_short::CutShort;
use super::family::Family;
use super::outlet::Outlet;
use super::session::{Session, Source};
use super::summary::Summary;
use crate::live::code::LiveCode;
use crate::live::walk::LiveWalker;
use crate::os::Native;
use crate::os::perf_events::{Attributes, PerfEvents};
use crate::os::proc::{self, Task};
use crate::os::ptrace::{self, Tracer};
use crate::{Error, Options, Process, Stack, Warning};

const MOST_ATTEMPTS: u32 = 3;
const FREQUENCIES: (u32, u32) = (1, 10_000);

/// Samples another process, with all its threads and descendants.
///
/// Samples come from `perf_event_open`, and are unwound as they arrive. A thread whose stack is
/// deeper than the kernel's copy is sampled by stopping it instead, as [`Process`] does, and keeps at
/// least four fifths of its time. So is every thread where `perf_event_open` is refused.
///
/// The visitor is called on a thread of the recorder's own. The kernel drops samples if it is slow, and
/// it must not wait for the sampled process, whose threads may be stopped meanwhile.
///
/// ```no_run
/// use std::process::Command;
///
/// let mut nanoseconds = 0;
/// let (mut child, summary) = unwind_remote::Recorder::new()
///     .record_command(&mut Command::new("make"), |stack| nanoseconds += stack.weight())?;
/// println!("{nanoseconds} ns of CPU time, {} samples lost; {}", summary.lost(), child.wait()?);
/// # Ok::<(), unwind_remote::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recorder {
    period: Duration,
    is_wall_clock: bool,
    duration: Duration,
    stop_flag: Arc<AtomicBool>,
    options: Options,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

type Visit<'a> = &'a mut (dyn FnMut(&Stack<'_>) + Send);

impl Recorder {
    /// Samples CPU time at 1 kHz, until the process ends.
    pub fn new() -> Self {
        Self {
            period: Duration::from_millis(1),
            is_wall_clock: false,
            duration: Duration::MAX,
            stop_flag: Arc::default(),
            options: Options::new(),
        }
    }

    /// Sets the samples a second for each thread. It is kept between 1 and 10,000.
    #[must_use]
    pub fn with_frequency(self, hertz: u32) -> Self {
        Self { period: Duration::from_secs(1) / hertz.clamp(FREQUENCIES.0, FREQUENCIES.1), ..self }
    }

    /// With `true`, samples waiting threads too, and weighs each sample by the time that has passed.
    /// All samples are then taken by stopping, though a thread is woken only once in each wait.
    #[must_use]
    pub fn with_wall_clock(self, is_wall_clock: bool) -> Self {
        Self { is_wall_clock, ..self }
    }

    /// Ends the recording after this time.
    #[must_use]
    pub fn with_duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Ends the recording once `flag` is set, as by a handler for Ctrl-C.
    #[must_use]
    pub fn with_stop_flag(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop_flag: flag, ..self }
    }

    /// Says where else binaries and debug files are looked for.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Starts `command` and samples it. The child is still to be waited for, and still runs if the
    /// recording was ended early, unless it has asked to die with the thread that started it. Nobody
    /// reads its output meanwhile, so that should be no pipe to this process.
    ///
    /// # Errors
    ///
    /// If it cannot be started. If it can be sampled in no way, it is also killed.
    pub fn record_command(
        &self,
        command: &mut Command,
        mut visit: impl FnMut(&Stack<'_>) + Send,
    ) -> Result<(Child, Summary), Error> {
        let attributes = self.attributes()?;
        ptrace::trace(|tracer| {
            let events = (!self.is_wall_clock).then(|| PerfEvents::for_children(attributes));
            let mut child = command.spawn()?;
            match self.record(tracer, child.id() as i32, events, &[], &mut visit) {
                Ok(summary) => Ok((child, summary)),
                Err(error) => {
                    child.kill().and_then(|()| child.wait()).map_err(Error::Io).and(Err(error))
                }
            }
        })?
    }

    /// Samples a process that is running already.
    ///
    /// # Errors
    ///
    /// If it can be sampled in no way.
    pub fn record_process(
        &self,
        process: &Process,
        mut visit: impl FnMut(&Stack<'_>) + Send,
    ) -> Result<Summary, Error> {
        let attributes = self.attributes()?;
        process.architecture()?;
        ptrace::trace(|tracer| {
            let (events, threads) = match self.is_wall_clock {
                true => (None, Vec::new()),
                false => open_for_family(attributes, process.pid()),
            };
            self.record(tracer, process.pid(), events, &threads, &mut visit)
        })?
    }

    fn attributes(&self) -> Result<Attributes, Error> {
        Ok(Attributes::new(proc::own_architecture()?, self.period.as_nanos() as u64))
    }

    /// `events` is `None` if they are not wanted. `running` are the threads that are older than those.
    fn record(
        &self,
        tracer: &Tracer,
        pid: i32,
        events: Option<io::Result<PerfEvents>>,
        running: &[Task],
        visit: Visit<'_>,
    ) -> Result<Summary, Error> {
        let (source, warning) = match events {
            Some(Ok(events)) => (Source::Kernel(events), None),
            refused => {
                let warning = check_ptrace(tracer, pid, refused.and_then(Result::err))?;
                (Source::StoppingAlone(Family::of(pid)), warning)
            }
        };
        let mut summary = self.run(tracer, pid, source, running, visit)?;
        summary.warnings.splice(..0, warning);
        Ok(summary)
    }

    fn run(
        &self,
        tracer: &Tracer,
        pid: i32,
        source: Source,
        running: &[Task],
        visit: Visit<'_>,
    ) -> Result<Summary, Error> {
        let (start, mut code) =
            (Instant::now(), LiveCode::<Native>::new(self.attributes()?, &self.options)?);
        for (task, status) in running.iter().filter_map(|&task| Some((task, task.status()?))) {
            code.keep_fresh(task, status.program);
            code.samples.name_thread(task.pid, task.tid, &status.name);
        }
        let clock = if self.is_wall_clock { Clock::Wall } else { Clock::Cpu };
        let is_over = || self.stop_flag.load(Ordering::Relaxed) || start.elapsed() >= self.duration;
        let tools = Tools {
            code,
            walker: LiveWalker::new(),
            cut_short: CutShort::new(),
            outlet: Outlet::new(visit),
        };
        Ok(Session::new(source, clock, tracer, tools).run(pid, self.period, is_over))
    }
}

/// A thread that starts while the events are being opened may get none, so that is tried again.
fn open_for_family(
    attributes: Attributes,
    pid: i32,
) -> (Option<io::Result<PerfEvents>>, Vec<Task>) {
    let (mut threads, mut attempts) = (Family::of(pid).threads().to_vec(), 1);
    loop {
        let tids: Vec<_> = threads.iter().map(|task| task.tid).collect();
        let (events, now) =
            (PerfEvents::for_threads(attributes, &tids), Family::of(pid).threads().to_vec());
        if attempts == MOST_ATTEMPTS || now.iter().all(|task| threads.binary_search(task).is_ok()) {
            return (Some(events), now);
        }
        (threads, attempts) = (now, attempts + 1);
    }
}

/// Fails if the process may not be stopped.
fn check_ptrace(
    tracer: &Tracer,
    pid: i32,
    perf_events: Option<io::Error>,
) -> Result<Option<Warning>, Error> {
    let results = proc::threads(pid).into_iter().map(|task| tracer.interrupt(task));
    let mut results = results.filter(|result| !matches!(result, Err(Error::NoSuchProcess(_))));
    let first = results.next();
    drop(tracer.next_stopped(Instant::now()));
    match (first, perf_events) {
        (Some(Err(ptrace)), Some(perf_events)) => {
            Err(Error::BothRefused { perf_events, ptrace: ptrace.into() })
        }
        (Some(Err(ptrace)), None) => Err(ptrace),
        (_, perf_events) => Ok(perf_events.map(Warning::NoPerfEvents)),
    }
}
