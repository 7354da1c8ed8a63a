//! Where a frame keeps its caller's registers, and the answer that follows from that.

use unwind_core::{Abi, Answer, Arch, Caller, Cause, Location, Method, Register, Rule, Step};

/// In the flags of a saved `CONTEXT`: its PC is a return address.
const UNWOUND_TO_CALL: u32 = 0x2000_0000;

/// An address on the stack, in terms of the frame's own registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) base: Register,
    pub(crate) offset: i32,
}

impl Place {
    pub(crate) fn plus(self, bytes: u32) -> Result<Self, Cause> {
        let offset = self.offset.checked_add_unsigned(bytes).ok_or(Cause::BadTables)?;
        Ok(Self { offset, ..self })
    }

    fn address<A: Arch>(self, step: &Step<'_, A>) -> Result<u64, Cause> {
        Ok(step.register(self.base)?.wrapping_add_signed(self.offset.into()))
    }
}

/// How the caller goes on.
#[derive(Clone, Copy)]
pub(crate) enum Resume {
    /// At the return address.
    AfterCall,
    /// At the return address too, but no call precedes that: it was interrupted there.
    BeforeInstruction,
    /// The system has interrupted it, and saved its PC and SP in these places.
    Saved { pc: Place, sp: Place, context_flags: Option<Place> },
}

/// What undoing a prologue has shown so far. It starts at the frame's own SP, and each undone
/// instruction moves `sp` towards its value at the function's entry.
pub(crate) struct SavedFrame {
    pub(crate) sp: Place,
    pub(crate) resume: Resume,
    /// By the registers' DWARF numbers.
    slots: [Option<Place>; 31],
}

impl SavedFrame {
    /// The frame of a function that has done nothing yet.
    pub(crate) fn new<A: Arch>() -> Self {
        Self { sp: Place { base: A::SP, offset: 0 }, resume: Resume::AfterCall, slots: [None; 31] }
    }

    pub(crate) fn free(&mut self, bytes: u32) -> Result<(), Cause> {
        self.sp = self.sp.plus(bytes)?;
        Ok(())
    }

    pub(crate) fn save(&mut self, register: Register, place: Place) -> Result<(), Cause> {
        *self.slots.get_mut(usize::from(register.number())).ok_or(Cause::BadTables)? = Some(place);
        Ok(())
    }

    pub(crate) fn pop(&mut self, register: Register) -> Result<(), Cause> {
        self.save(register, self.sp)?;
        self.free(8)
    }

    /// Goes on from a frame pointer that points `distance` bytes above SP.
    pub(crate) fn count_from(&mut self, frame_pointer: Register, distance: u16) {
        self.sp = Place { base: frame_pointer, offset: -i32::from(distance) };
    }

    fn slot(&self, register: Register) -> Option<Place> {
        *self.slots.get(usize::from(register.number()))?
    }

    /// A rule where one can say it, and else this sample's caller.
    pub(crate) fn answer<A: Arch>(&self, step: &mut Step<'_, A>) -> Result<Answer, Cause> {
        let (caller_sp, return_slot) = match A::LR {
            Some(lr) if !A::CALL_PUSHES_RETURN_ADDRESS => (self.sp, self.slot(lr)),
            _ => (self.sp.plus(8)?, Some(self.sp)),
        };
        if let (Resume::AfterCall, Some(rule)) =
            (self.resume, self.rule::<A>(caller_sp, return_slot))
        {
            if step.wants_registers() {
                self.restore_registers(step);
            }
            return Ok(Answer::Rule(rule));
        }
        let read = |place: Place| step.read_word(place.address(step)?);
        let return_address = || match return_slot {
            Some(slot) => read(slot),
            None => step.register(A::LR.ok_or(Cause::BadTables)?),
        };
        let caller = match self.resume {
            Resume::AfterCall => {
                Caller::new(Method::Pe, return_address()?, caller_sp.address(step)?)
            }
            Resume::BeforeInstruction => {
                Caller::interrupted(return_address()?, caller_sp.address(step)?)
            }
            Resume::Saved { pc, sp, context_flags } => {
                let flags = context_flags.map_or(Ok(0), |at| step.read_u32(at.address(step)?))?;
                match flags & UNWOUND_TO_CALL {
                    0 => Caller::interrupted(read(pc)?, read(sp)?),
                    _ => Caller::new(Method::Pe, read(pc)?, read(sp)?).on_another_stack(),
                }
            }
        };
        self.restore_registers(step);
        Ok(Answer::Caller(caller))
    }

    /// A rule counts all its slots from one register.
    fn rule<A: Arch>(&self, caller_sp: Place, return_slot: Option<Place>) -> Option<Rule> {
        let locate = |slot: Option<Place>| match slot {
            None => Some(Location::Unchanged),
            Some(Place { base, offset }) if base == caller_sp.base => {
                offset.checked_sub(caller_sp.offset).map(Location::Saved)
            }
            Some(_) => None,
        };
        let rule = Rule::new(Method::Pe, caller_sp.base, caller_sp.offset, locate(return_slot)?);
        Some(rule.with_frame_pointer(locate(self.slot(A::FP))?))
    }

    fn restore_registers<A: Arch>(&self, step: &mut Step<'_, A>) {
        let is_interrupted = !matches!(self.resume, Resume::AfterCall);
        let wants_all = step.wants_registers() || is_interrupted;
        for register in (0..A::GENERAL_REGISTERS).map(Register::new) {
            let is_preserved = Abi::Windows.callee_saved(A::ID).contains(&register);
            let value = match self.slot(register) {
                _ if register != A::FP && !wants_all => continue,
                Some(slot) if is_preserved || matches!(self.resume, Resume::Saved { .. }) => {
                    slot.address(step).and_then(|address| step.read_word(address))
                }
                // Asking for a register makes the walk recover it. It could not do so later, since it
                // never goes back past an interrupted frame.
                None if is_preserved => step.register(register),
                _ => continue,
            };
            // One that cannot be recovered matters only if an older frame asks for it.
            if let Ok(value) = value {
                step.restore(register, value);
            }
        }
    }
}
