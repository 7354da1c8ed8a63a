//! The question that an unwinder is asked.

use core::cell::Cell;
use core::fmt;

use crate::model::memory::read_word;
use crate::unwinder::context::Context;
use crate::unwinder::cursor::Cursor;
use crate::{
    Abi, Answer, Arch, Cause, Code, CodeMap, FrameKind, Memory, Note, Register, Registers,
};

/// One frame, as an [`Unwinder`](crate::Unwinder) sees it.
///
/// The address, kind, Thumb state and code are the same in every sample that has this frame.
/// Registers and memory are not: an answer given after reading them is not cached.
pub struct Step<'a, A: Arch> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) memory: &'a dyn Memory,
    pub(crate) at: &'a Cursor,
    pub(crate) registers: &'a Registers<A>,
    pub(crate) caller: &'a mut Registers<A>,
    /// Whether `registers` holds all that can be known, and not just what the cursor carries.
    pub(crate) has_all_registers: bool,
    pub(crate) wants_registers: bool,
    /// The frame is one that an adapter supposes, so answers about it are not checked.
    pub(crate) is_supposed: bool,
    /// A rule that can be cached is passed on unchecked, for the fast walk to check.
    pub(crate) defers_rules: bool,
    /// Whether any answer was passed on like that.
    pub(crate) deferred: bool,
    /// Whether anyone has read a register or the stack, so that the answer must not be cached.
    pub(crate) read_sample: Cell<bool>,
    /// Whether anyone has asked for a register that the walk has not recovered.
    pub(crate) lacked_register: Cell<bool>,
    /// Whether the answer might have been another, had the caller made a direct call.
    pub(crate) checks_direct_calls: bool,
    /// The last answer given, if it may be cached.
    pub(crate) cacheable: Option<Answer>,
    /// The last answer that passed the checks; `next` is then the frame that it leads to.
    pub(crate) accepted: Option<Answer>,
    pub(crate) next: Cursor,
}

impl<'a, A: Arch> Step<'a, A> {
    #[inline]
    pub(crate) fn new(
        context: &'a Context<'a>,
        memory: &'a dyn Memory,
        at: &'a Cursor,
        registers: &'a Registers<A>,
        caller: &'a mut Registers<A>,
    ) -> Self {
        Self {
            context,
            memory,
            at,
            registers,
            caller,
            has_all_registers: true,
            wants_registers: false,
            is_supposed: false,
            defers_rules: false,
            deferred: false,
            read_sample: Cell::new(false),
            lacked_register: Cell::new(false),
            checks_direct_calls: false,
            cacheable: None,
            accepted: None,
            next: *at,
        }
    }

    /// Where execution resumes, with no Thumb bit or signature.
    #[inline]
    pub fn address(&self) -> u64 {
        self.at.pc
    }

    /// The address under which tables describe the frame.
    #[inline]
    pub fn lookup_address(&self) -> u64 {
        self.at.kind.lookup_address(self.at.pc)
    }

    /// What the address is.
    #[inline]
    pub fn kind(&self) -> FrameKind {
        self.at.kind
    }

    /// Whether the code is Thumb code, if this is ARM and the registers or the callee have said.
    #[inline]
    pub fn thumb(&self) -> Option<bool> {
        self.at.thumb
    }

    /// The code of the address space.
    #[inline]
    pub fn code(&self) -> &'a dyn CodeMap {
        self.context.code
    }

    /// The code at the [lookup address](Self::lookup_address), or `None` if that is not code.
    ///
    /// A walk [without code checks](crate::WalkOptions::without_code_checks) takes an address that
    /// its code map lacks for anonymous code with no bytes.
    #[inline]
    pub fn frame_code(&self) -> Option<Code<'a>> {
        self.context.code_at(self.lookup_address())
    }

    /// The calling convention that the frame's code keeps.
    #[inline]
    pub fn abi(&self) -> Abi {
        self.frame_code().map_or(Abi::default(), |code| code.abi())
    }

    /// One of the frame's registers. SP is unknown where the walk has only a bound for it.
    #[inline]
    pub fn register(&self, register: Register) -> Result<u64, Cause> {
        self.read_sample.set(true);
        let value = self.registers.get(register);
        let is_carried = register == A::SP || register == A::FP || Some(register) == A::THUMB_FP;
        if value.is_none() && !self.has_all_registers && !is_carried {
            // The walk recovers the other registers, and asks again.
            self.lacked_register.set(true);
        }
        value.ok_or(Cause::UnknownRegister)
    }

    /// The pointer-sized word at `address`.
    #[inline]
    pub fn read_word(&self, address: u64) -> Result<u64, Cause> {
        self.read_sample.set(true);
        read_word::<A>(self.memory, address).ok_or_else(|| self.unreadable(address))
    }

    /// The four bytes at `address`.
    #[inline]
    pub fn read_u32(&self, address: u64) -> Result<u32, Cause> {
        self.read_sample.set(true);
        self.memory.read_u32(address).ok_or_else(|| self.unreadable(address))
    }

    /// The caller's value of a `register` that the frame saved at `address`.
    ///
    /// Tables go on naming a slot after the epilogue has popped it. Where an interrupted frame's
    /// slot lies below SP, and is unreadable or past the red zone, this gives the register itself.
    #[inline]
    pub fn read_saved(&self, register: Register, address: u64) -> Result<u64, Cause> {
        let below = self.at.sp.saturating_sub(address);
        if below == 0 || self.at.kind != FrameKind::Instruction {
            self.read_word(address)
        } else if below > self.abi().red_zone(A::ID) {
            self.register(register)
        } else {
            self.read_word(address).or_else(|_| self.register(register))
        }
    }

    /// The stack itself, for an adapter that lays a simulated one over it.
    #[inline]
    pub fn memory(&self) -> &'a dyn Memory {
        self.read_sample.set(true);
        self.memory
    }

    fn unreadable(&self, address: u64) -> Cause {
        if (self.at.sp..self.at.top).contains(&address) {
            Cause::StackCopyEnded
        } else {
            Cause::UnreadableMemory
        }
    }

    /// Whether what is found for this frame may not hold in another sample. That is so once a
    /// register or the stack has been read, or an earlier answer has failed.
    #[inline]
    pub fn depends_on_sample(&self) -> bool {
        self.read_sample.get()
    }

    /// Charges work to the walk's [budget](crate::WalkOptions::with_analysis_budget), in units of
    /// one analysed instruction, and says whether the budget covers it.
    ///
    /// If it does not, return as soon as you can. The walk ends, whatever you answer.
    #[inline]
    #[must_use]
    pub fn try_spend(&self, instructions: u32) -> bool {
        self.context.spent.update(|spent| spent.saturating_add(instructions));
        !self.context.is_over_budget()
    }

    /// Whether the walk needs all the registers of the caller that can be recovered.
    ///
    /// It seldom does: only when an older frame asks for one other than SP and the frame pointers.
    #[inline]
    pub fn wants_registers(&self) -> bool {
        self.wants_registers
    }

    /// Gives the caller's value of a register. Those that are not given are unknown.
    ///
    /// The answer itself gives the caller's PC and SP, and a rule gives its frame pointers.
    #[inline]
    pub fn restore(&mut self, register: Register, value: u64) {
        self.caller.set(register, value);
    }

    /// Says that the caller has the frame's own value of a register, known or not.
    #[inline]
    pub fn keep(&mut self, register: Register) {
        if let Some(value) = self.registers.get(register) {
            self.caller.set(register, value);
        }
    }

    /// Tells the walk's observer, if there is one, how the step is being made.
    #[inline]
    pub fn note(&self, text: fmt::Arguments<'_>) {
        self.context.tell(Note::Text(text));
    }

    /// Tells the walk's observer, if there is one, of an instruction that was followed.
    #[inline]
    pub fn note_instruction(&self, address: u64, thumb: bool) {
        self.context.tell(if thumb {
            Note::ThumbInstruction(address)
        } else {
            Note::Instruction(address)
        });
    }

    /// Whether anyone reads the notes, for those that take work to write.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.context.options.observer.is_some()
    }

    #[inline]
    pub(crate) fn lacked_register(&self) -> bool {
        self.lacked_register.get()
    }
}

impl<A: Arch> fmt::Debug for Step<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("frame", &self.at.frame()).finish_non_exhaustive()
    }
}
