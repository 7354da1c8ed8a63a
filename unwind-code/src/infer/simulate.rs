//! Putting one sample's registers and stack into symbolic values, where no rule will do.

use core::ops::Range;

use unwind_core::{Answer, Arch, Caller, Cause, Memory, Method, Register, Registers, Step};

use crate::infer::finding::Finding;
use crate::infer::inner::Inner;
use crate::machine::path::Path;
use crate::machine::state::{State, members};
use crate::machine::value::{INDIRECT, Root, Value, general_registers, number};

/// Evaluates values in the sample that a step is about.
#[derive(Clone, Copy)]
struct Sample<'a, 'b, A: Arch> {
    step: &'a Step<'b, A>,
    indirect: Option<(Root, i32)>,
}

impl<A: Arch> Sample<'_, '_, A> {
    fn sum(self, root: Root, offset: i32) -> Result<u64, Cause> {
        let base = match (root, self.indirect) {
            (..INDIRECT, _) => self.step.register(Register::new(root.into()))?,
            (INDIRECT, Some((from @ ..INDIRECT, slot))) => {
                self.step.read_word(self.sum(from, slot)?)?
            }
            _ => return Err(Cause::UnknownRegister),
        };
        Ok(base.wrapping_add_signed(offset.into()))
    }

    fn value(self, value: Value) -> Result<u64, Cause> {
        match value {
            Value::Constant(constant) => Ok(i64::from(constant) as u64),
            Value::Sum(root, offset) => self.sum(root, offset),
            Value::Loaded(root, offset) => self.step.read_word(self.sum(root, offset)?),
            Value::Unknown | Value::Dead => Err(Cause::UnknownRegister),
        }
    }
}

/// Gives the caller's callee-saved registers to the walk.
pub(crate) fn restore<A: Arch>(step: &mut Step<'_, A>, finding: &Finding) {
    members(finding.untouched).for_each(|register| step.keep(Register::new(register.into())));
    for (value, register) in finding.saved_registers::<A>() {
        let sample = Sample { step, indirect: finding.indirect };
        let is_carried = register == A::FP || Some(register) == A::THUMB_FP;
        let restored = match value {
            Value::Sum(from, 0) if from == number(register) => None,
            _ if !is_carried && !step.wants_registers() => continue,
            // The prologue has set the frame pointer, and is yet to fill this slot.
            Value::Loaded(root, slot)
                if root != number(A::SP)
                    && matches!((sample.sum(root, slot), step.register(A::SP)), (Ok(slot), Ok(sp)) if slot < sp) =>
            {
                None
            }
            _ => Some(sample.value(value)),
        };
        match restored {
            None => step.keep(register),
            Some(Ok(value)) => step.restore(register, value),
            Some(Err(_)) => {}
        }
    }
}

/// The caller that a finding gives in this sample.
pub(crate) fn caller<A: Arch>(step: &mut Step<'_, A>, finding: &Finding) -> Result<Answer, Cause> {
    let sample = Sample { step, indirect: finding.indirect };
    let sp = sample.sum(finding.sp.0, finding.sp.1)?;
    let caller = Caller::new(Method::CodeAnalysis, sample.value(finding.return_address)?, sp);
    restore(step, finding);
    Ok(Answer::Caller(if finding.is_sp_exact { caller } else { caller.with_inexact_sp() }))
}

/// Tells a state at the start of a path what only the sample knows: how far the frame pointer is
/// from SP, and the small numbers in scratch registers, such as the size of a large frame.
pub(crate) fn seed<A: Arch>(step: &Step<'_, A>, state: &mut State) {
    for register in general_registers::<A>().map(|number| Register::new(number.into())) {
        let (index, Ok(value)) = (number(register), step.register(register)) else { continue };
        let to_signed = |value: u64| {
            if A::WORD == 4 { Some(value as i32) } else { i32::try_from(value as i64).ok() }
        };
        let is_small = |value: &i32| value.unsigned_abs() < 1 << 24;
        let from_sp = step
            .register(A::SP)
            .ok()
            .and_then(|sp| to_signed(value.wrapping_sub(sp)))
            .filter(is_small);
        match (from_sp, to_signed(value).filter(is_small)) {
            (Some(distance), _) if register == A::FP => {
                state.set::<A>(index, Value::Sum(number(A::SP), distance))
            }
            _ if register == A::SP || Some(register) == A::LR || state.is_callee_saved(index) => {}
            (_, Some(constant)) => state.set::<A>(index, Value::Constant(constant)),
            _ => {}
        }
    }
}

/// The stack as it would be at the end of a path.
struct Overlay<'a> {
    stack: &'a dyn Memory,
    written: &'a [(u64, Option<u64>)],
}

impl Overlay<'_> {
    fn written(&self, address: u64) -> Option<Option<u64>> {
        self.written.iter().find(|(slot, _)| *slot == address).map(|(_, value)| *value)
    }
}

impl Memory for Overlay<'_> {
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.written(address)
            .map_or_else(|| self.stack.read_u32(address), |value| value.map(|value| value as u32))
    }

    fn read_u64(&self, address: u64) -> Option<u64> {
        self.written(address).unwrap_or_else(|| self.stack.read_u64(address))
    }

    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        self.stack.stack_at(sp)
    }
}

/// Room for the registers and stack that an inner unwinder is shown.
pub(crate) struct Simulation<A: Arch> {
    registers: Registers<A>,
    written: arrayvec::ArrayVec<(u64, Option<u64>), 20>,
}

impl<A: Arch> Simulation<A> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { registers: Registers::new(0, 0), written: arrayvec::ArrayVec::new() }
    }

    /// Asks about the frame `at` which a path has ended: by its address alone, or if that will not
    /// do, with the sample's values.
    pub(crate) fn ask(
        &mut self,
        step: &mut Step<'_, A>,
        path: &Path,
        at: Registers<A>,
        inner: &mut dyn Inner<A>,
    ) -> Answer {
        self.registers = at;
        match inner.suppose(step, &self.registers, None) {
            answer @ (Answer::Rule(_) | Answer::Root | Answer::NotMine) => answer,
            _ => self.ask_again_about_sample(step, path, inner).into(),
        }
    }

    /// Asks about the same frame, with the registers and stack that the sample would have there.
    pub(crate) fn ask_again_about_sample(
        &mut self,
        step: &mut Step<'_, A>,
        path: &Path,
        inner: &mut dyn Inner<A>,
    ) -> Result<Answer, Cause> {
        let (state, sample) = (&path.state, Sample { step, indirect: path.state.indirect });
        // After an `alloca` SP is not known, but then the frame is found from another register.
        let sp = sample.value(state.sp::<A>()).or_else(|_| step.register(A::SP))?;
        self.registers.set(A::SP, sp);
        for &register in state.callee_saved::<A>() {
            if let Ok(value) = sample.value(state.get(number(register))) {
                self.registers.set(register, value);
            }
        }
        self.written.clear();
        for slot in state.slots() {
            if let Ok(address) = sample.sum(slot.root, slot.offset) {
                let _ = self.written.try_push((address, sample.value(slot.value).ok()));
            }
        }
        let overlay = Overlay { stack: step.memory(), written: &self.written };
        Ok(inner.suppose(step, &self.registers, Some(&overlay)))
    }
}
