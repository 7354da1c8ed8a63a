//! Runs an entry's operations. They become a rule where a rule can express them, and are otherwise
//! carried out on the sample. `vsp` is the ABI's name for the stack pointer that they move.

use unwind_core::{Answer, Arch, Caller, Cause, Location, Method, Register, Rule, Step};

use crate::opcodes::{Opcodes, Operation, registers_in};

const R7: u16 = 7;
const R11: u16 = 11;
const SP: u16 = 13;
const LR: u16 = 14;
const PC: u16 = 15;
const THUMB_BIT_OF_CPSR: u32 = 1 << 5;

pub(crate) fn answer<A: Arch>(
    step: &mut Step<'_, A>,
    opcodes: Opcodes<'_>,
) -> Result<Answer, Cause> {
    for operation in opcodes {
        if operation? == Operation::Refuse {
            return Ok(Answer::NotMine);
        }
    }
    let Some(rule) = to_rule(opcodes) else {
        return run_on_sample(step, opcodes).map(Answer::Caller);
    };
    if step.wants_registers() {
        // This only restores registers. If it fails, the rule fails too and the walk reports that.
        let _ = run_on_sample(step, opcodes);
    }
    Ok(Answer::Rule(rule))
}

/// The rule, unless the operations set vsp from memory or pop from two bases.
fn to_rule(opcodes: Opcodes<'_>) -> Option<Rule> {
    let (mut base, mut vsp) = (SP, 0_i32);
    let mut slots = [None; 16];
    for operation in opcodes.flatten() {
        match operation {
            Operation::Adjust(amount) => vsp = vsp.checked_add(amount)?,
            Operation::SetVsp(register) if slots == [None; 16] => (base, vsp) = (register, 0),
            Operation::Pop(mask) if mask >> SP & 1 == 0 => {
                for register in registers_in(mask) {
                    *slots.get_mut(usize::from(register))? = Some(vsp);
                    vsp = vsp.checked_add(4)?;
                }
            }
            _ => return None,
        }
    }
    let saved = |register: u16| {
        Some(Location::Saved((*slots.get(usize::from(register))?)?.wrapping_sub(vsp)))
    };
    let return_address = saved(PC).or(saved(LR)).unwrap_or(Location::Register(Register::new(LR)));
    let rule = Rule::new(Method::Ehabi, Register::new(base), vsp, return_address)
        .with_frame_pointer(saved(R11).unwrap_or(Location::Unchanged))
        .with_thumb_frame_pointer(saved(R7).unwrap_or(Location::Unchanged));
    Some(rule)
}

fn run_on_sample<A: Arch>(step: &mut Step<'_, A>, opcodes: Opcodes<'_>) -> Result<Caller, Cause> {
    let (mut values, mut popped) = ([0_u32; 16], 0_u16);
    // Where the saved status register is, if this is a signal frame.
    let mut cpsr = None;
    // An entry that starts by setting vsp does not need SP.
    let mut vsp = step.register(Register::new(SP)).map(|sp| sp as u32);
    let value_of = |step: &Step<'_, A>, values: &[u32; 16], popped: u16, register: u16| {
        let value = values.get(usize::from(register)).filter(|_| popped >> register & 1 == 1);
        value.map_or_else(
            || step.register(Register::new(register)).map(|value| value as u32),
            |&value| Ok(value),
        )
    };
    for operation in opcodes.flatten() {
        match operation {
            Operation::Adjust(amount) => vsp = vsp.map(|vsp| vsp.wrapping_add_signed(amount)),
            Operation::SetVsp(register) => vsp = value_of(step, &values, popped, register),
            Operation::Refuse => {}
            Operation::Pop(mask) => {
                let mut slot = vsp?;
                for (_, value) in
                    (0..).zip(&mut values).filter(|(register, _)| mask >> register & 1 == 1)
                {
                    *value = step.read_u32(slot.into())?;
                    slot = slot.wrapping_add(4);
                }
                popped |= mask;
                // The tables have no flag for a signal frame, but no other entry pops both SP and PC.
                cpsr = (mask >> SP & mask >> PC & 1 == 1).then_some(slot).or(cpsr);
                vsp = if mask >> SP & 1 == 1 {
                    value_of(step, &values, popped, SP)
                } else {
                    Ok(slot)
                };
            }
        }
    }
    let address = value_of(step, &values, popped, if popped >> PC & 1 == 1 { PC } else { LR })?;
    // These tables are part of ARM's own ABI, so code that has them keeps no other.
    A::CALLEE_SAVED.iter().for_each(|&register| step.keep(register));
    for (register, value) in (0..PC).zip(values) {
        let is_callers = cpsr.is_some() || A::CALLEE_SAVED.contains(&Register::new(register));
        if popped >> register & 1 == 1 && is_callers {
            step.restore(Register::new(register), value.into());
        }
    }
    Ok(match cpsr {
        Some(slot) => {
            let is_thumb = step.read_u32(slot.into())? & THUMB_BIT_OF_CPSR != 0;
            Caller::interrupted(address.into(), vsp?.into()).with_thumb(is_thumb)
        }
        None => Caller::new(Method::Ehabi, address.into(), vsp?.into()),
    })
}
