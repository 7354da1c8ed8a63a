//! The stacks of all threads of a process, at one moment.

use unwind_core::{Arch, Architecture};

use super::code::LiveCode;
use super::stopping::while_stopped;
use super::walk::LiveWalker;
use crate::os::perf_events::Attributes;
use crate::os::{clock, proc};
use crate::{Error, Options, Stack, Thread, Warning};

pub(super) fn for_each_stack<A: Arch>(
    pid: i32,
    architecture: Architecture,
    options: &Options,
    visit: &mut dyn FnMut(&Stack<'_>),
) -> Result<Vec<Warning>, Error> {
    let mut code = LiveCode::<A>::new(Attributes::new(proc::own_architecture()?, 0), options)?;
    // Binaries are loaded while the process still runs. A main thread that has ended has no maps.
    proc::threads(pid).into_iter().any(|task| code.read_maps(task));
    code.samples.process(pid, clock::now());
    let walk_all = |threads: &[Thread]| {
        code.read_maps(proc::Task { pid, tid: threads.first()?.tid });
        let time = clock::now();
        let process = code.samples.process(pid, time);
        let mut walker = LiveWalker::new();
        let walk = |thread: &Thread| {
            let task = proc::Task { pid, tid: thread.tid };
            let stop = walker.walk_thread(task, &process, architecture, &thread.state);
            (thread.clone(), (walker.frames().to_vec(), stop))
        };
        Some((time, threads.iter().map(walk).collect::<Vec<_>>()))
    };
    let walked = while_stopped(architecture, || proc::threads(pid), walk_all)?;
    let (time, stacks) = walked.ok_or(Error::NoSuchProcess(pid))?;

    let process = code.samples.process(pid, time);
    for (thread, (frames, stop)) in &stacks {
        process.warn_of_binaries(frames);
        visit(&Stack {
            pid,
            tid: thread.tid,
            thread_name: &thread.name,
            time,
            weight: 1,
            frames,
            stop: *stop,
            space: process.address_space(),
            jit_symbols: Some(process.jit_symbols()),
        });
    }
    let unstopped = stacks.iter().filter(|(thread, _)| !thread.is_stopped());
    Ok(unstopped
        .map(|(thread, _)| Warning::NotStopped(thread.tid))
        .chain(code.take_warnings())
        .collect())
}
