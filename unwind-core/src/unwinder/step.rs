//! The question that an unwinder is asked.

use core::cell::Cell;
use core::fmt;

use crate::cache::records::Records;
use crate::cache::table::Cache;
use crate::model::memory::read_word;
use crate::unwinder::cursor::Cursor;
use crate::{
    Answer, Arch, Cause, Code, CodeKind, CodeMap, FrameKind, Memory, Note, Register, Registers,
    ResumePoint, Unwinder, WalkOptions,
};

/// What stays the same throughout a walk.
pub(crate) struct Scene<'a> {
    pub(crate) code: &'a dyn CodeMap,
    pub(crate) cache: Cache<'a>,
    pub(crate) records: Option<Records<'a>>,
    pub(crate) options: WalkOptions<'a>,
}

impl<'a> Scene<'a> {
    #[inline(always)]
    pub(crate) fn strip<A: Arch>(&self, return_address: u64) -> u64 {
        match A::ID {
            crate::Architecture::Aarch64 => {
                return_address & self.options.address_mask.unwrap_or(A::ADDRESS_MASK)
            }
            _ => return_address & A::ADDRESS_MASK,
        }
    }

    /// An entry vouches that its address is code, which nobody has checked of the first frame.
    #[inline]
    pub(crate) fn is_code(&self, frame: &Cursor) -> bool {
        frame.depth > 0 || self.code_of(frame).is_some()
    }

    /// The code that a frame's address lies in. A trampoline may be the first thing in its page.
    #[inline]
    pub(crate) fn code_of(&self, frame: &Cursor) -> Option<Code<'_>> {
        if frame.pc == 0 {
            return None;
        }
        self.code
            .code_at(frame.kind.lookup_address(frame.pc))
            .or_else(|| self.code.code_at(frame.pc))
    }

    #[inline]
    pub(crate) fn is_in_module(&self, frame: &Cursor) -> bool {
        self.code_of(frame).is_some_and(|code| code.kind() == CodeKind::Module)
    }

    /// The youngest resume point on this stack that is older than the frame.
    #[inline]
    pub(crate) fn next_resume_point<A: Arch>(&self, frame: &Cursor) -> Option<&'a ResumePoint> {
        let points = self.options.resume_points.iter();
        points
            .filter(|point| frame.met < point.sp && (frame.sp..=frame.top).contains(&point.sp))
            .filter(|point| frame.sp < point.sp || self.is_frameless_callee::<A>(frame, point))
            .min_by_key(|point| point.sp)
    }

    /// Where a call pushes nothing, generated code has its caller's SP until it makes a frame.
    /// Only its address then tells it from the point's own frame.
    #[cold]
    fn is_frameless_callee<A: Arch>(&self, frame: &Cursor, point: &ResumePoint) -> bool {
        let mut caller = *frame;
        caller.return_to::<A>(self.strip::<A>(point.return_address));
        !self.is_in_module(frame) && self.is_in_module(&caller)
    }
}

/// One frame, as an [`Unwinder`] sees it.
///
/// The address, kind, Thumb state and code are the same in every sample that has this frame.
/// Registers and memory are not: an answer given after reading them is not cached.
pub struct Step<'a, A: Arch> {
    pub(crate) scene: &'a Scene<'a>,
    pub(crate) memory: &'a dyn Memory,
    pub(crate) at: &'a Cursor,
    pub(crate) registers: &'a Registers<A>,
    pub(crate) caller: &'a mut Registers<A>,
    /// Whether `registers` holds all that can be known, and not just what the cursor carries.
    pub(crate) has_all_registers: bool,
    pub(crate) wants_registers: bool,
    /// The frame is one that an adapter supposes, so answers about it are not checked.
    pub(crate) is_supposed: bool,
    /// A rule that can be cached is passed on unchecked, for the warm loop to check.
    pub(crate) defers_rules: bool,
    /// Whether any answer was passed on like that.
    pub(crate) deferred: bool,
    pub(crate) read_sample: Cell<bool>,
    pub(crate) lacked_register: Cell<bool>,
    /// The last answer given, if it may be cached.
    pub(crate) cacheable: Option<Answer>,
    /// The last answer that passed the checks; `next` is then the frame that it leads to.
    pub(crate) accepted: Option<Answer>,
    pub(crate) next: Cursor,
}

impl<'a, A: Arch> Step<'a, A> {
    #[inline]
    pub(crate) fn new(
        scene: &'a Scene<'a>,
        memory: &'a dyn Memory,
        at: &'a Cursor,
        registers: &'a Registers<A>,
        caller: &'a mut Registers<A>,
    ) -> Self {
        Self {
            scene,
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
        self.scene.code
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
        } else if below > A::RED_ZONE {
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
        self.tell(Note::Text(text));
    }

    /// Tells the walk's observer, if there is one, of an instruction that was followed.
    #[inline]
    pub fn note_instruction(&self, address: u64, thumb: bool) {
        self.tell(if thumb { Note::ThumbInstruction(address) } else { Note::Instruction(address) });
    }

    /// Whether anyone reads the notes, for those that take work to write.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.scene.options.observer.is_some()
    }

    #[inline]
    fn tell(&self, note: Note<'_>) {
        if let Some(observer) = self.scene.options.observer {
            observer(note);
        }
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
        let mut supposed = Step::new(self.scene, memory, &at, registers, self.caller);
        supposed.has_all_registers = self.has_all_registers;
        supposed.wants_registers = self.wants_registers;
        supposed.is_supposed = true;
        let answer = unwinder.step(&mut supposed, scratch);
        self.read_sample.set(self.read_sample.get() | supposed.read_sample.get());
        self.lacked_register.set(self.lacked_register.get() | supposed.lacked_register.get());
        answer
    }

    /// Asks one unwinder, and turns an answer that fails the checks into a failure.
    #[inline]
    pub(crate) fn ask<U: Unwinder<A> + ?Sized>(
        &mut self,
        unwinder: &U,
        scratch: &mut U::Scratch,
    ) -> Answer {
        self.caller.forget_all();
        self.accepted = None;
        match unwinder.step(self, scratch) {
            Answer::NotMine => Answer::NotMine,
            Answer::Rule(rule) if self.defers_rules && !self.read_sample.get() => {
                self.deferred = true;
                Answer::Rule(rule)
            }
            answer => self.judge(answer),
        }
    }

    pub(crate) fn judge(&mut self, answer: Answer) -> Answer {
        if let Answer::Failed(cause) = answer {
            return self.fail(cause);
        }
        // A chain within has checked it already.
        if self.is_supposed || self.accepted == Some(answer) {
            return answer;
        }
        let depends_on_sample = self.read_sample.get() || matches!(answer, Answer::Caller(_));
        self.cacheable = (!depends_on_sample).then_some(answer);
        match self.check(&answer) {
            Ok(()) => {
                self.accepted = Some(answer);
                answer
            }
            Err(cause) => {
                if !self.lacked_register() {
                    self.note(format_args!("rejected: {cause}"));
                }
                self.fail(cause)
            }
        }
    }

    /// After a failure, which unwinder answers depends on the sample. Only a rule that ran out of
    /// stack stays cacheable, since nobody is asked after it.
    #[inline]
    pub(crate) fn fail(&mut self, cause: Cause) -> Answer {
        self.read_sample.set(true);
        if cause != Cause::StackCopyEnded {
            self.cacheable = None;
        }
        Answer::Failed(cause)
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
