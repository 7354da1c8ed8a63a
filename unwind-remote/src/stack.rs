//! One thread's stack at one moment, with all that it takes to name its frames.

use std::fmt;

use stack_merge::{JitCode, JitFunction};
use unwind_core::{Arch, CodeMap, Frame, Stop};
use unwind_perf::JitSymbols;
use unwind_process::{AddressSpace, Mapping, Runtime};

/// One thread's stack at one moment.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub(crate) pid: i32,
    pub(crate) tid: i32,
    pub(crate) thread_name: &'a str,
    pub(crate) time: u64,
    pub(crate) weight: u64,
    pub(crate) frames: &'a [Frame],
    pub(crate) stop: Stop,
    pub(crate) space: &'a dyn AnySpace,
    pub(crate) jit_symbols: Option<&'a JitSymbols>,
}

/// An address space of any architecture.
pub(crate) trait AnySpace: CodeMap {
    fn mapping_at(&self, address: u64) -> Option<Mapping<'_>>;
    fn runtime(&self) -> Option<Runtime>;
}

impl<A: Arch> AnySpace for AddressSpace<A> {
    fn mapping_at(&self, address: u64) -> Option<Mapping<'_>> {
        self.mapping_at(address)
    }

    fn runtime(&self) -> Option<Runtime> {
        self.runtime()
    }
}

impl<'a> Stack<'a> {
    /// The process.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// The thread.
    pub fn tid(&self) -> i32 {
        self.tid
    }

    /// The thread's name at the time.
    pub fn thread_name(&self) -> &'a str {
        self.thread_name
    }

    /// When it was taken, in nanoseconds of `CLOCK_MONOTONIC`; 0 for a core file.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// The nanoseconds that a recorder's sample stands for, and otherwise 1.
    pub fn weight(&self) -> u64 {
        self.weight
    }

    /// The frames, youngest first.
    pub fn frames(&self) -> &'a [Frame] {
        self.frames
    }

    /// Why they end.
    pub fn stop(&self) -> Stop {
        self.stop
    }

    /// The module whose code holds `address`. For a frame, give its lookup address.
    pub fn mapping_at(&self, address: u64) -> Option<Mapping<'a>> {
        self.space.mapping_at(address)
    }

    /// The names of generated code, from the perf map or the jitdump of a running process.
    pub fn jit_symbols(&self) -> Option<&'a JitSymbols> {
        self.jit_symbols
    }

    /// The runtime that has probably generated code in its process.
    pub fn runtime(&self) -> Option<Runtime> {
        self.space.runtime()
    }

    /// Adds it to a profile, with its time and weight.
    #[cfg(feature = "profile")]
    pub fn add_to(&self, profile: &mut unwind_profile::Profile) {
        use unwind_profile::{Sample, StackFrame};

        let locate =
            |address| self.mapping_at(address).map(|it| (it.module(), it.file_address(address)));
        let merged = stack_merge::Merge::new(self.frames, self.stop).jit_code(self);
        let sample = Sample::new(self.pid as u32, self.tid as u32, self.thread_name);
        profile.add_sample(
            sample.at(self.time).with_weight(self.weight),
            merged.map(|frame| StackFrame::merged(frame, locate)),
        );
    }
}

/// With this, a [`Merge`](stack_merge::Merge) of the frames names and folds JIT code.
impl JitCode for Stack<'_> {
    fn contains(&self, address: u64) -> bool {
        self.mapping_at(address).is_none()
            && (self.space.code_at(address).is_some() || self.function(address, 0).is_some())
    }

    fn function(&self, address: u64, depth: usize) -> Option<JitFunction<'_>> {
        Some(self.jit_symbols?.find(address).filter(|_| depth == 0)?.function_at(address))
    }
}

impl fmt::Debug for Stack<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, tid, frames, stop, .. } = self;
        let mut fields = f.debug_struct("Stack");
        fields.field("pid", pid).field("tid", tid).field("frames", frames).field("stop", stop);
        fields.finish_non_exhaustive()
    }
}
