//! Machine code in hexadecimal, for the heuristics' tests.

use core::sync::atomic::{AtomicBool, Ordering};
use std::vec::Vec;

use unwind_core::{
    Answer, Arch, Code, CodeSlices, Registers, StackSlice, Step, Unwinder, Walk, Workspace,
};

use crate::isa::effect::Instruction;
use crate::isa::{Isa, Position, Reader};

pub(crate) struct Listing {
    bytes: Vec<u8>,
    mark: Position,
}

impl Listing {
    pub(crate) const START: u64 = 0x1000;

    /// Each group of digits is one little-endian unit, or bytes in order on x86-64. `|` marks a place.
    pub(crate) fn new(isa: Isa, text: &str) -> Self {
        let (mut bytes, mut mark) = (Vec::new(), Position::new(Self::START, isa));
        for group in text.split_whitespace() {
            let digits = (0..group.len()).step_by(2);
            let unit = digits.map(|at| u8::from_str_radix(&group[at..at + 2], 16).unwrap());
            match group {
                "|" => mark.address += bytes.len() as u64,
                _ if isa.pushes_arguments() => bytes.extend(unit),
                _ => bytes.extend(unit.rev()),
            }
        }
        Self { bytes, mark }
    }

    pub(crate) fn mark(&self) -> Position {
        self.mark
    }

    fn code(&self) -> Code<'_> {
        Code::module(Self::START..Self::START + self.bytes.len() as u64).with_bytes(&self.bytes)
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader::of(self.mark.isa, &self.code())
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = Instruction> {
        let mut at = Position::new(Self::START, self.mark.isa);
        core::iter::from_fn(move || {
            self.reader().decode(at.isa, at.address).inspect(|next| _ = at.advance(next))
        })
    }

    /// Calls `check` with the question about a frame in this code.
    pub(crate) fn at_frame<A: Arch>(
        &self,
        registers: &Registers<A>,
        stack: &[u8],
        check: impl Fn(&mut Step<'_, A>) + Sync,
    ) {
        let (regions, stack) = ([self.code()], StackSlice::new(registers.sp(), stack));
        let (code, checker) = (CodeSlices::new(&regions), Checker(check, AtomicBool::new(false)));
        Walk::new(&checker, &code, &stack, registers, &mut Workspace::inline()).nth(1);
        assert!(checker.1.into_inner(), "the check did not run");
    }
}

struct Checker<F>(F, AtomicBool);

impl<A: Arch, F: Fn(&mut Step<'_, A>) + Sync> Unwinder<A> for Checker<F> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        self.0(step);
        self.1.store(true, Ordering::Relaxed);
        Answer::Root
    }
}
