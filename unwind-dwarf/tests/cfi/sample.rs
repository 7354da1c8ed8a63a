//! A made-up thread to unwind.

use unwind_core::{
    Arch, Code, CodeSlices, Frame, LoadBias, Register, Registers, StackSlice, Stop, Walk, Workspace,
};

use crate::build::Info;

pub(crate) const SP: u64 = 0x7_0000;
/// An address in code that has no tables.
pub(crate) const CALLER: u64 = 0x5554;

pub(crate) struct Sample<A: Arch> {
    pub(crate) registers: Registers<A>,
    start: u64,
    bytes: Vec<u8>,
}

impl<A: Arch> Sample<A> {
    /// Interrupted at `pc`, with these words from SP up.
    pub(crate) fn new(pc: u64, words: &[u64]) -> Self {
        let bytes =
            words.iter().flat_map(|word| word.to_le_bytes().into_iter().take(A::WORD as usize));
        Self { registers: Registers::new(pc, SP), start: SP, bytes: bytes.collect() }
    }

    pub(crate) fn with(mut self, register: u16, value: u64) -> Self {
        self.registers.set(Register::new(register), value);
        self
    }

    pub(crate) fn with_red_zone(mut self, word: u64) -> Self {
        self.start -= 8;
        self.bytes.splice(..0, word.to_le_bytes());
        self
    }

    /// The frames and the stop, which must be the same from the cache as without.
    pub(crate) fn walk(&self, info: &Info) -> (Vec<Frame>, Stop) {
        let regions = [Code::module(0x10..0x6000)];
        let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(self.start, &self.bytes));
        let dwarf = info.loaded_at(LoadBias::default());
        let mut workspace = Workspace::inline();
        let [cold, warm] = [(); 2].map(|()| {
            let mut buffer = [Frame::default(); 16];
            let (frames, stop) =
                Walk::new(&dwarf, &code, &stack, &self.registers, &mut workspace).fill(&mut buffer);
            (frames.to_vec(), stop)
        });
        assert_eq!(cold, warm);
        cold
    }

    pub(crate) fn addresses(&self, info: &Info) -> Vec<u64> {
        self.walk(info).0.iter().map(Frame::address).collect()
    }

    /// The registers of the first caller, or why there is none.
    pub(crate) fn caller(&self, info: &Info) -> Result<Registers<A>, Stop> {
        let regions = [Code::module(0x10..0x6000)];
        let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(self.start, &self.bytes));
        let dwarf = info.loaded_at(LoadBias::default());
        let mut workspace = Workspace::inline();
        let mut walk = Walk::new(&dwarf, &code, &stack, &self.registers, &mut workspace);
        match walk.nth(1) {
            Some(_) => Ok(*walk.registers()),
            None => Err(walk.stop().unwrap()),
        }
    }

    /// The first caller's address, how far its SP is above ours, and its frame pointer.
    pub(crate) fn step(&self, info: &Info) -> Result<(u64, u64, Option<u64>), Stop> {
        self.caller(info).map(|caller| (caller.pc(), caller.sp() - SP, caller.get(A::FP)))
    }
}
