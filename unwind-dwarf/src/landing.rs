//! The frame of libgcc that is landing an exception.
//!
//! `_Unwind_RaiseException` and its kin jump to a handler by copying its frame's registers over their
//! own saved ones, and then returning. Meanwhile the tables still lead to those slots, and so skip
//! every frame between the throw and the handler.
//!
//! Two records among the function's locals tell what has happened. One describes the handler's frame,
//! and the other the function's own caller. Each is an `_Unwind_Context`, which starts like this:
//!
//! ```text
//! | a pointer to where each register is saved, by its number | the frame's SP | its address |
//! ```

use unwind_core::{Answer, Arch, Architecture, Caller, Location, Method, Rule, Step};

use crate::row::{Column, Row};

/// The locals take under 4 KiB.
const MOST_LOCAL_WORDS: u64 = 1024;

/// Only such a function saves the registers in which a handler gets its arguments, and not the next.
#[inline]
pub(crate) fn may_land<A: Arch>(row: &Row) -> bool {
    let (arguments, next): (&[u16], u16) = match A::ID {
        Architecture::Aarch64 => (&[0, 1, 2, 3], 4),
        Architecture::I686 => (&[0, 2], 1),
        Architecture::Riscv64 | Architecture::Riscv32 => (&[10, 11, 12, 13], 14),
        _ => (&[0, 1], 2),
    };
    pointers_in_record::<A>().is_some()
        && arguments.iter().all(|&register| matches!(row.get(register), Column::At(_)))
        && row.get(next) == Column::Unspecified
}

/// On ARM, libgcc unwinds its saved registers in place, and keeps no such records.
const fn pointers_in_record<A: Arch>() -> Option<u64> {
    match A::ID {
        Architecture::X86_64 | Architecture::I686 => Some(18),
        Architecture::Riscv64 | Architecture::Riscv32 => Some(67),
        Architecture::Aarch64 => Some(98),
        _ => None,
    }
}

struct Record {
    fp_slot: u64,
    return_slot: u64,
    sp: u64,
    address: u64,
}

impl Record {
    fn at<A: Arch>(step: &Step<'_, A>, start: u64) -> Option<Self> {
        let word = |index: u64| step.read_word(start.wrapping_add(index * A::WORD)).ok();
        let pointers = pointers_in_record::<A>()?;
        let (sp, return_slot) = (word(pointers)?, word(A::LR.unwrap_or(A::PC).number().into())?);
        (1..sp).contains(&return_slot).then_some(())?;
        Some(Self {
            fp_slot: word(A::FP.number().into())?,
            return_slot,
            sp,
            address: word(pointers + 1)?,
        })
    }
}

/// The caller, if some of the slots that `rule` reads may have been overwritten.
#[cold]
#[inline(never)]
pub(crate) fn caller<A: Arch>(step: &mut Step<'_, A>, rule: &Rule) -> Option<Answer> {
    let (Location::Saved(return_offset), Location::Saved(fp_offset), false) =
        (rule.return_address(), rule.frame_pointer(), step.is_supposed())
    else {
        return None;
    };
    let (sp, caller_sp) = (step.register(A::SP).ok()?, step.caller_sp(rule).ok()?);
    let own_slots =
        [return_offset, fp_offset].map(|offset| caller_sp.wrapping_add_signed(offset.into()));
    let [Ok(return_address), Ok(fp)] = own_slots.map(|slot| step.read_word(slot)) else {
        return None;
    };

    // Records from earlier throws may still lie there, but their values have not been copied.
    let (mut recorded, mut is_return_copied, mut is_fp_copied) = (None, false, false);
    let words = (caller_sp.saturating_sub(sp) / A::WORD).min(MOST_LOCAL_WORDS);
    for record in (0..words).filter_map(|index| Record::at(step, sp + index * A::WORD)) {
        if [record.return_slot, record.fp_slot] == own_slots && record.sp == caller_sp {
            recorded = Some(record.address);
        } else if record.return_slot >= caller_sp {
            is_return_copied |= step.read_word(record.return_slot) == Ok(return_address);
            is_fp_copied |= record.fp_slot >= caller_sp && step.read_word(record.fp_slot) == Ok(fp);
        }
    }
    let recorded = recorded.filter(|_| is_return_copied || is_fp_copied)?;
    step.note(format_args!("an exception is landing, so the saved registers may be the handler's"));
    // A frame pointer that is the handler's is saved again further up, before anyone needs it.
    if !is_fp_copied {
        step.restore(A::FP, fp);
    }
    Some(Answer::Caller(match is_return_copied {
        true => Caller::new(Method::Dwarf, recorded, caller_sp).guessed(),
        false => Caller::new(Method::Dwarf, return_address, caller_sp),
    }))
}
