//! Recovering the registers that a walk does not carry, for the rare frame that needs one.

use crate::unwinder::cursor::Cursor;
use crate::walk::checkpoint::Checkpoint;
use crate::walk::general::End;
use crate::{Answer, Arch, Cause, Memory, Register, Step, Unwinder, Walk};

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'_, A, U, M> {
    /// Makes `frame` the checkpoint, with the registers that were last restored.
    pub(super) fn set_checkpoint(&mut self, frame: Cursor) {
        frame.store(&mut self.registers.caller);
        self.registers.full = self.registers.caller;
        self.checkpoint = Checkpoint::Later(frame);
    }

    /// Walks again from the checkpoint to the present frame, this time with every register.
    #[cold]
    pub(super) fn recover_registers(&mut self) {
        let observer = self.context.options.observer.take();
        while self.checkpoint.depth() < self.at.depth {
            let from = match self.checkpoint {
                Checkpoint::First(registers) => Cursor::start(registers, self.memory),
                Checkpoint::Later(frame) => frame,
            };
            let file = &mut *self.registers;
            let registers = self.checkpoint.initial_registers().unwrap_or(&file.full);
            let mut step =
                Step::new(&self.context, self.memory, &from, registers, &mut file.caller);
            step.wants_registers = true;
            let answer = step.ask(|step| self.unwinder.step(step, self.scratch));
            let next = step.next;
            let has_strayed =
                next.depth == self.at.depth && (next.pc, next.sp) != (self.at.pc, self.at.sp);
            if matches!(answer, Answer::Rule(_) | Answer::Caller(_)) && !has_strayed {
                self.set_checkpoint(next);
            } else {
                self.registers.caller.forget_all();
                self.set_checkpoint(self.at);
            }
        }
        self.context.options.observer = observer;
    }

    /// The step that lacked a register, once more.
    ///
    /// Hand-written code may keep its frame's base in a scratch register during a call, since it
    /// knows that its callee leaves that alone. No table says so, and therefore it is a guess.
    #[cold]
    pub(super) fn step_with_all_registers(&mut self) -> Result<(), End> {
        let of_callee = self.checkpoint.initial_registers().filter(|_| self.at.depth == 1);
        self.recover_registers();
        let outcome = self.step();
        let (Err(End::Lost(Cause::UnknownRegister)), Some(of_callee), Some(code)) =
            (&outcome, of_callee, self.context.code_of(&self.at))
        else {
            return outcome;
        };
        let known = self.registers.full;
        for register in (0..A::GENERAL_REGISTERS).map(Register::new) {
            let is_scratch = !code.abi().callee_saved(A::ID).contains(&register)
                && ![Some(A::SP), A::LR].contains(&Some(register));
            if is_scratch && known.get(register).is_none() {
                self.registers.full.assign(register, of_callee.get(register));
            }
        }
        // The walk could not recover the caller's registers later, without this guess.
        let mut step = self.registers.step(&self.context, self.memory, &self.at, &self.checkpoint);
        step.wants_registers = true;
        let answer = step.ask(|step| self.unwinder.step(step, self.scratch));
        let next = Cursor { is_guessed: true, ..step.next };
        if !matches!(answer, Answer::Rule(_) | Answer::Caller(_)) {
            self.registers.full = known;
            return outcome;
        }
        self.at = next;
        self.set_checkpoint(next);
        Ok(())
    }
}
