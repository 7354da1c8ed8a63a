//! Runs paths forward from any address, and reports where each one ends.

use unwind_core::{Abi, Arch, CodeMap, Step};

use crate::heuristics::call_returns::{self, Returns};
use crate::heuristics::pushed_arguments::Arguments;
use crate::heuristics::{jump_tables, popped_arguments, run_up, switch_cases};
use crate::isa::effect::{ALWAYS, Effect, Flow, InlineTable, Instruction};
use crate::isa::{Isa, Position, Reader};
use crate::machine::path::Path;
use crate::machine::pending::Pending;
use crate::machine::value::{Value, number};
use crate::machine::visited::Visited;
use crate::os;

/// For how many instructions an indexed load makes a jump look like a `switch`.
const LOOKUP_REACH: u8 = 8;
/// Every call may be one that never returns, so paths with fewer go first. Beyond this many the
/// search goes depth first, or it would not get through a large function.
const CALLS_THAT_COUNT: u32 = 3;
/// What a look at whether a call returns takes from the walk's budget, in instructions.
const CALL_COST: u32 = 16;

/// Where a path has ended. [`Explorer::path`] holds its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// At a call, with its return address as the position.
    Call,
    Return,
    /// At a jump that leaves the function for certain.
    TailCall,
    /// At a jump to a computed address. One after an indexed load is probably a `switch`.
    Indirect {
        follows_lookup: bool,
    },
    /// At the goal, before its instruction.
    Goal,
}

/// What an exploration is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Aim {
    /// Any return, by as certain a path as there is.
    Return,
    /// The end of the likeliest path alone, which is also the first that `Return` finds.
    FirstEnd,
    /// The instruction at this address.
    Instruction(u64),
    /// The call that returns to this address, which is reported as any other call is.
    Call(u64),
}

pub(crate) struct Explorer {
    pub(crate) path: Path,
    pub(crate) pending: Pending,
    pub(crate) visited: Visited,
    aim: Aim,
    is_running: bool,
    /// How many more instructions may be followed.
    pub(crate) budget: u32,
    /// A path has come to something that no compiler emits.
    pub(crate) met_junk: bool,
}

impl Explorer {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            path: Path::BLANK,
            pending: Pending::new(),
            visited: Visited::new(),
            aim: Aim::Return,
            is_running: false,
            budget: 0,
            met_junk: false,
        }
    }

    /// Starts anew, with every register at its initial value.
    pub(crate) fn start<A: Arch>(&mut self, abi: Abi, at: Position, aim: Aim) {
        let path = &mut self.path;
        path.state.reset::<A>(abi);
        (path.at, path.last, path.calls, path.sp_at_call) = (at, at.address, 0, Value::Unknown);
        (path.has_pushed, path.is_doubtful, path.lookup_reach) = (false, false, 0);
        (path.arguments, path.waits) = (Arguments::None, 0);
        self.restart(aim);
    }

    /// Goes on from the present path alone.
    pub(crate) fn restart(&mut self, aim: Aim) {
        self.pending.clear();
        self.visited.clear();
        (self.aim, self.is_running, self.met_junk) = (aim, true, false);
    }

    pub(crate) fn abandon_path(&mut self) {
        self.is_running = false;
    }

    /// Lets the present path, which has ended at a call, go on after it, if the call may return.
    pub(crate) fn run_past_call<A: Arch>(&mut self, reader: &Reader<'_>) {
        self.is_running = false;
        let path = &mut self.path;
        let returns = call_returns::returns(reader, path.last, path.at);
        if returns == Returns::Never {
            return;
        }
        path.state.return_from_call::<A>();
        if let amount @ 1.. = popped_arguments::by_call(reader, path.at) {
            path.state.apply::<A>(Effect::Add { to: number(A::SP), from: number(A::SP), amount });
        }
        path.calls = path.calls.saturating_add(1);
        path.at.assumed = ALWAYS;
        path.is_doubtful |= returns == Returns::Doubtfully;
        if returns != Returns::Surely && !path.sp_at_call.is_above(path.state.sp::<A>()) {
            path.sp_at_call = path.state.sp::<A>();
        }
        self.queue::<A>(self.path.at);
    }

    /// Follows paths until one ends in an event, or none is left.
    pub(crate) fn next<A: Arch>(
        &mut self,
        reader: &Reader<'_>,
        step: &Step<'_, A>,
    ) -> Option<Event> {
        let mut instruction = Instruction::new(0);
        loop {
            if !self.is_running && !self.take_pending_path::<A>() {
                return None;
            }
            if matches!(self.aim, Aim::Instruction(goal) if goal == self.path.at.address) {
                self.is_running = false;
                return Some(Event::Goal);
            }
            self.budget = self.budget.checked_sub(1).filter(|_| step.try_spend(1))?;
            let at = self.path.at;
            if !reader.decode_into(at.isa, at.address, &mut instruction) {
                (self.is_running, self.met_junk) = (false, true);
                continue;
            }
            step.note_instruction(at.address, at.isa == Isa::Thumb);
            if let Some(event) = self.run::<A>(reader, step.code(), &instruction) {
                self.is_running = false;
                return step
                    .try_spend(if event == Event::Call { CALL_COST } else { 0 })
                    .then_some(event);
            }
        }
    }

    fn run<A: Arch>(
        &mut self,
        reader: &Reader<'_>,
        code: &dyn CodeMap,
        instruction: &Instruction,
    ) -> Option<Event> {
        let path = &mut self.path;
        path.last = path.at.address;
        let condition = path.at.advance(instruction);
        path.lookup_reach =
            if instruction.is_lookup { LOOKUP_REACH } else { path.lookup_reach.saturating_sub(1) };
        if path.at.isa.is_arm() && !self.runs_on_this_path::<A>(instruction, condition) {
            return None;
        }
        let path = &mut self.path;
        if A::CALL_PUSHES_RETURN_ADDRESS {
            path.arguments =
                path.arguments.after::<A>(instruction, |from| path.state.is_unsaved(from));
            path.is_doubtful |= path.arguments == Arguments::Abandoned;
        }
        instruction.effects.iter().for_each(|&effect| path.state.apply::<A>(effect));
        self.is_running = !path.state.has_strayed;
        path.has_pushed |=
            A::CALL_PUSHES_RETURN_ADDRESS && path.sp_at_call.is_above(path.state.sp::<A>());
        let (next, isa, follows_lookup) = (path.at, path.at.isa, path.lookup_reach > 0);
        match instruction.flow {
            Flow::Next => {}
            Flow::Call(_) => return Some(Event::Call),
            Flow::Return => return Some(Event::Return),
            // A jump to where there is no code shows that the path is reading data.
            Flow::Jump(target) | Flow::JumpToA32(target) if !reader.holds(target) => {
                let destination = code.code_at(target);
                if destination.is_some_and(|code| code.range().contains(&reader.start())) {
                    // Only a part of this code was copied, and the function may go on outside it.
                    return Some(Event::Indirect { follows_lookup: false });
                }
                (self.is_running, self.met_junk) = (false, true);
                return destination.map(|_| Event::TailCall);
            }
            // A search for an address must not follow a tail call into the next functions.
            Flow::Jump(_)
                if matches!(self.aim, Aim::Instruction(_) | Aim::Call(_))
                    && path.state.has_closed_frame::<A>() =>
            {
                self.is_running = false
            }
            Flow::Jump(target) => self.go_to(Position::new(target, isa)),
            Flow::JumpToA32(target) => self.go_to(Position::new(target, Isa::A32)),
            Flow::Branch(target) => self.fork::<A>(next, Position::new(target, isa)),
            Flow::Table(table) => return self.switch::<A>(reader, table),
            Flow::Stub | Flow::Indirect => {
                let follows_lookup =
                    follows_lookup || run_up::before(reader, isa, path.last).has_lookup;
                return match instruction.flow {
                    _ if follows_lookup && isa.is_arm() => {
                        self.switch::<A>(reader, InlineTable::Words)
                    }
                    Flow::Stub if !follows_lookup || isa.pushes_arguments() => {
                        Some(Event::TailCall)
                    }
                    _ => {
                        if follows_lookup && os::keeps_jump_tables_with_code(reader.abi()) {
                            self.queue_some_cases::<A>(reader);
                        }
                        Some(Event::Indirect { follows_lookup })
                    }
                };
            }
            Flow::Syscall => {
                self.is_running &= !matches!(path.state.get(number(A::PC)), Value::Constant(call) if os::system_call_never_returns::<A>(reader.abi(), call));
                path.state.set::<A>(number(A::PC), Value::Unknown);
            }
            Flow::Stop => self.is_running = false,
        }
        None
    }

    /// Decides whether a conditional ARM instruction runs on this path. If it matters and the
    /// flags are not known, another path is queued on which it does not.
    fn runs_on_this_path<A: Arch>(&mut self, instruction: &Instruction, condition: u8) -> bool {
        let next = self.path.at;
        if condition == ALWAYS {
            if instruction.if_then == 0 {
                self.path.at.assumed = ALWAYS;
            }
            return true;
        }
        if next.assumed >> 1 == condition >> 1 {
            return next.assumed == condition;
        }
        let pops = |effect: &Effect| matches!(effect, Effect::LoadMany { base, .. } if *base == number(A::SP));
        let written = instruction.written();
        match instruction.flow {
            Flow::Jump(target) => self
                .fork::<A>(Position { assumed: ALWAYS, ..next }, Position::new(target, next.isa)),
            Flow::Next
                if written >> number(A::SP) & 1 == 0 && !instruction.effects.iter().any(pops) =>
            {
                self.path.state.apply::<A>(Effect::Clobber(written as u32));
                self.path.at.assumed = ALWAYS;
            }
            _ => {
                self.queue::<A>(Position { assumed: condition ^ 1, ..next });
                self.path.at.assumed = condition;
                return true;
            }
        }
        false
    }

    /// Queues the most useful cases of a jump table, and reports the jump in case none leads on.
    fn switch<A: Arch>(&mut self, reader: &Reader<'_>, table: InlineTable) -> Option<Event> {
        let at = self.path.at;
        for target in jump_tables::targets(reader, at, table).take(4) {
            self.queue::<A>(Position::new(target, at.isa));
        }
        Some(Event::Indirect { follows_lookup: true })
    }

    #[inline(never)]
    fn queue_some_cases<A: Arch>(&mut self, reader: &Reader<'_>) {
        let isa = self.path.at.isa;
        for case in switch_cases::some(reader, isa, self.path.last) {
            self.queue::<A>(Position::new(case, isa));
        }
    }

    /// Compilers put the likely way first, and error paths that never return out of line.
    fn fork<A: Arch>(&mut self, next: Position, taken: Position) {
        let (first, later) =
            if self.cost(taken) < self.cost(next) { (taken, next) } else { (next, taken) };
        self.queue::<A>(later);
        self.go_to(first);
    }

    fn go_to(&mut self, at: Position) {
        self.path.at = at;
        self.is_running &= self.visited.is_new(at, self.path.is_doubtful, true);
    }

    /// Which pending path goes first: the lowest, and among equals the newest.
    fn cost(&self, at: Position) -> u32 {
        let (calls, doubt) = (u32::from(self.path.calls), u32::from(self.path.is_doubtful) << 30);
        match self.aim {
            Aim::Return | Aim::FirstEnd => doubt | calls.min(CALLS_THAT_COUNT),
            Aim::Instruction(goal) | Aim::Call(goal) => {
                let distance = goal.abs_diff(at.address).min(1 << 20) as u32;
                let is_past =
                    at.address > goal || (at.address == goal && matches!(self.aim, Aim::Call(_)));
                doubt | (distance + 32 * calls + if is_past { 512 } else { 0 })
            }
        }
    }

    /// Keeps the present state for later, at `at`.
    fn queue<A: Arch>(&mut self, at: Position) {
        if !matches!(self.aim, Aim::FirstEnd)
            && self.visited.is_new(at, self.path.is_doubtful, false)
        {
            self.pending.add::<A>(&self.path, at, self.cost(at));
        }
    }

    fn take_pending_path<A: Arch>(&mut self) -> bool {
        while !self.is_running && self.pending.take::<A>(&mut self.path) {
            self.is_running = self.visited.is_new(self.path.at, self.path.is_doubtful, true);
        }
        self.is_running
    }
}
