//! A process and its descendants, found without the kernel's help.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::os::proc::{self, Task};

/// How often everything is listed again, even if no new id seems to have been given out.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Family {
    members: BTreeSet<i32>,
    /// All processes at the last look, so that only new ones need be read.
    seen: BTreeSet<i32>,
    threads: Vec<Task>,
    last_look: Option<(Instant, Option<i32>)>,
}

impl Family {
    pub(super) fn of(pid: i32) -> Self {
        let mut family = Self {
            members: [pid].into(),
            seen: BTreeSet::new(),
            threads: Vec::new(),
            last_look: None,
        };
        family.update();
        family
    }

    /// Those at the last update. Some may have ended since.
    pub(super) fn threads(&self) -> &[Task] {
        &self.threads
    }

    /// Looks for new threads and processes, and gives the processes that are gone.
    pub(super) fn update(&mut self) -> Vec<i32> {
        let newest = proc::newest_id();
        if self
            .last_look
            .is_some_and(|(at, before)| before == newest && at.elapsed() < LONGEST_PAUSE)
        {
            return Vec::new();
        }
        self.last_look = Some((Instant::now(), newest));
        let all: BTreeSet<_> = proc::processes().collect();
        // A recorder may well be a child of the shell that it records.
        let new = all.difference(&self.seen).filter(|&&pid| pid != std::process::id() as i32);
        let mut new: Vec<_> =
            new.filter_map(|&pid| Some((pid, Task::leader(pid).status()?.parent))).collect();
        // Ids wrap around, so a child may be listed before its parent.
        while let Some(index) = new.iter().position(|(_, parent)| self.members.contains(parent)) {
            self.members.insert(new.swap_remove(index).0);
        }
        let gone = self.members.difference(&all).copied().collect();
        self.members.retain(|pid| all.contains(pid));
        self.threads = self.members.iter().flat_map(|&pid| proc::threads(pid)).collect();
        self.seen = all;
        gone
    }
}
