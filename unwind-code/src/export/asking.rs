//! The rows of any unwinder, made by asking it wherever its answer may change.

use alloc::vec::Vec;
use core::ops::Range;

use unwind_core::{
    Answer, Arch, CodeMap, Location, Method, Registers, Row, RowKind, Unwinder, WalkOptions,
    Workspace,
};

use super::shared::{append, likeliest_isa};
use crate::heuristics::literal_pools::is_literal;
use crate::isa::effect::{ALWAYS, Flow, Instruction};
use crate::isa::{Isa, Position, Reader};
use crate::machine::value::number;

/// What `unwinder` says about the instructions in `range`, which must start with one.
///
/// This is for tables that cannot list their rules, as those of Windows and macOS cannot, and for
/// tables that analysis has to correct. Rows that do not hold a rule get `method`.
pub fn rows_of_unwinder<A: Arch, U: Unwinder<A> + ?Sized>(
    unwinder: &U,
    code: &dyn CodeMap,
    range: Range<u64>,
    method: Method,
    workspace: &mut Workspace<A, U::Scratch>,
) -> Vec<Row> {
    let mut rows = Vec::new();
    let stretch = (!range.is_empty()).then(|| code.code_at(range.start)).flatten();
    let Some(reader) = stretch.map(|code| Reader::new(&code)) else { return rows };
    let Some(isa) = likeliest_isa::<A>(code, &reader, range.start, None) else { return rows };
    let (mut at, end) = (Position::new(range.start, isa), range.end.min(reader.range().end));
    let (mut kind, mut must_ask, mut may_be_data) = (None, true, false);
    while at.address < end {
        let start = at.address;
        if may_be_data && isa.is_arm() {
            at.isa = code.is_thumb(start).and_then(Isa::of::<A>).unwrap_or(at.isa);
        }
        let is_data = may_be_data && is_literal(&reader, at.isa, start & !3);
        let Some(instruction) = reader.decode(at.isa, start).filter(|_| !is_data) else {
            let size = if is_data { 4 } else { at.isa.alignment() };
            at = Position::new((start + 1).next_multiple_of(size), at.isa);
            (kind, must_ask, may_be_data) = (None, true, true);
            continue;
        };
        // Padding that is never run is left to the row before it.
        if must_ask && !(may_be_data && instruction.is_padding) {
            let registers = Registers::new(start, 0x1000);
            let registers =
                if A::HAS_THUMB { registers.with_thumb(at.isa == Isa::Thumb) } else { registers };
            kind = match workspace.answer_for_address(
                unwinder,
                code,
                &registers,
                WalkOptions::new(),
            ) {
                Some(Answer::Rule(rule)) => Some(RowKind::Rule(rule)),
                Some(Answer::Root) => Some(RowKind::Root),
                Some(_) => None,
                None => Some(RowKind::Expression),
            };
            must_ask = false;
        }
        let is_conditional = at.advance(&instruction) != ALWAYS;
        let goes_on = matches!(instruction.flow, Flow::Next | Flow::Branch(_));
        may_be_data = (may_be_data && instruction.is_padding) || !(goes_on || is_conditional);
        must_ask |= !goes_on || may_change::<A>(kind, &instruction);
        if let Some(kind) = kind {
            append(&mut rows, Row::new(start..at.address.min(end), kind, method));
        }
    }
    rows
}

/// Whether the instruction moves or saves a register that rules speak of.
fn may_change<A: Arch>(kind: Option<RowKind>, instruction: &Instruction) -> bool {
    let Some(RowKind::Rule(rule)) = kind else { return true };
    let holder = match rule.return_address() {
        Location::Register(holder) => Some(holder),
        _ => None,
    };
    let registers =
        [Some(A::SP), Some(A::FP), A::THUMB_FP, A::LR, Some(rule.caller_sp().0), holder];
    let watched =
        registers.into_iter().flatten().fold(0, |set, it| set | 1_u64 << (number(it) & 63));
    (instruction.written() | instruction.stored()) & watched != 0
}
