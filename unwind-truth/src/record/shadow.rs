//! One thread's true call stack, kept from the calls, returns and signals that ran.

use std::ops::Range;

use super::machine::Cpu;
use crate::recording::Caller;

/// No thread's stack is taken to be deeper than this.
const MAX_STACK: u64 = 8 << 20;
/// A branch this short stays inside `longjmp`; a longer one is its jump to the target.
const LOCAL_BRANCH: u64 = 256;
/// The most that the kernel puts between an interrupted frame and its handler's on one stack.
const MAX_SIGNAL_FRAME: u64 = 32 << 10;
/// Enough of a signal frame to hold the saved general registers.
pub(super) const SAVED_REGISTERS: u64 = 1024;

/// A call instruction and the function that it entered.
pub(super) type CallSite = (u64, u64);

pub(super) struct ShadowStack {
    /// The thread's own stack, then each alternate stack that a handler now runs on.
    stacks: Vec<Stack>,
    /// Oldest first.
    open: Vec<OpenCall>,
    /// Set from when a non-local jump moves SP until it lands.
    in_flight: bool,
}

struct Stack {
    top: u64,
    /// SP when a signal took the thread off this stack.
    left_at: u64,
}

struct OpenCall {
    /// Index into the recording's callers.
    caller: u32,
    stack: usize,
    site: Option<CallSite>,
}

/// What an instruction that made no call did to the stack.
pub(super) enum Change {
    None,
    Returned,
    /// A `longjmp` or an exception landed, and these calls will never return.
    Abandoned(Vec<CallSite>),
    /// SP left the thread's stacks.
    Lost,
}

impl ShadowStack {
    pub(super) fn new(first_sp: u64) -> Self {
        // Start-up code may take its arguments off the stack.
        let stacks = vec![Stack { top: first_sp + 64, left_at: 0 }];
        Self { stacks, open: Vec::new(), in_flight: false }
    }

    pub(super) fn innermost(&self) -> Option<u32> {
        self.open.last().map(|open| open.caller)
    }

    pub(super) fn in_flight(&self) -> bool {
        self.in_flight
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = CallSite> {
        self.open.iter().filter_map(|open| open.site)
    }

    pub(super) fn resumes(&self, callers: &[Caller]) -> Vec<u64> {
        self.open.iter().map(|open| callers[open.caller as usize].address).collect()
    }

    /// The parts of the thread's stacks that are in use, innermost first.
    pub(super) fn live_ranges(&self, sp: u64) -> impl Iterator<Item = Range<u64>> {
        let stacks = self.stacks.iter().rev().enumerate();
        stacks.map(move |(age, stack)| if age == 0 { sp } else { stack.left_at }..stack.top)
    }

    fn push(&mut self, callers: &mut Vec<Caller>, caller: Caller, site: Option<CallSite>) {
        callers.push(Caller { parent: self.innermost(), ..caller });
        let (caller, stack) = (callers.len() as u32 - 1, self.stacks.len() - 1);
        self.open.push(OpenCall { caller, stack, site });
    }

    pub(super) fn call(
        &mut self,
        callers: &mut Vec<Caller>,
        site: CallSite,
        address: u64,
        sp: u64,
    ) {
        let caller = Caller { address, sp: Some(sp), interrupted: false, parent: None };
        self.push(callers, caller, Some(site));
    }

    /// The thread was taken from `pc` and `sp` into a handler, which will return to `trampoline`.
    pub(super) fn signal(
        &mut self,
        callers: &mut Vec<Caller>,
        (pc, sp): (u64, u64),
        handler_sp: u64,
        trampoline: u64,
    ) {
        self.push(
            callers,
            Caller { address: pc, sp: Some(sp), interrupted: true, parent: None },
            None,
        );
        if sp.wrapping_sub(handler_sp) > MAX_SIGNAL_FRAME {
            let left = self.stacks.len() - 1;
            self.stacks[left].left_at = sp;
            self.stacks.push(Stack { top: handler_sp + SAVED_REGISTERS, left_at: 0 });
        }
        // qemu halts only after the handler's first instruction, which may have moved SP. So the
        // trampoline's SP stays unknown until the handler returns.
        self.push(
            callers,
            Caller { address: trampoline, sp: None, interrupted: false, parent: None },
            None,
        );
    }

    /// Closes the innermost call, if a return has come to its address with another SP. Neither SP is
    /// then the true one.
    pub(super) fn return_with_other_sp(&mut self, callers: &mut [Caller], after: &Cpu) -> bool {
        let Some(caller) = self.innermost().map(|index| &mut callers[index as usize]) else {
            return false;
        };
        let has_returned = caller.address == after.pc && caller.sp.is_some_and(|sp| sp != after.sp);
        if has_returned {
            (caller.sp, self.in_flight) = (None, false);
            self.open.pop();
        }
        has_returned
    }

    pub(super) fn follow(&mut self, callers: &mut [Caller], before: &Cpu, after: &Cpu) -> Change {
        let holders = self.stacks.iter().enumerate();
        let holders = holders.filter(|(_, stack)| stack.top.wrapping_sub(after.sp) <= MAX_STACK);
        let Some((stack, _)) = holders.min_by_key(|(_, stack)| stack.top) else {
            return Change::Lost;
        };
        // Under qemu a thread may have run without steps, and so returned from several calls.
        let returned = self.open.iter().rposition(|open| {
            let caller = &callers[open.caller as usize];
            caller.address == after.pc && caller.sp.is_none_or(|sp| sp == after.sp)
        });
        if let Some(depth) = returned.filter(|_| !self.in_flight) {
            callers[self.open[depth].caller as usize].sp = Some(after.sp);
            let abandoned = self.unwind_to(depth, stack);
            return if abandoned.len() > 1 {
                Change::Abandoned(abandoned)
            } else {
                Change::Returned
            };
        }
        // Whether SP has moved past a call, or to `slack` bytes short of that.
        let is_left = |open: &OpenCall, slack| {
            let sp = callers[open.caller as usize].sp;
            open.stack > stack || open.stack == stack && sp.is_some_and(|sp| sp < after.sp + slack)
        };
        self.in_flight |= self.open.iter().rev().take(2).any(|open| is_left(open, 0));
        if !self.in_flight || after.pc.abs_diff(before.pc) <= LOCAL_BRANCH {
            return Change::None;
        }
        self.in_flight = false;
        let depth = self.open.iter().position(|open| is_left(open, 1));
        let abandoned = self.unwind_to(depth.unwrap_or(self.open.len()), stack);
        self.reopen_wrapper(callers, after);
        Change::Abandoned(abandoned)
    }

    /// musl's `sigsetjmp` calls `setjmp`, so a jump lands in a call that has returned once already.
    fn reopen_wrapper(&mut self, callers: &[Caller], landing: &Cpu) {
        let is_landing = |call: &&Caller| (call.address, call.sp) == (landing.pc, Some(landing.sp));
        if let Some(caller) = callers.iter().rfind(is_landing).and_then(|call| call.parent)
            && callers[caller as usize].parent == self.innermost()
        {
            self.open.push(OpenCall { caller, stack: self.stacks.len() - 1, site: None });
        }
    }

    fn unwind_to(&mut self, depth: usize, stack: usize) -> Vec<CallSite> {
        self.stacks.truncate(stack + 1);
        self.open.drain(depth..).filter_map(|open| open.site).collect()
    }
}
