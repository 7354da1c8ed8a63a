//! Evidence that code has no caller, where no table says so.

use unwind_core::{Arch, FrameKind, Step};

use crate::function::entry::{Entry, Source};
use crate::function::search::FunctionSearch;
use crate::heuristics::program_start::starts_a_program;
use crate::infer::working_memory::WorkingMemory;
use crate::isa::effect::Flow;
use crate::isa::{Isa, Position, Reader};
use crate::machine::explorer::{Aim, Event, Explorer};
use crate::os;

/// How far from an entry point, or from the `clone` system call, a root is looked for.
const ENTRY_BYTES: u64 = 256;
const FIRST_FUNCTION_BYTES: u64 = 4096;
pub(crate) const CLONE_BYTES: u64 = 96;
const BUDGET: u32 = 96;

/// Whether the frame's address is reached, without entering a call, from the module's entry point
/// or on the child's path out of `clone`.
pub(crate) fn is_root<A: Arch>(
    WorkingMemory { explorer, search, .. }: &mut WorkingMemory<A>,
    reader: &Reader<'_>,
    step: &Step<'_, A>,
    isa: Isa,
) -> bool {
    let address = step.address();
    let entry = step.code().entry_point(step.lookup_address()).and_then(|entry| {
        let is_thumb = isa.is_arm() && entry & 1 == 1;
        Some(Position::new(entry - u64::from(is_thumb), Isa::of::<A>(is_thumb)?))
    });
    if let Some(entry) = entry.filter(|entry| address.wrapping_sub(entry.address) < ENTRY_BYTES)
        && (step.code().is_program(entry.address)
            || is_program_entry(explorer, reader, step, entry))
        && reaches_frame(explorer, reader, step, entry)
    {
        step.note(format_args!("a root: reached from the entry point"));
        return true;
    }
    if entry.is_some_and(|entry| is_in_first_function(search, reader, step, entry)) {
        step.note(format_args!("a root: in the function at the entry point, which never returns"));
        return true;
    }
    let starts = (1..=CLONE_BYTES / isa.alignment())
        .map(|count| address.wrapping_sub(count * isa.alignment()));
    let is_child = starts
        .into_iter()
        .find(|&start| os::prepares_thread_start(reader, isa, start))
        .is_some_and(|start| {
            leads_to_a_system_call(reader, isa, start)
                && reaches_frame(explorer, reader, step, Position::new(start, isa))
                && only_exits(explorer, reader, step)
        });
    if is_child {
        step.note(format_args!("a root: the new thread's path out of clone"));
    }
    is_child
}

/// A program may also start in an ordinary function of any length, which then never returns.
#[inline(never)]
fn is_in_first_function<A: Arch>(
    search: &mut FunctionSearch,
    reader: &Reader<'_>,
    step: &Step<'_, A>,
    entry: Position,
) -> bool {
    let address = step.lookup_address();
    let Some(offset) = reader.offset_of(address) else { return false };
    let entry = Entry { address: entry.address, isa: entry.isa, source: Source::Call };
    address.wrapping_sub(entry.address) < FIRST_FUNCTION_BYTES
        && step.code().is_program(entry.address)
        && search.functions.get::<A>(entry, reader, step).is_some_and(|function| {
            function.evidence.never_returns()
                && function.shape_at(offset).is_some_and(|(_, doubt)| !doubt.is_guess())
        })
}

fn is_program_entry<A: Arch>(
    explorer: &mut Explorer,
    reader: &Reader<'_>,
    step: &Step<'_, A>,
    entry: Position,
) -> bool {
    explorer.budget = BUDGET;
    explorer.start::<A>(reader.abi(), entry, Aim::Return);
    explorer.next(reader, step) == Some(Event::Call) && starts_a_program::<A>(&explorer.path.state)
}

fn leads_to_a_system_call(reader: &Reader<'_>, isa: Isa, start: u64) -> bool {
    let mut at = Position::new(start, isa);
    let mut flows =
        core::iter::from_fn(|| reader.decode(isa, at.address).inspect(|next| _ = at.advance(next)))
            .take(16);
    flows
        .find(|instruction| instruction.flow != Flow::Next)
        .is_some_and(|last| last.flow == Flow::Syscall)
}

/// Leaves the explorer's path at the frame's address, if it gets there.
fn reaches_frame<A: Arch>(
    explorer: &mut Explorer,
    reader: &Reader<'_>,
    step: &Step<'_, A>,
    start: Position,
) -> bool {
    let (address, is_return) = (step.address(), step.kind() == FrameKind::Return);
    explorer.budget = BUDGET;
    explorer.start::<A>(
        reader.abi(),
        start,
        if is_return { Aim::Call(address) } else { Aim::Instruction(address) },
    );
    let mut last_return_address = 0;
    while let Some(event) = explorer.next(reader, step) {
        let path = &explorer.path;
        match event {
            _ if path.is_doubtful => {}
            Event::Goal => return true,
            Event::Call if is_return && path.at.address == address => return true,
            // A call right after another is the `abort` that ends `_start`.
            Event::Call if path.last == last_return_address => {}
            Event::Call => {
                last_return_address = path.at.address;
                let is_function_start =
                    step.code().whole_function_at(last_return_address).is_some_and(|function| {
                        function.start == last_return_address && function.end > function.start
                    });
                if !is_function_start && !reader.may_open_frame(path.at.isa, last_return_address) {
                    explorer.run_past_call::<A>(reader);
                }
            }
            _ => {}
        }
    }
    false
}

/// Whether every way on from the present path ends the thread. The parent's way returns.
fn only_exits<A: Arch>(explorer: &mut Explorer, reader: &Reader<'_>, step: &Step<'_, A>) -> bool {
    explorer.restart(Aim::Return);
    while let Some(event) = explorer.next(reader, step) {
        match event {
            Event::Call => explorer.run_past_call::<A>(reader),
            _ if explorer.path.is_doubtful => {}
            _ => return false,
        }
    }
    explorer.budget > 0
}
