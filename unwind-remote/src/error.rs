//! Why there are no stacks, and why some may be worse than they could be.

use std::io;

use unwind_process::LoadError;

const ALLOW_PTRACE: &str = "run as its user with the sysctl kernel.yama.ptrace_scope at 0, or \
                            with CAP_SYS_PTRACE (in a container: --cap-add SYS_PTRACE)";

/// What to change, after `perf_event_open` has failed like this.
fn allow_perf(cause: &io::Error) -> &'static str {
    const TOO_MANY_FILES: i32 = 24;

    match cause.raw_os_error() {
        Some(TOO_MANY_FILES) => "raise `ulimit -n` above the number of threads times that of CPUs",
        _ => {
            "set the sysctl kernel.perf_event_paranoid to 2 or less (in a container: --cap-add PERFMON)"
        }
    }
}

/// Why a process or a core file cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, or a command or a thread could not be started.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is no core file, or too little of one.
    #[error("not a usable core file: {0}")]
    BadCore(&'static str),
    /// The process is of an architecture that cannot be unwound.
    #[error("its architecture (ELF machine number {0}) is not supported")]
    UnsupportedArchitecture(u16),
    /// No process or thread has this id, or it has ended.
    #[error("there is no running process or thread {0}")]
    NoSuchProcess(i32),
    /// A thread can have only one tracer at a time.
    #[error("process {pid} is traced by process {tracer}; detach that debugger first")]
    #[non_exhaustive]
    AlreadyTraced {
        /// The process that was asked for.
        pid: i32,
        /// The one that traces it.
        tracer: i32,
    },
    /// The system does not let us stop the process.
    #[error("ptrace may not stop process {pid}: {cause}; {ALLOW_PTRACE}")]
    #[non_exhaustive]
    PtraceRefused {
        /// The process.
        pid: i32,
        /// What the system said.
        cause: io::Error,
    },
    /// Neither way of sampling is allowed.
    #[error("perf_event_open failed: {perf_events}; {}. Also, {ptrace}", allow_perf(perf_events))]
    #[non_exhaustive]
    BothRefused {
        /// What the system said to `perf_event_open`.
        perf_events: io::Error,
        /// Why threads cannot be stopped.
        ptrace: Box<Error>,
    },
}

/// Something that a user should know of the stacks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A binary or a JIT's file is missing, or in doubt.
    #[error("{0}")]
    Files(unwind_perf::Warning),
    /// A core file does not hold all that its headers describe.
    #[error("the core file is cut short, so stacks may be short or missing")]
    CoreCutShort,
    /// A core file lists no mapped files, and its program was not found.
    #[error("the core file lists no libraries, and its program is not known; name the executable")]
    UnknownProgram,
    /// The library that a core file's program had loaded is not the one at this path.
    #[error("{}: it is another build than the one that ran, and is not used", .0.display())]
    OtherBuild(std::path::PathBuf),
    /// This thread did not stop in time, so only its PC and SP are known.
    #[error("thread {0} did not stop, as in uninterruptible sleep, so its stack may be short")]
    NotStopped(i32),
    /// Every sample was taken by stopping a thread.
    #[error(
        "perf_event_open failed: {0}; so threads were stopped with ptrace, which slows them more. \
         To avoid that, {advice}", advice = allow_perf(.0)
    )]
    NoPerfEvents(io::Error),
    /// Some threads could not be stopped. Their samples are missing, or lack their roots.
    #[error("some threads could not be sampled by stopping them: {0}")]
    CannotStop(Error),
}

impl From<LoadError> for Warning {
    fn from(problem: LoadError) -> Self {
        Self::Files(unwind_perf::Warning::Binary(problem))
    }
}
