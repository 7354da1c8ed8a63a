//! Follows what instructions do to a frame's [`Shape`].

use unwind_core::{Abi, Arch, Architecture};

use crate::isa::Isa;
use crate::isa::effect::{Effect, Instruction, NOWHERE, Reg};
use crate::machine::shape::{Pointer, SavedPointer, Shape, Spot, Whereabouts};
use crate::machine::state::{REGISTERS, members};
use crate::machine::value::{is_frame_pointer, number};
use crate::os;

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Unknown,
    Constant(i32),
    Address(Spot),
    /// The caller's value of this callee-saved register.
    Callers(Reg),
    ReturnAddress,
    /// The link register after a call. No function reads it before writing it.
    DeadLink,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracker {
    pub(crate) shape: Shape,
    /// What is known beside the shape. It lasts for one path, and is not carried along a branch.
    contents: [Content; REGISTERS],
    /// A bit for each of `contents` that is valid. Clearing these is cheaper than clearing those.
    known: u64,
    /// The register that this instruction set's compilers use as a frame pointer.
    frame_register: Reg,
    has_home_area: bool,
    /// Whether `shape` may have changed since this was last cleared.
    pub(crate) has_changed: bool,
    /// A slot has been freed whose register was restored from it.
    has_restored: bool,
    /// A slot has been freed without restoring its register, as in another function's epilogue.
    pub(crate) has_skipped_a_restore: bool,
    /// The code has saved a link register that holds no return address, so the path has run into another function.
    pub(crate) has_strayed: bool,
}

impl Tracker {
    pub(crate) const BLANK: Self = Self {
        shape: Shape::BLANK,
        contents: [Content::Unknown; REGISTERS],
        known: 0,
        frame_register: NOWHERE,
        has_home_area: false,
        has_changed: false,
        has_restored: false,
        has_skipped_a_restore: false,
        has_strayed: false,
    };

    /// Begins at a function's first instruction.
    pub(crate) fn enter<A: Arch>(&mut self, abi: Abi, isa: Isa) {
        self.frame_register = number(A::THUMB_FP.filter(|_| isa == Isa::Thumb).unwrap_or(A::FP));
        self.has_home_area = os::has_home_area::<A>(abi);
        self.start(&Shape::at_entry::<A>(abi));
    }

    /// Begins another path through that function, about which nothing but its shape is known.
    pub(crate) fn start(&mut self, shape: &Shape) {
        (self.shape, self.known, self.has_changed) = (*shape, 0, true);
        (self.has_restored, self.has_skipped_a_restore, self.has_strayed) = (false, false, false);
    }

    /// Whether the jump that has just run goes to the return address.
    pub(crate) fn is_returning<A: Arch>(&self) -> bool {
        self.get::<A>(number(A::PC)) == Content::ReturnAddress
    }

    /// Whether nothing has written the link register since the last call.
    pub(crate) fn has_dead_link<A: Arch>(&self) -> bool {
        A::LR.is_some_and(|lr| self.get::<A>(number(lr)) == Content::DeadLink)
    }

    /// Whether this path has run through an epilogue. To drop a call's arguments is none.
    pub(crate) fn has_closed_frame(&self) -> bool {
        self.has_restored && self.shape.sp == Spot::ENTRY
    }

    pub(crate) fn constant<A: Arch>(&self, register: Reg) -> Option<i32> {
        match self.get::<A>(register) {
            Content::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Whether the register holds a value of the caller's that is not saved yet.
    pub(crate) fn is_unsaved(&self, register: Reg) -> bool {
        register < 32 && self.shape.intact >> register & 1 == 1
    }

    #[inline]
    pub(crate) fn run<A: Arch>(&mut self, instruction: &Instruction) {
        let sp_before = self.shape.sp;
        for &effect in &instruction.effects {
            self.apply::<A>(effect);
        }
        if self.has_changed {
            // A function may use LR for anything once it is saved, but only a prologue pushes it.
            let pushes_other_link = A::LR.map(number).is_some_and(|lr| {
                sp_before.above(self.shape.sp).is_some_and(|pushed| pushed > 0)
                    && instruction.stored() >> lr & 1 == 1
                    && self.get::<A>(lr) != Content::ReturnAddress
            });
            self.has_strayed |= pushes_other_link;
            self.settle::<A>(sp_before);
        }
    }

    /// Forgets these registers, as after an instruction that may or may not have run.
    pub(crate) fn clobber<A: Arch>(&mut self, registers: u32) {
        self.apply::<A>(Effect::Clobber(registers));
    }

    /// What a callee does that takes its arguments off the stack.
    pub(crate) fn pop_arguments<A: Arch>(&mut self, bytes: i32) {
        let before = self.shape.sp;
        self.move_sp(Content::Address(before.plus(bytes)));
        self.settle::<A>(before);
    }

    /// Forgets where SP is, as in a loop that moves it.
    pub(crate) fn lose_sp<A: Arch>(&mut self) {
        self.set::<A>(number(A::SP), Content::Unknown);
        self.settle::<A>(self.shape.sp);
    }

    /// What a call leaves behind. A function that only probes the stack keeps every register.
    pub(crate) fn return_from_call<A: Arch>(&mut self, keeps_registers: bool) {
        if !keeps_registers {
            self.known &= u64::from(self.shape.callee_saved);
        }
        if A::LR.is_some_and(|lr| number(lr) == self.shape.return_register)
            || self.shape.copy_of_sp != Pointer::NONE
        {
            (self.shape, self.has_changed) = (self.shape.during_call::<A>(), true);
        }
        if let Some(lr) = A::LR {
            self.remember(number(lr), Content::DeadLink);
        }
    }

    #[inline]
    fn apply<A: Arch>(&mut self, effect: Effect) {
        match effect {
            Effect::Add { to, from, amount } => {
                self.set::<A>(to, self.get::<A>(from).plus(amount));
            }
            Effect::AddRegister { to, from, by, subtract } => {
                let sum = match (self.get::<A>(from), self.get::<A>(by)) {
                    (value, Content::Constant(n)) if subtract => value.plus(n.saturating_neg()),
                    (value, Content::Constant(n)) => value.plus(n),
                    (Content::Constant(n), value) if !subtract => value.plus(n),
                    _ => Content::Unknown,
                };
                self.set::<A>(to, sum);
            }
            Effect::Constant { to, value } => self.set::<A>(to, Content::Constant(value)),
            Effect::SetHigh { to, value } => {
                let whole = self.constant::<A>(to).map(|low| low & 0xffff | i32::from(value) << 16);
                self.set::<A>(to, whole.map_or(Content::Unknown, Content::Constant));
            }
            Effect::Load { to, base, offset } => {
                self.notice_pop_of_record::<A>(to, base, offset);
                self.set::<A>(to, self.load(self.spot_in::<A>(base).plus(offset)));
            }
            Effect::Store { from, base, offset } => {
                self.store::<A>(self.spot_in::<A>(base).plus(offset), from);
            }
            Effect::LoadMany { set, base, offset } => {
                let first = self.spot_in::<A>(base).plus(offset);
                for (register, offset) in members(set.into()).zip((0..).step_by(4)) {
                    self.set::<A>(register, self.load(first.plus(offset)));
                }
            }
            Effect::StoreMany { set, base, offset } => {
                let first = self.spot_in::<A>(base).plus(offset);
                for (register, offset) in members(set.into()).zip((0..).step_by(4)) {
                    self.store::<A>(first.plus(offset), register);
                }
            }
            Effect::StoreBelowSp(set) => {
                for (register, depth) in members(set).zip(1..) {
                    self.store::<A>(self.shape.sp.plus(-depth * A::WORD as i32), register);
                }
            }
            Effect::Clobber(set) => {
                self.known &= !u64::from(set);
                let in_shape = set & (self.in_shape() | 1 << number(A::SP)) as u32;
                members(in_shape).for_each(|register| self.set::<A>(register, Content::Unknown));
            }
        }
    }

    /// The registers other than SP that the shape says something of, as a bit for each.
    #[inline]
    fn in_shape(&self) -> u64 {
        let Shape { intact, frame_pointer, copy_of_sp, return_register, .. } = &self.shape;
        let others = [frame_pointer.register, copy_of_sp.register, *return_register];
        let bits = others.into_iter().fold(0, |bits, register| bits | 1 << (register & 63));
        u64::from(*intact) | bits & !(1 << NOWHERE)
    }

    #[inline]
    fn get<A: Arch>(&self, register: Reg) -> Content {
        let shape = &self.shape;
        match register {
            _ if register == number(A::SP) => Content::Address(shape.sp),
            _ if self.known >> (register & 63) & 1 == 1 => {
                self.contents.get(usize::from(register)).copied().unwrap_or(Content::Unknown)
            }
            _ if self.in_shape() >> (register & 63) & 1 == 0 => Content::Unknown,
            _ if register == shape.frame_pointer.register => {
                Content::Address(shape.frame_pointer.to)
            }
            _ if register == shape.copy_of_sp.register => Content::Address(shape.copy_of_sp.to),
            _ if register == shape.return_register => Content::ReturnAddress,
            _ => Content::Callers(register),
        }
    }

    #[inline]
    fn spot_in<A: Arch>(&self, register: Reg) -> Spot {
        match self.get::<A>(register) {
            Content::Address(spot) => spot,
            _ => Spot::UNKNOWN,
        }
    }

    #[inline]
    fn remember(&mut self, register: Reg, content: Content) {
        if let Some(place) = self.contents.get_mut(usize::from(register)) {
            *place = content;
            self.known |= 1 << register;
        }
    }

    #[inline]
    fn set<A: Arch>(&mut self, register: Reg, content: Content) {
        if register == number(A::SP) {
            return self.move_sp(content);
        }
        self.known &= !(1 << (register & 63));
        if self.in_shape() >> (register & 63) & 1 == 1 {
            self.take_out_of_shape(register);
        }
        match content {
            Content::Unknown | Content::Address(Spot::UNKNOWN) => {}
            Content::Callers(owner) if owner == register => {
                self.shape.intact |= 1 << (register & 31);
                self.has_changed = true;
            }
            Content::ReturnAddress if A::LR.is_some_and(|lr| number(lr) == register) => {
                self.shape.return_register = register;
                self.has_changed = true;
            }
            Content::Address(spot) => self.point::<A>(register, spot),
            _ => self.remember(register, content),
        }
    }

    fn take_out_of_shape(&mut self, register: Reg) {
        let shape = &mut self.shape;
        shape.intact &= !1_u32.checked_shl(register.into()).unwrap_or(0);
        for pointer in [&mut shape.frame_pointer, &mut shape.copy_of_sp] {
            if pointer.register == register {
                *pointer = Pointer::NONE;
            }
        }
        if shape.return_register == register {
            shape.return_register = NOWHERE;
        }
        self.has_changed = true;
    }

    /// Most pointers are to locals, and are soon overwritten. Only those become part of the shape
    /// that the function may later find its frame from.
    fn point<A: Arch>(&mut self, register: Reg, to: Spot) {
        let shape = &mut self.shape;
        let is_at_record = is_frame_pointer::<A>(register)
            && to
                .above(shape.slot_of(register))
                .is_some_and(|above| points_at_record::<A>(register, above));
        // GCC's Thumb code points it below the locals. Code for x86-64 never does.
        let may_be_frame_pointer = A::HAS_THUMB && register == self.frame_register;
        if (is_at_record || may_be_frame_pointer) && !shape.frame_pointer.is_at_record {
            shape.frame_pointer = Pointer { register, to, is_at_record };
        } else if to.above(Spot::ENTRY).is_some_and(|above| above <= A::WORD as i32 && above >= 0)
            && shape.copy_of_sp == Pointer::NONE
            && register < 32
        {
            shape.copy_of_sp = Pointer::new(register, to);
        } else {
            return self.remember(register, Content::Address(to));
        }
        self.has_changed = true;
    }

    fn move_sp(&mut self, content: Content) {
        let shape = &mut self.shape;
        self.has_changed = true;
        shape.sp = match content {
            Content::Address(spot) => spot,
            // The frame pointer says all that matters, and may be using the realigned addresses.
            _ if shape.frame_pointer.is_at_record => Spot::UNKNOWN,
            _ => {
                // Addresses that count from an earlier realignment mean nothing after this one.
                let is_stale = |content: &Content| matches!(content, Content::Address(spot) if spot.is_realigned());
                self.contents
                    .iter_mut()
                    .filter(|it| is_stale(it))
                    .for_each(|it| *it = Content::Unknown);
                let slots = shape.slots.iter_mut().chain([&mut shape.return_slot]);
                slots.filter(|slot| slot.is_realigned()).for_each(|slot| *slot = Spot::UNKNOWN);
                if shape.frame_pointer.to.is_realigned() {
                    shape.frame_pointer = Pointer::NONE;
                }
                shape.saved_sp = SavedPointer::NONE;
                Spot::REALIGNED
            }
        };
    }

    /// While there is a record, paths may disagree on SP. To pop the frame pointer settles that.
    #[inline]
    fn notice_pop_of_record<A: Arch>(&mut self, to: Reg, base: Reg, offset: i32) {
        let is_pop = A::CALL_PUSHES_RETURN_ADDRESS && offset < 0;
        if (to, base) == (self.shape.frame_pointer.register, number(A::SP))
            && self.shape.frame_pointer.is_at_record
            && (is_pop || self.shape.sp == Spot::UNKNOWN)
        {
            self.shape.sp = self.shape.slot_of(to).plus(offset.saturating_neg());
        }
    }

    #[inline]
    fn load(&self, address: Spot) -> Content {
        let shape = &self.shape;
        match address {
            Spot::UNKNOWN => Content::Unknown,
            _ if address == shape.return_slot => Content::ReturnAddress,
            _ if address == shape.saved_sp.slot => Content::Address(shape.saved_sp.to),
            _ => self.owner_of(address).map_or(Content::Unknown, Content::Callers),
        }
    }

    /// The callee-saved register that is saved in this slot.
    #[inline]
    fn owner_of(&self, slot: Spot) -> Option<Reg> {
        let index = self.shape.slots.iter().position(|&saved| saved == slot)?;
        members(self.shape.callee_saved).nth(index)
    }

    #[inline]
    fn store<A: Arch>(&mut self, address: Spot, from: Reg) {
        if address == Spot::UNKNOWN {
            return;
        }
        let content = self.get::<A>(from);
        self.has_strayed |= content == Content::DeadLink;
        match self.load(address) {
            old if old == content => {}
            Content::Callers(register) => self.give_up_slot(register),
            Content::ReturnAddress => {
                (self.shape.return_slot, self.has_changed) = (Spot::UNKNOWN, true);
            }
            Content::Address(_) => {
                (self.shape.saved_sp, self.has_changed) = (SavedPointer::NONE, true);
            }
            _ => {}
        }
        let is_unsaved =
            |register| self.is_unsaved(register) || self.shape.slot_of(register) == Spot::UNKNOWN;
        let is_in_own_frame =
            address.above(Spot::ENTRY).is_none_or(|above| above < 0 || self.has_home_area);
        match content {
            Content::Callers(register) if is_unsaved(register) && is_in_own_frame => {
                let index = self.shape.index_of(register);
                self.shape.slots.get_mut(index).into_iter().for_each(|slot| *slot = address);
                self.shape.intact &= !(1 << (register & 31));
            }
            Content::ReturnAddress
                if self.shape.return_register != NOWHERE
                    || self.shape.return_slot == Spot::UNKNOWN =>
            {
                (self.shape.return_register, self.shape.return_slot) = (NOWHERE, address);
            }
            Content::Address(to) if from == self.shape.copy_of_sp.register => {
                if address.is_realigned() && self.shape.saved_sp == SavedPointer::NONE {
                    self.shape.saved_sp = SavedPointer { slot: address, to };
                    self.has_changed = true;
                }
                return;
            }
            _ => return,
        }
        self.remember(from, content);
        self.has_changed = true;
    }

    /// A function that gives up the only copy of a callee-saved register has not overwritten it.
    fn give_up_slot(&mut self, register: Reg) {
        let index = self.shape.index_of(register);
        self.shape.slots.get_mut(index).into_iter().for_each(|slot| *slot = Spot::UNKNOWN);
        if self.shape.frame_pointer.register == register {
            self.shape.frame_pointer = Pointer::NONE;
        }
        if self.shape.copy_of_sp.register == register {
            self.shape.copy_of_sp = Pointer::NONE;
        }
        self.shape.intact |= 1 << (register & 31);
        self.known &= !(1 << (register & 63));
        self.has_changed = true;
    }

    /// Finishes an instruction. Slots are freed only now, since a pop raises SP before it loads.
    fn settle<A: Arch>(&mut self, sp_before: Spot) {
        let sp = self.shape.sp;
        if sp.above(sp_before).is_none_or(|rise| rise > 0) && sp != Spot::UNKNOWN {
            self.free_slots::<A>(sp_before);
        }
        if self.shape.return_address() == Whereabouts::Lost {
            let holder = self.remembered().find(|&(_, content)| content == Content::ReturnAddress);
            self.shape.return_register = holder.map_or(NOWHERE, |(register, _)| register);
        }
        if self.shape.base::<A>().is_none() {
            // The function will restore SP from a register, most likely from the highest.
            let pointers = self.remembered().filter_map(|(register, content)| match content {
                Content::Address(to) if register < 32 => Some((to.above(Spot::ENTRY)?, register)),
                _ => None,
            });
            let best = pointers.max_by_key(|&(above, register)| (register == number(A::FP), above));
            self.shape.copy_of_sp = best.map_or(Pointer::NONE, |(above, register)| {
                Pointer::new(register, Spot::ENTRY.plus(above))
            });
        }
    }

    fn free_slots<A: Arch>(&mut self, sp_before: Spot) {
        let sp = self.shape.sp;
        // A slot that was below SP before is in the red zone, where it stays.
        let is_freed = |slot: Spot| match sp.above(slot) {
            Some(distance) => {
                distance > 0 && sp_before.above(slot).is_none_or(|before| before <= 0)
            }
            None => slot.is_realigned() && sp.counts_from_entry(),
        };
        for (register, slot) in members(self.shape.callee_saved).zip(self.shape.slots) {
            if is_freed(slot) {
                self.has_restored |= self.is_unsaved(register);
                self.has_skipped_a_restore |= self.get::<A>(register) != Content::Callers(register);
                self.give_up_slot(register);
            }
        }
        if is_freed(self.shape.return_slot) {
            self.has_restored |= self.shape.return_register != NOWHERE;
            self.shape.return_slot = Spot::UNKNOWN;
        }
        if is_freed(self.shape.saved_sp.slot) {
            self.shape.saved_sp = SavedPointer::NONE;
        }
    }

    fn remembered(&self) -> impl Iterator<Item = (Reg, Content)> {
        (0..).zip(self.contents).filter(|(register, _)| self.known >> register & 1 == 1)
    }
}

/// Whether compilers point the frame pointer this far `above` the slot of its old value.
#[inline]
fn points_at_record<A: Arch>(register: Reg, above: i32) -> bool {
    match A::ID {
        // GCC's A32 code points it one word into the record, and the old APCS three.
        Architecture::Arm => above == 0 || (matches!(above, 4 | 12) && register == number(A::FP)),
        // It points past the record, and a leaf's has no return address.
        Architecture::Riscv64 | Architecture::Riscv32 => [1, 2].contains(&(above / A::WORD as i32)),
        _ => above == 0,
    }
}

impl Content {
    #[inline]
    fn plus(self, amount: i32) -> Self {
        match self {
            _ if amount == 0 => self,
            Self::Constant(value) => {
                value.checked_add(amount).map_or(Self::Unknown, Self::Constant)
            }
            Self::Address(spot) => Self::Address(spot.plus(amount)),
            _ => Self::Unknown,
        }
    }
}
