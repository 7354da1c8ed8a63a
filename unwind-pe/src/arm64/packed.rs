//! Packed unwind data: one word that stands for a prologue and an epilogue of the usual form.
//!
//! ```text
//! +------------------------+ <- caller's SP
//! |  x0 to x7, if "homed"  |  \
//! |  d8 and up             |   | the save area, allocated by its first store
//! |  x19 and up, then LR   |  /
//! |  locals                |
//! |  x29 and LR            |  if the function keeps a frame record
//! +------------------------+ <- SP, and then x29 too
//! ```

use arrayvec::ArrayVec;
use unwind_core::Cause;

use super::code::{Code, FP, LR, Registers, Slot};

/// The most that one `stp` and one `sub` allocate in such a prologue.
const MAX_PUSH: u32 = 512;
const MAX_SUBTRACTION: u32 = 4080;

/// More than the longest prologue has.
type Instructions = ArrayVec<Code, 24>;

#[derive(Clone, Copy)]
pub(super) struct Packed(pub(super) u32);

impl Packed {
    fn field(self, low: u32, width: u32) -> u32 {
        self.0 >> low & ((1 << width) - 1)
    }

    /// In instructions.
    pub(super) fn length(self) -> u32 {
        self.field(2, 11)
    }

    /// Whether it is for the middle of a function, and so has neither prologue nor epilogue.
    fn is_fragment(self) -> bool {
        self.field(0, 2) == 2
    }

    /// Microsoft's `RegF` is one less, since one alone cannot be described.
    fn float_count(self) -> u32 {
        match self.field(13, 3) {
            0 => 0,
            less_one => less_one + 1,
        }
    }

    fn integer_count(self) -> u32 {
        self.field(16, 4)
    }

    fn homes_arguments(self) -> bool {
        self.field(20, 1) == 1
    }

    fn saves_lr_alone(self) -> bool {
        self.field(21, 2) == 1
    }

    fn signs_lr(self) -> bool {
        self.field(21, 2) == 2
    }

    fn keeps_record(self) -> bool {
        self.field(21, 2) >= 2
    }

    fn frame_size(self) -> u32 {
        16 * self.field(23, 9)
    }

    /// What is to be undone at the instruction with this `index`, in the order of undoing.
    pub(super) fn codes_to_undo(self, index: u32) -> Result<Instructions, Cause> {
        let mut codes = self.instructions(false).ok_or(Cause::BadTables)?;
        if !self.is_fragment() {
            codes.truncate(index as usize);
            let epilogue = self.instructions(true).ok_or(Cause::BadTables)?;
            // The return comes last, and has no code.
            let before_return = self.length().saturating_sub(index + 1) as usize;
            if before_return <= epilogue.len() && before_return < codes.len() {
                codes = epilogue;
                codes.truncate(before_return);
            }
        }
        codes.reverse();
        Ok(codes)
    }

    /// The prologue's instructions in their order, or only those that an epilogue takes back.
    fn instructions(self, of_epilogue: bool) -> Option<Instructions> {
        let mut all = Instructions::new();
        if self.signs_lr() {
            all.try_push(Code::Nothing).ok()?;
        }
        let save_area = self.add_saves(&mut all)?;
        if self.homes_arguments() && save_area > 0 && !of_epilogue {
            all.try_extend_from_slice(&[Code::Nothing; 4]).ok()?;
        }
        let locals = self.frame_size().checked_sub(save_area)?;
        let record = |slot| Code::Save(Registers::Pair(FP), slot);
        if self.keeps_record() && locals <= MAX_PUSH {
            all.try_push(record(Slot::Pushed(locals))).ok()?;
        } else {
            let parts = [locals.min(MAX_SUBTRACTION), locals.saturating_sub(MAX_SUBTRACTION)];
            let allocations = parts.into_iter().filter(|&bytes| bytes > 0).map(Code::Allocate);
            for code in allocations.chain(self.keeps_record().then_some(record(Slot::At(0)))) {
                all.try_push(code).ok()?;
            }
        }
        if self.keeps_record() && !of_epilogue {
            all.try_push(Code::SetFramePointer(0)).ok()?;
        }
        Some(all)
    }

    /// Adds the stores of callee-saved registers, and gives the size of the save area.
    ///
    /// Without any there is no such area, and room for the arguments counts among the locals.
    fn add_saves(self, all: &mut Instructions) -> Option<u32> {
        let integers = Some(self.integer_count()).filter(|&count| count <= 10)?;
        let integer_bytes = 8 * (integers + u32::from(self.saves_lr_alone()));
        let size = match integer_bytes + 8 * self.float_count() {
            0 => return Some(0),
            saved => (saved + 64 * u32::from(self.homes_arguments())).next_multiple_of(16),
        };
        let integer_stores = (0..integer_bytes).step_by(16).map(|offset| {
            let number = 19 + (offset / 8) as u8;
            let registers = match integers - offset / 8 {
                0 => Registers::One(LR),
                1 if self.saves_lr_alone() => Registers::WithLr(number),
                1 => Registers::One(number),
                _ => Registers::Pair(number),
            };
            (registers, offset)
        });
        let float_offsets =
            (integer_bytes..).step_by(16).take(self.float_count().div_ceil(2) as usize);
        for (registers, offset) in
            integer_stores.chain(float_offsets.map(|at| (Registers::Vectors, at)))
        {
            let slot = match (registers, offset) {
                // No code stands for pushing x19 together with LR, so SP is moved first.
                (Registers::WithLr(_), 0) => {
                    all.try_push(Code::Allocate(size)).ok()?;
                    Slot::At(0)
                }
                (_, 0) => Slot::Pushed(size),
                _ => Slot::At(offset),
            };
            all.try_push(Code::Save(registers, slot)).ok()?;
        }
        Some(size)
    }
}
