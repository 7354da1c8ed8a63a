//! Rows that lead to another row of their own entry.
//!
//! Old glibc for x86-64, such as 2.17, takes a contended lock in a stub that is jumped to, and that lowers SP by
//! 128 for its call. Only the row after that call says where the stub jumps back. Every other row
//! gives that instruction as its "caller", with the SP that it will have, which may be below the
//! present one. That is no frame of the stack, so both rows make one step.

use unwind_core::{Answer, Arch, Caller, Method, Step};

use crate::answer::FoundRow;
use crate::expression::Inputs;
use crate::row::{Column, Row};

/// The address and SP that an answer gives, if `row` has computed them and pops nothing.
#[inline]
pub(crate) fn leads_to<A: Arch>(
    step: &Step<'_, A>,
    row: &Row,
    answer: &Answer,
) -> Option<(u64, u64)> {
    let (Answer::Caller(caller), Column::IsExpression(_)) = (answer, row.get(A::PC.number()))
    else {
        return None;
    };
    let sp = caller.sp().exact()?;
    (sp <= step.register(A::SP).ok()?).then_some((caller.address(), sp))
}

/// The caller under the second row, which is that of `address`.
#[cold]
pub(crate) fn caller<A: Arch>(found: FoundRow<'_>, address: u64, sp: u64) -> Option<Answer> {
    let (cfa, Column::IsExpression(expression)) = (found.row.cfa, found.row.get(A::PC.number()))
    else {
        return None;
    };
    let inputs = Inputs::<A>::Address(address);
    let back = found.evaluator.evaluate(found.section, expression as usize, None, &inputs).ok()?;
    let caller = Caller::new(Method::Dwarf, back.number, sp.wrapping_add_signed(cfa.offset));
    (back.base.is_none() && (cfa.register, cfa.expression) == (A::SP.number(), 0))
        .then_some(Answer::Caller(caller))
}
