//! This toolkit, with its default settings.

use std::ops::ControlFlow;

use unwind_core::{Arch, Frame, LoadBias, Method, StackSlice, Walk, X86_64};
use unwind_process::{AddressSpace, Module, Workspace};
use unwind_sampler::Walker;

use super::interface::{Library, MAX_FRAMES, Replayer, Tracer};
use crate::recordings::Sample;

pub(crate) struct Ours<A: Arch> {
    space: AddressSpace<A>,
    /// `None` for the default chain.
    method: Option<Method>,
    pub(crate) workspace: Workspace<A>,
    frames: Vec<Frame>,
}

impl<A: Arch> Ours<A> {
    pub(crate) fn new(space: &AddressSpace<A>, method: Option<Method>) -> Self {
        Self {
            space: space.clone(),
            method,
            workspace: Workspace::new(),
            frames: vec![Frame::default(); MAX_FRAMES],
        }
    }

    /// As `unwind` by the default chain, but frame by frame.
    pub(crate) fn iterate(&mut self, Sample { registers, stack }: &Sample<A>) -> usize {
        let stack = StackSlice::new(registers.sp(), stack);
        let walk = self.space.walk(&stack, registers, &mut self.workspace);
        self.frames.iter_mut().zip(walk).map(|(place, frame)| *place = frame).count()
    }
}

pub(super) fn replayer(libraries: &[Library]) -> Box<dyn Replayer<X86_64>> {
    let mut space = AddressSpace::new();
    for (path, bias) in libraries {
        space.add_module(&Module::open(path).unwrap(), LoadBias::new(*bias)).unwrap();
    }
    Box::new(Ours::new(&space, None))
}

impl<A: Arch> Replayer<A> for Ours<A> {
    fn reset(&mut self) {
        self.workspace = Workspace::new();
    }

    fn unwind(&mut self, Sample { registers, stack }: &Sample<A>) -> usize {
        let Self { space, method, workspace, frames } = self;
        let stack = StackSlice::new(registers.sp(), stack);
        match *method {
            None => space.walk(&stack, registers, workspace).fill(frames).0.len(),
            Some(method) => Walk::new(&space.only(method), space, &stack, registers, workspace)
                .fill(frames)
                .0
                .len(),
        }
    }

    fn address(&self, index: usize) -> u64 {
        self.frames[index].address()
    }
}

pub(crate) struct OursLive(Vec<Frame>);

impl OursLive {
    pub(crate) fn new() -> Self {
        unwind_sampler::init();
        Self(vec![Frame::default(); MAX_FRAMES])
    }
}

impl Tracer for OursLive {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        unwind_sampler::backtrace(&mut self.0[..depth]).unwrap().0.len()
    }

    fn address(&self, index: usize) -> u64 {
        self.0[index].address()
    }
}

/// Keeps only addresses, as a profiler that has its own buffer would.
pub(crate) struct OursByCallback(Vec<u64>);

impl OursByCallback {
    pub(crate) fn new() -> Self {
        Self(vec![0; MAX_FRAMES])
    }
}

impl Tracer for OursByCallback {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        let (addresses, mut count) = (&mut self.0[..depth], 0);
        let keep = |frame: Frame| {
            addresses[count] = frame.address();
            count += 1;
            if count == depth { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        Walker::new().for_each_frame_here(keep).unwrap();
        count
    }

    fn address(&self, index: usize) -> u64 {
        self.0[index]
    }
}
