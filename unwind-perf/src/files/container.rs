//! A recorded process that still runs, and sees other files or another pid than we do.

use std::fs;
use std::path::{Path, PathBuf};

use unwind_process::linux::MapsEntry;

/// Where the root directory of a running process can be reached from ours.
pub(super) fn root_of(pid: i32) -> PathBuf {
    format!("/proc/{pid}/root").into()
}

pub(crate) struct Container {
    pub(super) root: PathBuf,
    /// The pid by which the process knows itself, and so names its perf map.
    pub(super) inner_pid: i32,
}

impl Container {
    /// The container of `pid`, if it has one. The pid may be another process's by now, or the
    /// recording another machine's, so it must have code at `known_code`, as the recorded one had.
    pub(crate) fn of(pid: i32, known_code: u64) -> Option<Self> {
        let directory = PathBuf::from(format!("/proc/{pid}"));
        let status = fs::read(directory.join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let inner_pid = pids.and_then(|pids| pids.split_whitespace().last()?.parse().ok());
        let inner_pid = inner_pid.unwrap_or(pid);

        let is_like_ours = |link| {
            fs::read_link(directory.join(link)).ok()
                == fs::read_link(Path::new("/proc/self").join(link)).ok()
        };
        if inner_pid == pid && is_like_ours("ns/mnt") && is_like_ours("root") {
            return None;
        }
        let maps = fs::read(directory.join("maps")).ok()?;
        let is_same_process = MapsEntry::parse_all(&maps)
            .any(|entry| entry.is_executable() && entry.range().contains(&known_code));
        is_same_process.then(|| Self { root: root_of(pid), inner_pid })
    }
}
