//! The arguments that say which samples of a recording are wanted.

use anyhow::{Result, ensure};
use unwind_core::Arch;
use unwind_perf::Sample;

use super::time::{Bound, seconds};

/// The kernel keeps this many bytes of a thread's name.
const THREAD_NAME_LEN: usize = 15;

#[derive(clap::Args, Clone)]
#[group(skip)]
pub(super) struct Selection {
    /// Only the samples of these processes
    #[arg(long, value_delimiter = ',', help_heading = "Samples")]
    pid: Vec<i32>,
    /// Only the samples of these threads
    #[arg(long, value_delimiter = ',', help_heading = "Samples")]
    tid: Vec<i32>,
    /// Only the samples of threads with this name; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Samples")]
    thread: Vec<String>,
    /// Only the samples of this event, such as `cycles` or `page-faults`
    #[arg(long, value_name = "NAME", help_heading = "Samples")]
    pub(super) event: Option<String>,
    /// Only the samples from this time on: as `unwind script` prints it, or after the first
    /// sample, such as `2s` or `500ms`
    #[arg(long, value_name = "TIME", value_parser = Bound::parse, help_heading = "Samples")]
    from: Option<Bound>,
    /// Only the samples up to this time
    #[arg(long, value_name = "TIME", value_parser = Bound::parse, help_heading = "Samples")]
    to: Option<Bound>,
}

impl Selection {
    /// Whether the sample is wanted, if its event is. The recording's first sample was at `start`.
    pub(super) fn allows<A: Arch>(&self, sample: &Sample<'_, A>, start: u64) -> bool {
        let allows = |ids: &[i32], id| ids.is_empty() || ids.contains(&id);
        let is_its_name = |name: &String| {
            let kept = name.as_bytes().get(..THREAD_NAME_LEN).map(String::from_utf8_lossy);
            name == sample.thread_name() || kept.as_deref() == Some(sample.thread_name())
        };
        allows(&self.pid, sample.pid())
            && allows(&self.tid, sample.tid())
            && (self.thread.is_empty() || self.thread.iter().any(is_its_name))
            && self.from.is_none_or(|from| from.on_clock(start) <= sample.time())
            && self.to.is_none_or(|to| sample.time() <= to.on_clock(start))
    }

    pub(super) fn check_span(&self, start: u64) -> Result<()> {
        let Some((from, to)) = self.from.zip(self.to) else { return Ok(()) };
        let (from, to) = (from.on_clock(start), to.on_clock(start));
        ensure!(from <= to, "--from ({}) is later than --to ({})", seconds(from), seconds(to));
        Ok(())
    }

    /// The options that were given, for a message that says that no sample matches them.
    pub(super) fn describe(&self, (first, last): (u64, u64)) -> String {
        let options = [
            ("--pid", !self.pid.is_empty()),
            ("--tid", !self.tid.is_empty()),
            ("--thread", !self.thread.is_empty()),
            ("--event", self.event.is_some()),
            ("--from", self.from.is_some()),
            ("--to", self.to.is_some()),
        ];
        let given: Vec<_> = options.iter().filter(|(_, is_given)| *is_given).map(|o| o.0).collect();
        let hint = match self.from.or(self.to) {
            Some(_) => format!("the samples lie from {} to {}", seconds(first), seconds(last)),
            None => "`unwind report` lists the processes and threads".into(),
        };
        format!("{}; {hint}", given.join(" and "))
    }
}
