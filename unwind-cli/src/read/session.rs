//! One pass over a recording's samples.

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use unwind_core::Arch;
use unwind_perf::{Recording, Sample};

use super::Input;
use super::events::{self, ShownEvent};
use crate::message::{print_message, progress_bar};

/// An open recording, and which of its samples are wanted.
pub(crate) struct Session {
    pub(crate) recording: Recording,
    input: Input,
    /// One for each of the recording's events.
    pub(crate) events: Vec<ShownEvent>,
    pub(super) progress: ProgressBar,
}

/// Whether to go on to the next sample.
pub(crate) type Flow = std::ops::ControlFlow<()>;

impl Input {
    /// Opens the recording that the command line names.
    pub(crate) fn open(&self) -> Result<Session> {
        let recording = self.open_recording()?;
        let events = events::select(recording.events(), self.selection.event.as_deref())
            .with_context(|| self.name())?;
        Ok(Session { recording, input: self.clone(), events, progress: ProgressBar::hidden() })
    }
}

impl Session {
    /// Draws a progress bar if stderr is a terminal.
    pub(crate) fn with_progress(mut self) -> Self {
        self.progress = progress_bar(self.recording.size());
        self
    }

    /// Visits the wanted samples, each with its place among all of them, and prints the warnings.
    /// Returns how many samples the kernel lost.
    pub(crate) fn for_each_sample<A: Arch>(
        self,
        mut visit: impl FnMut(u64, &Sample<'_, A>) -> Result<Flow>,
    ) -> Result<u64> {
        let Self { recording, input, events, progress } = self;
        let mut samples = recording.samples::<A>(&input.binaries.options())?;
        let (mut seen, mut wanted) = (0, 0);
        // The times of the first sample and of the latest.
        let mut span = (0, 0);
        let mut flow = Flow::Continue(());
        while flow.is_continue() {
            match samples.next_sample().with_context(|| input.name())? {
                Some(sample) => {
                    if seen == 0 {
                        span.0 = sample.time();
                        input.selection.check_span(span.0)?;
                    }
                    span.1 = span.1.max(sample.time());
                    if events[sample.event_index()].is_wanted
                        && input.selection.allows(&sample, span.0)
                    {
                        flow = visit(seen, &sample)?;
                        wanted += 1;
                    }
                    seen += 1;
                }
                None => flow = Flow::Break(()),
            }
            while let Some(warning) = samples.next_warning() {
                print_message("warning", warning);
            }
            if seen % 256 == 0 {
                progress.set_position(samples.bytes_read());
            }
        }
        let name = input.name();
        ensure!(
            seen > 0,
            "{name} has no samples; record for longer, or at a higher frequency (-F)"
        );
        ensure!(
            wanted > 0,
            "none of the {seen} samples in {name} matches {}",
            input.selection.describe(span)
        );
        Ok(samples.lost())
    }
}
