//! The paths that lead on from an address in generated code.

use unwind_core::{Arch, CodeKind, FrameKind, Step};

use crate::isa::effect::{Flow, Instruction};
use crate::isa::{Position, Reader};
use crate::machine::explorer::{Aim, Explorer};
use crate::machine::state::State;
use crate::machine::value::{Value, number};

const MOST_INSTRUCTIONS: u32 = 2048;
/// After this many instructions a path makes way for others. A trace may run on for thousands, while
/// each of its side exits is short.
const TURN: u32 = 192;
/// Paths that have passed fewer calls and turns go first. Beyond this many the search goes depth
/// first, or it would not get through a large function.
const WAITS_THAT_COUNT: u8 = 3;

/// How a path has ended.
#[derive(Clone, Copy)]
pub(super) enum End {
    Return,
    /// At a jump that follows an epilogue. The path goes on from there later.
    AfterEpilogue,
    /// At the jump at this address, whose target is computed.
    ComputedJump(u64),
    /// At this address, which lies in a module.
    Module(u64),
}

pub(super) struct Paths<'a, 'b> {
    pub(super) explorer: &'a mut Explorer,
    reader: Reader<'b>,
    budget: u32,
}

impl<'a, 'b> Paths<'a, 'b> {
    pub(super) fn new<A: Arch>(
        explorer: &'a mut Explorer,
        reader: Reader<'b>,
        start: Position,
        kind: FrameKind,
    ) -> Self {
        explorer.start::<A>(reader.abi(), start, Aim::Return);
        let mut paths = Self { explorer, reader, budget: MOST_INSTRUCTIONS };
        if kind == FrameKind::Return {
            paths.pass_call::<A>();
        }
        paths.wait::<A>(start.address);
        paths
    }

    /// Follows paths until one ends. The explorer's path then holds its state.
    pub(super) fn next<A: Arch>(&mut self, step: &Step<'b, A>) -> Option<End> {
        while self.budget > 0 && self.explorer.pending.take::<A>(&mut self.explorer.path) {
            let is_new = self.explorer.visited.is_new(self.explorer.path.at, false, true);
            if let Some(end) = is_new.then(|| self.take_turn(step)).flatten() {
                return Some(end);
            }
        }
        None
    }

    fn take_turn<A: Arch>(&mut self, step: &Step<'b, A>) -> Option<End> {
        let mut instruction = Instruction::new(0);
        let last = self.budget.saturating_sub(TURN);
        // A place that a branch has led to counts as visited, so a turn cannot end there.
        while self.budget > last || instruction.flow != Flow::Next {
            let at = self.explorer.path.at;
            self.budget = self.budget.checked_sub(1).filter(|_| step.try_spend(1)).unwrap_or(0);
            if self.budget == 0 {
                return None;
            }
            if !self.reader.decode_into(at.isa, at.address, &mut instruction) {
                // The bytes may be only a copy of a part of the code.
                let code = step.code().code_at(at.address)?;
                if code.kind() == CodeKind::Module {
                    return Some(End::Module(at.address));
                }
                self.reader = Reader::new::<A>(&code);
                self.reader.decode_into(at.isa, at.address, &mut instruction).then_some(())?;
            }
            step.note_instruction(at.address, false);
            let path = &mut self.explorer.path;
            let next = at.address.wrapping_add(instruction.length.into());
            instruction.effects.iter().for_each(|&effect| path.state.apply::<A>(effect));
            path.has_pushed |= path.sp_at_call.is_above(path.state.sp::<A>());
            self.explorer.path.at.address = match instruction.flow {
                _ if path.state.has_strayed => return None,
                Flow::Next | Flow::Syscall => next,
                Flow::Branch(target) => {
                    self.wait::<A>(target);
                    self.enter(next)?
                }
                Flow::Jump(target) if has_just_popped_frame_pointer::<A>(&path.state) => {
                    self.wait::<A>(target);
                    return Some(End::AfterEpilogue);
                }
                Flow::Jump(target) => self.enter(target)?,
                // A call of the very next instruction only pushes its address.
                Flow::Call(Some(target)) if target == next => return None,
                Flow::Call(_) => {
                    self.pass_call::<A>();
                    self.wait::<A>(next);
                    return None;
                }
                Flow::Return => return Some(End::Return),
                Flow::Indirect | Flow::Stub => return Some(End::ComputedJump(at.address)),
                Flow::JumpToA32(_) | Flow::Table(_) | Flow::Stop => return None,
            };
        }
        let path = &mut self.explorer.path;
        path.waits = path.waits.saturating_add(1);
        let at = path.at;
        self.wait::<A>(at.address);
        None
    }

    fn pass_call<A: Arch>(&mut self) {
        let path = &mut self.explorer.path;
        if path.sp_at_call == Value::Unknown {
            path.sp_at_call = path.state.sp::<A>();
        }
        path.state.return_from_call::<A>();
        (path.calls, path.waits) = (path.calls.saturating_add(1), path.waits.saturating_add(1));
    }

    /// The address, unless a path has been there.
    fn enter(&mut self, address: u64) -> Option<u64> {
        let at = Position::new(address, self.explorer.path.at.isa);
        self.explorer.visited.is_new(at, false, true).then_some(address)
    }

    /// Keeps the present state for later, at `address`.
    fn wait<A: Arch>(&mut self, address: u64) {
        let Explorer { path, pending, visited, .. } = &mut *self.explorer;
        let at = Position::new(address, path.at.isa);
        if visited.is_new(at, false, false) {
            pending.add::<A>(path, at, path.waits.min(WAITS_THAT_COUNT).into());
        }
    }
}

fn has_just_popped_frame_pointer<A: Arch>(state: &State) -> bool {
    let last_popped = state.sp::<A>().plus(-(A::WORD as i32));
    matches!(state.get(number(A::FP)), Value::Loaded(root, slot) if Value::Sum(root, slot) == last_popped)
}
