//! The frame that an encoding describes, which a function has between its prologue and epilogue.

use unwind_core::{Abi, Answer, Arch, Location, Method, Register, Rule, Step};

pub(crate) struct Body {
    /// The caller's SP is this register plus `offset`.
    base: Register,
    offset: i32,
    return_address: Location,
    /// How far below the caller's SP each register is saved, in words, by its DWARF number. It is
    /// 0 for one that is not saved.
    depths: [i16; 30],
}

impl Body {
    /// A frame of `size` bytes. If a call pushes the return address, the size includes that.
    pub(crate) fn frameless<A: Arch>(size: i32) -> Self {
        let return_address =
            if A::CALL_PUSHES_RETURN_ADDRESS { Location::Saved(-8) } else { Location::Unchanged };
        Self { base: A::SP, offset: size, return_address, depths: [0; 30] }
    }

    /// A frame with a record at its top, to which the frame pointer points.
    pub(crate) fn with_record<A: Arch>() -> Self {
        let mut body =
            Self { base: A::FP, offset: 16, return_address: Location::Saved(-8), depths: [0; 30] };
        body.save(A::FP, 2);
        body
    }

    pub(crate) fn save(&mut self, register: Register, depth: i16) {
        if let Some(slot) = self.depths.get_mut(usize::from(register.number())) {
            *slot = depth;
        }
    }

    fn location(&self, register: Register) -> Location {
        match self.depths.get(usize::from(register.number())) {
            Some(0) | None => Location::Unchanged,
            Some(&depth) => Location::Saved(-8 * i32::from(depth)),
        }
    }

    pub(crate) fn answer<A: Arch>(&self, step: &mut Step<'_, A>) -> Answer {
        let rule = Rule::new(Method::CompactUnwind, self.base, self.offset, self.return_address)
            .with_frame_pointer(self.location(A::FP));
        if step.wants_registers()
            && let Ok(caller_sp) = step.caller_sp(&rule)
        {
            for &register in Abi::Apple.callee_saved(A::ID) {
                let Location::Saved(offset) = self.location(register) else {
                    step.keep(register);
                    continue;
                };
                // One that cannot be recovered matters only if an older frame asks for it.
                if let Ok(value) = step.read_word(caller_sp.wrapping_add_signed(offset.into())) {
                    step.restore(register, value);
                }
            }
        }
        Answer::Rule(rule)
    }
}
