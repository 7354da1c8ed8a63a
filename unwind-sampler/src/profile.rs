//! From stacks and recordings to names and profiles.

use stack_merge::MergedFrame;
use unwind_core::FileAddress;
use unwind_process::Module;
use unwind_profile::{Profile, StackFrame, Symbolizer, Unit};

use crate::{Clock, Recording, Stack};

impl Stack {
    /// The name of every [merged](Self::merged) frame and inlined function, root first.
    ///
    /// ```
    /// use unwind_sampler::{Stack, unwind_profile::Symbolizer};
    ///
    /// let names = Stack::capture()?.names(&mut Symbolizer::new());
    /// assert!(names.iter().any(|name| name == "main"));
    /// # Ok::<(), unwind_sampler::Unavailable>(())
    /// ```
    pub fn names(&self, symbolizer: &mut Symbolizer) -> Vec<String> {
        let mut names = Vec::new();
        for merged in self.merged() {
            let native = match merged {
                MergedFrame::Instruction(frame) | MergedFrame::ReturnAddress(frame) => frame,
                other => {
                    names.push(other.to_string());
                    continue;
                }
            };
            match self.locate(native.lookup_address()) {
                Some((module, address)) => {
                    let functions = symbolizer.name(module, address).functions().iter().rev();
                    names.extend(functions.map(|function| function.name().to_owned()));
                }
                None => names.push("[unknown]".into()),
            }
        }
        names
    }

    /// The frames as [`Profile::add_sample`] takes them.
    pub fn profile_frames(&self) -> impl Iterator<Item = StackFrame<'_>> {
        self.merged().map(|frame| StackFrame::merged(frame, |address| self.locate(address)))
    }

    fn locate(&self, address: u64) -> Option<(&Module, FileAddress)> {
        self.mapping_at(address).map(|mapping| (mapping.module(), mapping.file_address(address)))
    }
}

impl Recording {
    /// A profile with names for every frame, weighed in nanoseconds, ready to be saved.
    pub fn to_profile(&self, title: &str) -> Profile {
        let unit = match self.clock() {
            Clock::Cpu => Unit::CpuNanoseconds,
            Clock::Wall | Clock::External => Unit::WallNanoseconds,
        };
        let first = self.samples().first().map(|sample| sample.time()).unwrap_or_default();
        let mut profile = Profile::new(title)
            .with_unit(unit)
            .with_interval(self.mean_weight())
            .with_start_time(self.start_time() + first)
            .with_timeline(true);
        self.add_to(&mut profile);
        profile
    }

    /// Adds the samples to a profile, such as one that [`to_profile`](Self::to_profile) made of an
    /// earlier recording.
    pub fn add_to(&self, profile: &mut Profile) {
        let process = std::process::id();
        for sample in self.samples() {
            let header =
                unwind_profile::Sample::new(process, sample.thread().get(), sample.thread_name())
                    .at((self.origin + sample.time()).as_nanos() as u64)
                    .with_weight(sample.weight().as_nanos() as u64);
            profile.add_sample(header, sample.stack().profile_frames());
        }
    }
}
