//! The code of running processes, kept in the model that perf's records keep up too.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use unwind_core::{Arch, CodeMap};
use unwind_perf::LiveSamples;
use unwind_process::linux::MapsEntry;

use crate::os::clock;
use crate::os::perf_events::Attributes;
use crate::os::proc::{Program, Task};
use crate::{Error, Options, Warning};

/// A new library shows by the walk that fails in it. One in another's place shows only in the maps.
const MAPS_LIFETIME: Duration = Duration::from_millis(100);

pub(crate) struct LiveCode<A: Arch> {
    pub(crate) samples: LiveSamples<A>,
    /// For the processes that are known from `/proc`.
    maps: HashMap<i32, Maps>,
    /// When the processes that are known from records were last searched for missing code.
    searched: HashMap<i32, Instant>,
}

struct Maps {
    text: Vec<u8>,
    read_at: Instant,
    program: Program,
}

impl<A: Arch> LiveCode<A> {
    pub(crate) fn new(attributes: Attributes, options: &Options) -> Result<Self, Error> {
        let mut samples = LiveSamples::new(attributes.kernel, options).map_err(io::Error::other)?;
        samples.add_event(&attributes.bytes(), &[]).map_err(io::Error::other)?;
        Ok(Self { samples, maps: HashMap::new(), searched: HashMap::new() })
    }

    /// Reads the mappings of a thread's process, unless that was done lately for the same `program`.
    pub(crate) fn keep_fresh(&mut self, task: Task, program: Program) {
        let is_fresh =
            |maps: &Maps| maps.program == program && maps.read_at.elapsed() < MAPS_LIFETIME;
        if !self.maps.get(&task.pid).is_some_and(is_fresh) {
            self.read_maps(task);
        }
    }

    /// Reads them now, and says whether there is new code.
    pub(crate) fn read_maps(&mut self, task: Task) -> bool {
        let (Some(status), Ok(text)) = (task.status(), task.maps()) else { return false };
        let before = self.maps.remove(&task.pid).filter(|maps| maps.program == status.program);
        if before.is_none() {
            self.samples.forget_process(task.pid);
        }
        let known: HashSet<_> = before.iter().flat_map(|maps| lines(&maps.text)).collect();
        let new = lines(&text).filter(|line| !known.contains(line)).collect::<Vec<_>>().concat();
        self.samples.map_proc_maps(task.pid, &new);
        self.maps.insert(task.pid, Maps { text, read_at: Instant::now(), program: status.program });
        MapsEntry::parse_all(&new).any(|entry| entry.is_executable())
    }

    /// Adds the code that no record has told of. With a full buffer the kernel drops such records,
    /// and it says so only once that processor has another one to write. Says if there was any.
    pub(crate) fn add_missing_code(&mut self, task: Task) -> bool {
        self.searched.retain(|_, time| time.elapsed() < MAPS_LIFETIME);
        let Entry::Vacant(searched) = self.searched.entry(task.pid) else { return false };
        searched.insert(Instant::now());
        let text = task.maps().unwrap_or_default();
        let process = self.samples.process(task.pid, clock::now());
        let is_unknown = |address| process.address_space().code_at(address).is_none();
        let is_missing = |entry: MapsEntry<'_>| {
            let Range { start, end } = entry.range();
            // Generated code grows at its ends, whereas those of a file's pages need not be code.
            let has_grown =
                entry.name().is_anonymous() && (is_unknown(start) || is_unknown(end - 1));
            entry.is_executable() && (has_grown || is_unknown(start.midpoint(end)))
        };
        let missing: Vec<_> =
            lines(&text).filter(|line| MapsEntry::parse_all(line).any(is_missing)).collect();
        self.samples.map_proc_maps(task.pid, &missing.concat());
        !missing.is_empty()
    }

    pub(crate) fn forget(&mut self, pid: i32) {
        self.maps.remove(&pid);
        self.samples.forget_process(pid);
    }

    /// Lost samples are counted elsewhere, and the advice on them is for users of perf.
    pub(crate) fn take_warnings(&mut self) -> Vec<Warning> {
        let warnings = std::iter::from_fn(|| self.samples.next_warning());
        warnings
            .filter(|it| !matches!(it, unwind_perf::Warning::Lost { .. }))
            .map(Warning::Files)
            .collect()
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}
