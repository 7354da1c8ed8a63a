//! Gives a recording's samples to an unwinder.

use std::iter::successors;

use unwind_core::{
    Arch, Code, CodeMap, Frame, FrameKind, Method, Register, Registers, StackPointer, Unwinder,
    Version, Walk, Workspace,
};
use unwind_process::{AddressSpace, Module};

use crate::recording::{BLOCK, StoredSample};
use crate::{Error, Recording, Sample, Score};

impl Recording {
    /// Each sample with its true stack, youngest frame first.
    ///
    /// A sample holds what `perf record` would give: all registers, the stack from SP up with no
    /// red zone, and no word on whether the leaf is Thumb code.
    ///
    /// # Errors
    /// If `A` is not the recording's architecture.
    pub fn samples<A: Arch>(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = (Sample<A>, Vec<Frame>)>, Error> {
        self.expect::<A>()?;
        Ok(self.contents.samples.iter().map(|stored| {
            let sample = self.unpack(stored);
            let truth = self.true_stack(sample.registers(), stored.caller);
            (sample, truth)
        }))
    }

    /// Walks every sample with `unwinder`, through one workspace, and compares it with the truth.
    ///
    /// # Errors
    /// If `A` is not the recording's architecture.
    pub fn score<A: Arch, U: Unwinder<A> + ?Sized>(
        &self,
        unwinder: &U,
        code: &dyn CodeMap,
    ) -> Result<Score, Error> {
        let mut workspace = Workspace::new();
        let mut score = Score::default();
        for (sample, truth) in self.samples::<A>()? {
            // One frame too many is enough to be wrong.
            let mut buffer = vec![Frame::default(); truth.len() + 1];
            let memory = sample.memory();
            let (frames, stop) =
                Walk::new(unwinder, code, &memory, sample.registers(), &mut workspace)
                    .fill(&mut buffer);
            score.add(&truth, frames, stop);
        }
        Ok(score)
    }

    /// The program's code with its symbols and tables: both the code map and the default chain.
    ///
    /// # Errors
    /// If `A` is not the recording's architecture, or one of its files cannot be loaded.
    pub fn address_space<A: Arch>(&self) -> Result<AddressSpace<A>, Error> {
        self.expect::<A>()?;
        let mut space = AddressSpace::new();
        for image in self.images() {
            match image.bias() {
                Some(bias) => Module::from_bytes(image.name(), image.bytes.clone())
                    .and_then(|module| space.add_module(&module, bias))
                    .map_err(|_| Error::Damaged)?,
                None => image
                    .mappings()
                    .for_each(|(range, _)| space.map_code(range.start, image.bytes.clone())),
            }
        }
        Ok(space)
    }

    fn expect<A: Arch>(&self) -> Result<(), Error> {
        let recorded = self.architecture();
        if A::ID == recorded { Ok(()) } else { Err(Error::Architecture(recorded)) }
    }

    fn unpack<A: Arch>(&self, stored: &StoredSample) -> Sample<A> {
        let mut registers = Registers::new(0, 0);
        for (number, &value) in (0..).zip(&stored.registers) {
            registers.set(Register::new(number), value);
        }
        let (blocks, _) = self.contents.blocks.as_chunks::<BLOCK>();
        stored.stacks.iter().fold(Sample::new(registers), |sample, copy| {
            let whole: Vec<_> = copy.blocks.iter().map(|&index| blocks[index as usize]).collect();
            let bytes = whole.as_flattened().get(copy.start as usize % BLOCK..);
            sample.with_stack(copy.start, bytes.unwrap_or_default().to_vec())
        })
    }

    fn true_stack<A: Arch>(&self, leaf: &Registers<A>, caller: Option<u32>) -> Vec<Frame> {
        let at = |index: Option<u32>| Some(self.contents.callers[index? as usize]);
        let callers = successors(at(caller), |caller| at(caller.parent)).map(|caller| {
            let sp = caller.sp.map_or(StackPointer::Unknown, StackPointer::Exact);
            let kind = if caller.interrupted { FrameKind::Instruction } else { FrameKind::Return };
            Frame::new(caller.address, sp, kind, Method::Custom)
        });
        let sp = StackPointer::Exact(leaf.sp());
        [Frame::new(leaf.pc(), sp, FrameKind::Instruction, Method::Registers)]
            .into_iter()
            .chain(callers)
            .collect()
    }
}

impl CodeMap for Recording {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        self.images().iter().find_map(|image| {
            let (range, offset) = image.mappings().find(|(range, _)| range.contains(&address))?;
            let code =
                if image.bias.is_some() { Code::module(range) } else { Code::anonymous(range) };
            Some(
                code.with_abi(image.abi())
                    .with_bytes(image.bytes.get(usize::try_from(offset).ok()?..)?),
            )
        })
    }

    fn version(&self) -> Version {
        self.version
    }
}
