//! Asking about a frame as it would be after some more instructions.

use crate::unwinder::cursor::Cursor;
use crate::{Answer, Arch, Memory, Registers, Step, Unwinder};

impl<A: Arch> Step<'_, A> {
    /// Whether the frame is only [supposed](Self::suppose), or stands for
    /// [every frame at its address](crate::Workspace::answer_for_address). Its stack is then no
    /// evidence of anything.
    #[inline]
    pub fn is_supposed(&self) -> bool {
        self.is_supposed
    }

    /// Asks another unwinder about the frame as it would be with other registers and memory.
    ///
    /// This is for adapters that run the code forward. The answer is not checked; what the
    /// unwinder restores counts as restored by this step, and what it reads as read.
    pub fn suppose<U: Unwinder<A> + ?Sized>(
        &mut self,
        registers: &Registers<A>,
        memory: Option<&dyn Memory>,
        unwinder: &U,
        scratch: &mut U::Scratch,
    ) -> Answer {
        let memory = memory.unwrap_or(self.memory);
        let at = Cursor { top: self.at.top, ..Cursor::start(registers, &memory) };
        self.caller.forget_all();
        let mut supposed = Step::new(self.context, memory, &at, registers, self.caller);
        supposed.has_all_registers = self.has_all_registers;
        supposed.wants_registers = self.wants_registers;
        supposed.is_supposed = true;
        let answer = unwinder.step(&mut supposed, scratch);
        self.read_sample.set(self.read_sample.get() | supposed.read_sample.get());
        self.lacked_register.set(self.lacked_register.get() | supposed.lacked_register.get());
        answer
    }
}
