//! The rows of any unwinder, made by asking it wherever its answer may change.

use alloc::vec::Vec;
use core::ops::Range;

use unwind_core::{
    Answer, Arch, CodeMap, Location, Method, Registers, Row, RowKind, Unwinder, WalkOptions,
    Workspace,
};

use super::shared::{append, likeliest_isa, signal_trampoline};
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
    let stretch = (!range.is_empty()).then(|| code.code_at(range.start)).flatten();
    let Some(stretch) = stretch else { return Vec::new() };
    let reader = Reader::new::<A>(&stretch);
    let Some(isa) = likeliest_isa::<A>(code, &reader, range.start, None) else { return Vec::new() };
    let mut ask = |at: Position| {
        let registers = Registers::new(at.address, 0x1000);
        let registers =
            if A::HAS_THUMB { registers.with_thumb(at.isa == Isa::Thumb) } else { registers };
        match workspace.answer_for_address(unwinder, code, &registers, WalkOptions::new()) {
            Some(Answer::Rule(rule)) => Some(RowKind::Rule(rule)),
            Some(Answer::Root) => Some(RowKind::Root),
            Some(_) => None,
            None => Some(RowKind::Expression),
        }
    };

    let (mut at, end) = (Position::new(range.start, isa), range.end.min(stretch.range().end));
    let mut table = Table { rows: Vec::new(), unassigned: at.address..end, method };
    let (mut kind, mut before, mut must_ask) = (None, Before::Start, true);
    let mut has_made_system_call = false;
    while at.address < end {
        let may_be_data = before != Before::Instruction;
        if before == Before::End && isa.is_arm() {
            at.isa = likeliest_isa::<A>(code, &reader, at.address, Some(at.isa)).unwrap_or(at.isa);
        }
        if may_be_data
            && let Some(trampoline) = signal_trampoline::<A>(&stretch, at.address, at.isa)
        {
            table.assign(trampoline.range().start, kind);
            table.assign(trampoline.range().end, Some(trampoline.kind()));
            at = Position::new(trampoline.range().end, at.isa);
            (kind, before, must_ask) = (None, Before::End, true);
            continue;
        }
        let is_data =
            may_be_data && before != Before::Start && is_literal(&reader, at.isa, at.address & !3);
        let Some(instruction) = reader.decode(at.isa, at.address).filter(|_| !is_data) else {
            let size = if is_data { 4 } else { at.isa.alignment() };
            at = Position::new((at.address + 1).next_multiple_of(size), at.isa);
            // It may be code after all, which then starts with the frame of the call before it.
            table.assign(at.address, kind.filter(|_| before == Before::Call));
            (kind, before, must_ask) = (None, Before::End, true);
            continue;
        };
        // Padding may be jumped to, and then runs on into the code after it, whose row it gets.
        if may_be_data && instruction.is_padding {
            at.advance(&instruction);
            continue;
        }
        if must_ask {
            kind = ask(at);
        }
        let is_conditional = at.advance(&instruction) != ALWAYS;
        table.assign(at.address, kind);
        before = match instruction.flow {
            Flow::Next | Flow::Branch(_) => Before::Instruction,
            _ if is_conditional => Before::Instruction,
            Flow::Call(_) => Before::Call,
            _ => Before::End,
        };
        // After `clone`, a branch parts the new thread from its parent.
        has_made_system_call |= instruction.flow == Flow::Syscall;
        must_ask = match instruction.flow {
            Flow::Branch(_) if has_made_system_call => true,
            Flow::Next | Flow::Branch(_) => may_change::<A>(kind, &instruction),
            _ => true,
        };
    }
    table.assign(end, kind);
    table.rows
}

/// What comes before an address, beside padding.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Before {
    /// The start of the range.
    Start,
    /// One that goes on to it.
    Instruction,
    Call,
    /// A jump, a return or data.
    End,
}

struct Table {
    rows: Vec<Row>,
    unassigned: Range<u64>,
    method: Method,
}

impl Table {
    /// Says what holds from the last such call up to `end`, if anything is known.
    fn assign(&mut self, end: u64, kind: Option<RowKind>) {
        let code = self.unassigned.start..end.clamp(self.unassigned.start, self.unassigned.end);
        self.unassigned.start = code.end;
        if let Some(kind) = kind.filter(|_| !code.is_empty()) {
            append(&mut self.rows, Row::new(code, kind, self.method));
        }
    }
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
