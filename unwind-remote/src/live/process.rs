//! A handle on a running process.

use unwind_core::Architecture;

use super::dump;
use super::stopping::while_stopped;
use crate::os::proc::{self, Activity, Task};
use crate::os::{Native, memory};
use crate::{Error, Options, Stack, Thread, Warning};

/// Another process on this machine.
///
/// It is traced only within the calls that stop it, and is left as it was found: also after an
/// error, a panic, or the death of this process. It loses no signal, and if it was stopped it stays
/// so. But some system calls that it waits in, such as `epoll_wait`, fail with `EINTR`.
///
/// While it is stopped, no other thread of this process may wait for it or for any child, since
/// that would take the report of its stop.
///
/// ```no_run
/// use unwind_remote::{Options, Process};
///
/// let warnings = Process::open(4242)?.for_each_stack(&Options::new(), |stack| {
///     println!("{}: {} frames, {}", stack.thread_name(), stack.frames().len(), stack.stop());
/// })?;
/// # Ok::<(), unwind_remote::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Process {
    pid: i32,
}

impl Process {
    /// The process with this id, or the one that has a thread with it.
    ///
    /// # Errors
    ///
    /// If there is none. Whether it may be stopped shows only when that is tried.
    pub fn open(id: i32) -> Result<Self, Error> {
        let pid = Task::leader(id).id("Tgid").filter(|&pid| !proc::has_ended(pid));
        Ok(Self { pid: pid.ok_or(Error::NoSuchProcess(id))? })
    }

    /// Its id.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// The architecture of the program that it runs now.
    ///
    /// # Errors
    ///
    /// If that is not supported, or the process has ended.
    pub fn architecture(&self) -> Result<Architecture, Error> {
        self.living_threads().next().ok_or(Error::NoSuchProcess(self.pid))?.architecture()
    }

    /// The ids of its threads, in order. There are none once it has ended.
    pub fn threads(&self) -> Vec<i32> {
        self.living_threads().map(|task| task.tid).collect()
    }

    /// Fills `buffer` with its memory from `address` on, and says how much of that could be read.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        match memory::read(self.pid, address, buffer) {
            // The main thread may have ended before the others.
            0 => self
                .living_threads()
                .next()
                .map_or(0, |task| memory::read(task.tid, address, buffer)),
            count => count,
        }
    }

    /// Stops one thread, calls `look` on a new thread of this process, and lets the first go on.
    ///
    /// A thread in uninterruptible sleep is given up on after 0.1 s, and any other after 2 s. It is
    /// then shown as [not stopped](Thread::is_stopped).
    ///
    /// # Errors
    ///
    /// If there is no such thread, or it may not be traced.
    pub fn stop_thread<R: Send>(
        &self,
        tid: i32,
        look: impl FnOnce(&Thread) -> R + Send,
    ) -> Result<R, Error> {
        let task = Task { pid: self.pid, tid };
        let list = || task.status().map(|_| task).into_iter().collect();
        while_stopped(self.architecture()?, list, |threads| threads.first().map(look))?
            .ok_or(Error::NoSuchProcess(tid))
    }

    /// The same for all its threads at once, in the order of their ids.
    ///
    /// # Errors
    ///
    /// If the process has ended, or may not be traced.
    pub fn stop_all<R: Send>(&self, look: impl FnOnce(&[Thread]) -> R + Send) -> Result<R, Error> {
        let look = |threads: &[Thread]| (!threads.is_empty()).then(|| look(threads));
        while_stopped(self.architecture()?, || proc::threads(self.pid), look)?
            .ok_or(Error::NoSuchProcess(self.pid))
    }

    /// Stops all its threads, walks their stacks, lets them go on, and then visits each stack.
    ///
    /// Binaries come from the process's own root, even if they have been deleted, and generated code
    /// from its memory. `options` say where else to look, and for debug files.
    ///
    /// # Errors
    ///
    /// As for [`stop_all`](Self::stop_all).
    pub fn for_each_stack(
        &self,
        options: &Options,
        mut visit: impl FnMut(&Stack<'_>),
    ) -> Result<Vec<Warning>, Error> {
        dump::for_each_stack::<Native>(self.pid, self.architecture()?, options, &mut visit)
    }

    fn living_threads(&self) -> impl Iterator<Item = Task> {
        let is_alive = |task: &Task| task.status().is_some_and(|it| it.activity != Activity::Ended);
        proc::threads(self.pid).into_iter().filter(is_alive)
    }
}
