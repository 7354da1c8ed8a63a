//! The threads and processes that exist, through fork, exec and exit.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unwind_core::Arch;

use crate::files::ReferencedFiles;
use crate::format::record::{Comm, Task};
use crate::process::Process;

/// A thread can still be sampled in the kernel after its EXIT record, so it is forgotten only when
/// this many more have exited.
const EXITS_REMEMBERED: usize = 256;

struct Thread {
    pid: i32,
    name: Arc<str>,
    has_exited: bool,
}

pub(crate) struct Tasks<A: Arch> {
    threads: FxHashMap<i32, Thread>,
    thread_counts: FxHashMap<i32, usize>,
    processes: FxHashMap<i32, Process<A>>,
    exits: VecDeque<i32>,
}

impl<A: Arch> Tasks<A> {
    pub(crate) fn new() -> Self {
        Self {
            threads: FxHashMap::default(),
            thread_counts: FxHashMap::default(),
            processes: FxHashMap::default(),
            exits: VecDeque::new(),
        }
    }

    pub(crate) fn process(&mut self, pid: i32) -> &mut Process<A> {
        self.processes.entry(pid).or_insert_with(Process::new)
    }

    /// A thread's name and process. Records can be lost, so either may be new.
    pub(crate) fn thread(&mut self, pid: i32, tid: i32) -> (&str, &mut Process<A>) {
        if self.threads.get(&tid).is_none_or(|thread| thread.pid != pid) {
            let unknown = || if pid == 0 { "swapper".into() } else { format!(":{tid}").into() };
            let name = self.name_of(pid).unwrap_or_else(unknown);
            self.add_thread(pid, tid, name);
        }
        (&self.threads[&tid].name, self.processes.entry(pid).or_insert_with(Process::new))
    }

    pub(crate) fn rename(&mut self, comm: &Comm) {
        self.add_thread(comm.pid, comm.tid, String::from_utf8_lossy(comm.name).into());
        if comm.is_exec {
            self.processes.insert(comm.pid, Process::new());
        }
    }

    pub(crate) fn fork(&mut self, task: &Task, time: u64, files: &ReferencedFiles) {
        if task.preexisting {
            return;
        }
        if let Some(name) = self.name_of(task.parent_tid) {
            self.add_thread(task.pid, task.tid, name);
        }
        if task.pid != task.parent_pid {
            let child =
                self.processes.get_mut(&task.parent_pid).map_or_else(Process::new, |parent| {
                    // The parent may have had no sample since it generated the code that the child runs.
                    parent.advance_to(time, task.parent_pid, files);
                    parent.fork(task.pid)
                });
            self.processes.insert(task.pid, child);
        }
    }

    pub(crate) fn exit(&mut self, task: &Task) {
        if let Some(thread) = self.threads.get_mut(&task.tid) {
            thread.has_exited = true;
            self.exits.push_back(task.tid);
        }
        if self.exits.len() > EXITS_REMEMBERED
            && let Some(tid) = self.exits.pop_front()
            // The id may belong to a new thread by now.
            && self.threads.get(&tid).is_some_and(|thread| thread.has_exited)
            && let Some(thread) = self.threads.remove(&tid)
        {
            self.count_one_thread_less(thread.pid);
        }
    }

    pub(crate) fn forget_code(&mut self, pid: i32) {
        self.processes.remove(&pid);
    }

    fn name_of(&self, tid: i32) -> Option<Arc<str>> {
        Some(self.threads.get(&tid)?.name.clone())
    }

    fn add_thread(&mut self, pid: i32, tid: i32, name: Arc<str>) {
        *self.thread_counts.entry(pid).or_default() += 1;
        if let Some(replaced) = self.threads.insert(tid, Thread { pid, name, has_exited: false }) {
            self.count_one_thread_less(replaced.pid);
        }
    }

    /// A process can outlive its main thread, so it is forgotten only with its last thread.
    fn count_one_thread_less(&mut self, pid: i32) {
        let count = self.thread_counts.entry(pid).or_insert(1);
        *count -= 1;
        if *count == 0 {
            self.thread_counts.remove(&pid);
            self.processes.remove(&pid);
        }
    }
}
