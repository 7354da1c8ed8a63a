//! What `/proc` says of processes and threads. Any of them may end between two reads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use unwind_core::Architecture;

use crate::Error;
use crate::thread::architecture_of;

/// A thread of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Task {
    pub(crate) pid: i32,
    pub(crate) tid: i32,
}

/// What a thread's `stat` says.
pub(crate) struct Status {
    pub(crate) name: String,
    pub(crate) activity: Activity,
    pub(crate) parent: i32,
    pub(crate) thread_count: u64,
    pub(crate) program: Program,
    cpu_ticks: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    /// On a CPU, or waiting for one.
    Running,
    /// Asleep, or stopped by a signal.
    Waiting,
    Uninterruptible,
    Ended,
}

/// Where a process's program and its first stack lie. An `exec` changes that.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Program([u64; 3]);

/// A thread that waits in the kernel.
#[derive(PartialEq, Eq)]
pub(crate) struct Blocked {
    arguments: Vec<u64>,
    pub(crate) sp: u64,
    pub(crate) pc: u64,
}

impl Task {
    pub(crate) fn leader(pid: i32) -> Self {
        Self { pid, tid: pid }
    }

    fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/task/{}/{name}", self.pid, self.tid).into()
    }

    /// One of its short files. That takes one read, and `fs::read` would make three more calls.
    fn text(self, name: &str) -> Option<String> {
        let mut buffer = [0; 1024];
        let length = File::open(self.path(name)).ok()?.read(&mut buffer).ok()?;
        Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
    }

    pub(crate) fn status(self) -> Option<Status> {
        let text = self.text("stat")?;
        // The name is the second field. It stands in brackets, and may hold anything.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_ascii_whitespace().collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let activity = match *fields.first()? {
            "R" => Activity::Running,
            "D" | "I" => Activity::Uninterruptible,
            "Z" | "X" => Activity::Ended,
            _ => Activity::Waiting,
        };
        Some(Status {
            name: name.into(),
            activity,
            parent: number(4)? as i32,
            cpu_ticks: number(14)? + number(15)?,
            thread_count: number(20)?,
            program: Program([number(26)?, number(27)?, number(28)?]),
        })
    }

    /// A number in its long `status`, such as `Tgid` or `TracerPid`.
    pub(crate) fn id(self, key: &str) -> Option<i32> {
        let text = fs::read(self.path("status")).ok()?;
        let mut lines =
            text.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
        lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':')?.trim().parse().ok())
    }

    /// Its time on CPUs in nanoseconds, up to the last tick or the last time that it left one.
    pub(crate) fn cpu_time(self) -> Option<u64> {
        /// `stat` counts in hundredths of a second, whatever the kernel's own tick.
        const TICK: u64 = 10_000_000;

        let exact = self.text("schedstat").and_then(|text| text.split(' ').next()?.parse().ok());
        // A kernel may be built without those statistics.
        exact.filter(|&time| time > 0).or_else(|| Some(self.status()?.cpu_ticks * TICK))
    }

    pub(crate) fn blocked(self) -> Option<Blocked> {
        let text = self.text("syscall")?;
        // The call's number is left out, since it changes when a stop makes the kernel restart it.
        let words = text.split_ascii_whitespace().skip(1);
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let mut arguments: Vec<_> = words.map(hex).collect::<Option<_>>()?;
        let (pc, sp) = (arguments.pop()?, arguments.pop()?);
        Some(Blocked { arguments, sp, pc })
    }

    pub(crate) fn maps(self) -> io::Result<Vec<u8>> {
        fs::read(self.path("maps"))
    }

    /// That of its program, or this machine's if the program cannot be read.
    pub(crate) fn architecture(self) -> Result<Architecture, Error> {
        let header_of = |path| {
            let mut header = [0; 20];
            File::open(path)?.read_exact(&mut header).map(|()| header)
        };
        architecture_of(
            &header_of(self.path("exe")).or_else(|_| header_of("/proc/self/exe".into()))?,
        )
    }
}

/// That of this program, which is taken to be the kernel's too.
pub(crate) fn own_architecture() -> Result<Architecture, Error> {
    Task::leader(std::process::id() as i32).architecture()
}

/// The threads of a process, by their ids. There are none once it is gone.
pub(crate) fn threads(pid: i32) -> Vec<Task> {
    let mut threads: Vec<_> =
        ids_in(format!("/proc/{pid}/task")).map(|tid| Task { pid, tid }).collect();
    threads.sort_unstable();
    threads
}

/// Whether all its threads have ended. The first one stays listed for as long as any other runs.
pub(crate) fn has_ended(pid: i32) -> bool {
    Task::leader(pid)
        .status()
        .is_none_or(|it| it.activity == Activity::Ended && it.thread_count <= 1)
}

pub(crate) fn processes() -> impl Iterator<Item = i32> {
    ids_in("/proc".into())
}

/// The id that was last given to a process or a thread.
pub(crate) fn newest_id() -> Option<i32> {
    fs::read_to_string("/proc/loadavg").ok()?.split_ascii_whitespace().nth(4)?.parse().ok()
}

fn ids_in(folder: String) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
