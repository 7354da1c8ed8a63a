//! Samples from the kernel's ring buffers, with no perf.data in between.

use std::fmt;

use bytes::Bytes;
use unwind_core::{Arch, Architecture};
use unwind_process::linux::MapsEntry;

use crate::files::{Origin, ReferencedFiles};
use crate::format::build_ids::BuildIds;
use crate::format::event::Events;
use crate::format::record::{Comm, Mmap, Record};
use crate::format::time_order::{MAX_WAITING_BYTES, TimeOrder};
use crate::holdback::Holdback;
use crate::replay::Replay;
use crate::{Error, Event, LiveProcess, Options, Sample, Warning};

/// Makes samples of the records that you drain from the ring buffers of `perf_event_open`.
///
/// It makes no call to that interface itself, and never waits for records. They take the same path
/// as those of a [`Recording`](crate::Recording), so the samples are the same too.
///
/// Open the events with `mmap`, `comm`, `task` and `sample_id_all`, and sample `PERF_SAMPLE_TID`
/// and `PERF_SAMPLE_TIME`. The kernel reports only new mappings: for a process that already runs,
/// first give those that it has to [`map_proc_maps`](Self::map_proc_maps).
///
/// ```
/// use unwind_perf::unwind_core::{Architecture, Frame, Workspace, X86_64};
/// use unwind_perf::{Error, LiveSamples, Options};
///
/// /// `drain` gives the new bytes of each ring buffer, until the program has ended.
/// fn profile(attr: &[u8], mut drain: impl FnMut() -> Option<Vec<Vec<u8>>>) -> Result<(), Error> {
///     let mut samples = LiveSamples::<X86_64>::new(Architecture::X86_64, &Options::new())?;
///     samples.add_event(attr, &[])?;
///     let (mut workspace, mut buffer) = (Workspace::new(), [Frame::default(); 256]);
///     let mut is_running = true;
///     while is_running {
///         match drain() {
///             Some(rings) => {
///                 rings.iter().try_for_each(|records| samples.push(records, &[]))?;
///                 samples.end_round();
///             }
///             None => {
///                 samples.finish();
///                 is_running = false;
///             }
///         }
///         while let Some(sample) = samples.next_sample() {
///             println!("{:?}", sample.unwind(&mut workspace, &mut buffer));
///         }
///     }
///     Ok(())
/// }
/// ```
pub struct LiveSamples<A: Arch> {
    events: Events,
    order: TimeOrder,
    replay: Replay<A>,
    is_finished: bool,
}

impl<A: Arch> LiveSamples<A> {
    /// Starts with no events and no processes. `A` is the architecture of the sampled processes,
    /// and `kernel` is that of the kernel, which decides how their registers are numbered.
    /// Processes of the [other word size](Sample::in_other_word_size) are unwound too.
    ///
    /// # Errors
    ///
    /// [`Error::WrongArchitecture`] if that kernel does not run such processes.
    pub fn new(kernel: Architecture, options: &Options) -> Result<Self, Error> {
        if kernel != A::ID && crate::registers::narrow_guest(kernel) != Some(A::ID) {
            return Err(Error::WrongArchitecture(kernel));
        }
        let (is_live, clock_is_monotonic) = (true, false);
        let files =
            ReferencedFiles::new(options, A::ID, Origin::default(), is_live, clock_is_monotonic);
        Ok(Self {
            events: Events::default(),
            order: TimeOrder::new(MAX_WAITING_BYTES),
            replay: Replay::new(kernel, BuildIds::default(), Holdback::new(0), files),
            is_finished: false,
        })
    }

    /// Describes an event before its first record, and returns its
    /// [index](Sample::event_index).
    ///
    /// `attr` holds the bytes of its `perf_event_attr`. `ids` are what `PERF_EVENT_IOC_ID` gives for
    /// each of its descriptors. They tell events apart, so a single event needs none; several
    /// events should all sample `PERF_SAMPLE_IDENTIFIER`.
    ///
    /// # Errors
    ///
    /// [`Error::BranchRecords`] if its stacks are branch records. [`Error::LiveInput`] if `attr`
    /// is shorter than it says, or there are more than 65,536 events or 4,194,304 ids in all.
    pub fn add_event(&mut self, attr: &[u8], ids: &[u64]) -> Result<usize, Error> {
        let (event, _) =
            Event::parse(attr).ok_or(Error::LiveInput("an event's description is cut short"))?;
        if event.uses_branch_records() {
            return Err(Error::BranchRecords);
        }
        let uses_monotonic_clock = event.uses_monotonic_clock();
        let ids: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
        self.events.add(event, &ids).map_err(Error::LiveInput)?;
        self.events.mark_off_cpu();
        self.replay.files.clock_is_monotonic |= uses_monotonic_clock;
        Ok(self.events.list.len() - 1)
    }

    /// Copies the new records of one ring buffer, whose room may then go back to the kernel.
    ///
    /// `records` are the bytes from the buffer's tail on. Where they wrap around its end, the rest
    /// is in `wrapped`, which is otherwise empty. The wrap may be in the middle of a record.
    ///
    /// # Errors
    ///
    /// [`Error::LiveInput`] if the bytes are not whole records. Those before the fault are kept,
    /// and later calls work as usual.
    pub fn push(&mut self, records: &[u8], wrapped: &[u8]) -> Result<(), Error> {
        let mut rest = Bytes::from([records, wrapped].concat());
        while !rest.is_empty() {
            let record = Record::split_off(&mut rest).map_err(Error::LiveInput)?;
            self.order.add(record, &self.events);
        }
        Ok(())
    }

    /// Says that every ring buffer has been drained once more, even if all were empty.
    ///
    /// Another buffer may still hold an older record, so the samples of one round come out only
    /// when the next has ended. If over 512 MiB of records wait, the oldest come out sooner.
    pub fn end_round(&mut self) {
        self.order.end_round();
    }

    /// Says that no more records will come, so that none has to wait any longer.
    pub fn finish(&mut self) {
        self.is_finished = true;
    }

    /// The next sample in time order, or `None` if there is none whose turn has come.
    ///
    /// A sample that waits for its deferred user frames or its
    /// [time off the CPU](Event::is_off_cpu) holds up no others, and so comes late.
    pub fn next_sample(&mut self) -> Option<Sample<'_, A>> {
        while !self.replay.advance(&self.events) {
            let is_due = self.is_finished || self.order.is_oldest_due();
            if let Some(record) = is_due.then(|| self.order.pop_oldest())? {
                self.replay.add(record, &self.events);
                continue;
            }
            self.replay.end_records();
            if !self.replay.advance(&self.events) {
                self.replay.end(None);
                return None;
            }
        }
        self.replay.sample(&self.events)
    }

    /// Adds lines of a process's `/proc/PID/maps`, at once and as if each were a record.
    pub fn map_proc_maps(&mut self, pid: i32, maps: &[u8]) {
        let process = self.replay.tasks.process(pid);
        for entry in MapsEntry::parse_all(maps) {
            process.map(&Mmap::of_maps_entry(pid, &entry), None, &mut self.replay.files);
        }
    }

    /// Gives the name of a thread that ran before its events were opened.
    pub fn name_thread(&mut self, pid: i32, tid: i32, name: &str) {
        self.replay.tasks.rename(&Comm { pid, tid, is_exec: false, name: name.as_bytes() });
    }

    /// Forgets the code of a process whose `exec` or exit no record will report.
    pub fn forget_process(&mut self, pid: i32) {
        self.replay.tasks.forget_code(pid);
    }

    /// A process as the records up to the last sample have left it, for a stack that you take
    /// yourself. Its JIT code is that of `time`, on the events' clock.
    pub fn process(&mut self, pid: i32, time: u64) -> LiveProcess<'_, A> {
        let (process, files) = (self.replay.tasks.process(pid), &self.replay.files);
        process.advance_to(time, pid, files);
        process.view(files)
    }

    /// The oldest warning that has not been taken. Some come only after [`finish`](Self::finish),
    /// once the samples have ended.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.replay.files.next_warning()
    }

    /// How many samples the kernel has dropped so far.
    pub fn lost(&self) -> u64 {
        self.replay.lost()
    }
}

impl<A: Arch> fmt::Debug for LiveSamples<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveSamples").field("events", &self.events.list).finish_non_exhaustive()
    }
}
