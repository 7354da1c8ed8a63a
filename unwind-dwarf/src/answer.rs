//! Turns a row into an answer: a rule where one can say it, and else this sample's caller.

use unwind_core::{
    Aarch64, Abi, Answer, Arch, Architecture, Caller, Cause, FrameKind, Location, Method, Register,
    Rule, Step,
};

use crate::entry::{Cie, Section};
use crate::expression::{Evaluator, Inputs, signed};
use crate::landing;
use crate::row::{COLUMNS, Column, Row};

/// glibc's AArch64 `rawmemchr` keeps its return address here while it calls `strlen`.
const AARCH64_X15: Register = Register::new(15);
const RISCV_T0: Register = Register::new(5);

/// The row for one frame's address.
pub(crate) struct FoundRow<'a> {
    pub(crate) section: &'a Section<'a>,
    pub(crate) cie: &'a Cie,
    pub(crate) row: &'a Row,
    pub(crate) evaluator: &'a mut Evaluator,
}

impl FoundRow<'_> {
    #[inline]
    pub(crate) fn answer<A: Arch>(&mut self, step: &mut Step<'_, A>) -> Answer {
        if self.is_root() {
            return Answer::Root;
        }
        let Some(rule) = self.rule::<A>(step.address()) else { return self.caller(step).into() };
        if landing::may_land::<A>(self.row)
            && let Some(answer) = landing::caller(step, &rule)
        {
            return answer;
        }
        if step.wants_registers()
            && let Ok(cfa) = step.caller_sp(&rule)
        {
            self.restore_registers(step, cfa);
        }
        Answer::Rule(rule)
    }

    #[inline]
    pub(crate) fn is_root(&self) -> bool {
        self.column(self.return_register()) == Column::Undefined
    }

    #[inline]
    fn column(&self, register: Register) -> Column {
        self.row.get(register.number())
    }

    #[inline]
    fn return_register(&self) -> Register {
        Register::new(self.cie.return_column.into())
    }

    #[inline]
    pub(crate) fn rule<A: Arch>(&mut self, address: u64) -> Option<Rule> {
        let cfa_is_sp =
            matches!(self.column(A::SP), Column::Unspecified | Column::Same | Column::Is(0));
        if self.cie.is_signal_frame || !cfa_is_sp {
            return None;
        }
        let cfa = self.row.cfa;
        let (base, offset) = if cfa.expression == 0 {
            (Register::new(cfa.register), cfa.offset)
        } else {
            // The expression of a PLT depends on nothing but SP and the address.
            let inputs = Inputs::<A>::Address(address);
            let value = self
                .evaluator
                .evaluate(self.section, cfa.expression as usize, None, &inputs)
                .ok()?;
            (value.base?, signed::<A>(value.number))
        };
        if usize::from(base.number()) >= COLUMNS {
            return None;
        }
        let return_address = match (self.location(self.return_register())?, self.return_register())
        {
            (Location::Unchanged, holder) if holder == A::PC => return None,
            (Location::Unchanged, holder) if Some(holder) != A::LR => Location::Register(holder),
            (location, _) => location,
        };
        let rule = Rule::new(Method::Dwarf, base, offset.try_into().ok()?, return_address)
            .with_frame_pointer(self.location(A::FP)?);
        Some(match A::THUMB_FP {
            Some(r7) => rule.with_thumb_frame_pointer(self.location(r7)?),
            None => rule,
        })
    }

    #[inline]
    fn location(&self, register: Register) -> Option<Location> {
        match self.column(register) {
            Column::At(offset) => Some(Location::Saved(offset)),
            Column::Unspecified | Column::Same => Some(Location::Unchanged),
            Column::Undefined => Some(Location::Unknown),
            Column::InRegister(holder) => {
                Some(Location::Register(Register::new(holder.try_into().ok()?)))
            }
            Column::Is(_) | Column::AtExpression(_) | Column::IsExpression(_) => None,
        }
    }

    #[inline(never)]
    fn caller<A: Arch>(&mut self, step: &mut Step<'_, A>) -> Result<Answer, Cause> {
        let return_register = self.return_register();
        if self.cie.is_signal_frame && return_register != A::PC {
            // Some AArch64 vDSOs describe the trampoline as a call, which loses the interrupted
            // instruction. An unwinder that knows the kernel's signal frame does better.
            return Ok(Answer::NotMine);
        }
        if return_register == A::PC
            && matches!(self.column(A::PC), Column::Unspecified | Column::Same)
        {
            return Err(Cause::BadTables);
        }
        let cfa = self.cfa(step)?;
        let sp = match self.column(A::SP) {
            Column::Unspecified | Column::Same => cfa,
            _ => self.value(step, A::SP, cfa)?,
        };
        let address = self.value(step, return_register, cfa)?;
        self.restore_registers(step, cfa);
        Ok(Answer::Caller(match self.cie.is_signal_frame {
            true => Caller::interrupted(address, sp),
            false => Caller::new(Method::Dwarf, address, sp),
        }))
    }

    fn cfa<A: Arch>(&mut self, step: &Step<'_, A>) -> Result<u64, Cause> {
        let cfa = self.row.cfa;
        if cfa.expression != 0 {
            return self.evaluate(step, cfa.expression as i32, None);
        }
        if usize::from(cfa.register) >= COLUMNS {
            return Err(Cause::BadTables);
        }
        Ok(step.register(Register::new(cfa.register))?.wrapping_add_signed(cfa.offset))
    }

    #[inline(never)]
    fn restore_registers<A: Arch>(&mut self, step: &mut Step<'_, A>, cfa: u64) {
        let is_signal_frame = self.cie.is_signal_frame;
        let wants_all = step.wants_registers() || is_signal_frame;
        let expressions_are_stale = !is_signal_frame && self.has_popped_frame_pointer(step, cfa);
        // Every ABI preserves the frame pointers, so the code's own is looked up only for the rest.
        let abi = if wants_all { step.abi() } else { Abi::default() };
        for register in (0..A::GENERAL_REGISTERS).map(Register::new) {
            let is_wanted = wants_all || register == A::FP || Some(register) == A::THUMB_FP;
            let is_clobbered_by_call = Some(register) == A::LR && !is_signal_frame;
            if !is_wanted || is_clobbered_by_call || register == A::SP {
                continue;
            }
            match self.column(register) {
                Column::Unspecified if !abi.callee_saved(A::ID).contains(&register) => {}
                Column::Unspecified | Column::Same => step.keep(register),
                Column::AtExpression(_) if expressions_are_stale => step.keep(register),
                // One that cannot be recovered matters only if an older frame asks for it.
                _ => {
                    if let Ok(value) = self.value(step, register, cfa) {
                        step.restore(register, value);
                    }
                }
            }
        }
        // A routine that is called through another register, as by `-msave-restore`, leaves LR alone.
        let is_riscv = matches!(A::ID, Architecture::Riscv64 | Architecture::Riscv32);
        if let Some(lr) = A::LR.filter(|_| is_riscv && self.return_register() == RISCV_T0) {
            step.keep(lr);
        }
        if A::ID == Architecture::Aarch64 {
            step.keep(Aarch64::VG);
            if step.kind() == FrameKind::Instruction
                && self.column(AARCH64_X15) == Column::Unspecified
            {
                step.keep(AARCH64_X15);
            }
        }
    }

    /// A function that realigns its stack saves registers relative to its frame pointer, and GCC
    /// leaves those rules in force after that is popped. They then point outside the frame.
    fn has_popped_frame_pointer<A: Arch>(&mut self, step: &Step<'_, A>, cfa: u64) -> bool {
        let (Column::AtExpression(expression), FrameKind::Instruction) =
            (self.column(A::FP), step.kind())
        else {
            return false;
        };
        match (self.evaluate(step, expression, Some(cfa)), step.register(A::SP)) {
            (Ok(slot), Ok(sp)) => !(sp..cfa).contains(&slot),
            _ => false,
        }
    }

    /// The caller's value of a register.
    fn value<A: Arch>(
        &mut self,
        step: &Step<'_, A>,
        register: Register,
        cfa: u64,
    ) -> Result<u64, Cause> {
        let slot = match self.column(register) {
            Column::At(offset) => cfa.wrapping_add_signed(offset.into()),
            Column::AtExpression(expression) => self.evaluate(step, expression, Some(cfa))?,
            Column::Is(offset) => return Ok(cfa.wrapping_add_signed(offset.into())),
            Column::IsExpression(expression) => return self.evaluate(step, expression, Some(cfa)),
            Column::InRegister(holder) => {
                return step
                    .register(Register::new(holder.try_into().map_err(|_| Cause::BadTables)?));
            }
            Column::Unspecified | Column::Same => return step.register(register),
            Column::Undefined => return Err(Cause::UnknownRegister),
        };
        if register == A::PC || register == A::SP {
            step.read_word(slot)
        } else {
            step.read_saved(register, slot)
        }
    }

    fn evaluate<A: Arch>(
        &mut self,
        step: &Step<'_, A>,
        expression: i32,
        cfa: Option<u64>,
    ) -> Result<u64, Cause> {
        let value = self.evaluator.evaluate(
            self.section,
            expression as usize,
            cfa,
            &Inputs::Sample(step),
        )?;
        Ok(value.number)
    }
}
