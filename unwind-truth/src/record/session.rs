//! One run of a program: moves its threads along and keeps their true stacks.

use std::collections::{HashMap, HashSet};
use std::io;

use super::collector::Collector;
use super::machine::{Cpu, SystemCall};
use super::shadow::{CallSite, Change, SAVED_REGISTERS, ShadowStack};
use super::stepper::{GuestMemory, Halt, Motion, Stepper};
use crate::recording::{Contents, Machine};

const AT_ENTRY: u64 = 9;

pub(super) struct Session<'a> {
    machine: Machine,
    collector: Collector,
    /// How often each call has been made.
    calls: HashMap<CallSite, u32>,
    stepped_calls: u32,
    /// Calls that may not return, and so never run at full speed.
    always_stepped: &'a mut HashSet<CallSite>,
    /// Samples taken inside a non-local jump, where no one stack is the true one.
    ambiguous: HashSet<usize>,
}

struct Thread {
    last: Halt,
    shadow: ShadowStack,
    skipping: Option<UnsteppedRun>,
    /// The samples since the last call or return.
    recent_samples: Vec<usize>,
}

/// Code that runs at full speed, until it comes to `address` with `sp`.
#[derive(Clone, Copy)]
struct UnsteppedRun {
    address: u64,
    sp: u64,
    /// The call that started it. `None` for the start-up of the dynamic loader.
    site: Option<CallSite>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        machine: Machine,
        stepped_calls: u32,
        always_stepped: &'a mut HashSet<CallSite>,
    ) -> Self {
        Self {
            machine,
            collector: Collector::new(machine),
            calls: HashMap::new(),
            stepped_calls,
            always_stepped,
            ambiguous: HashSet::new(),
        }
    }

    /// Runs the program to its end, or for `max_steps`. Gives `None` if a call at full speed did
    /// not return, which loses the true stack; the next run will step through that call.
    pub(super) fn run(
        mut self,
        stepper: &mut dyn Stepper,
        loader: bool,
        max_steps: u64,
    ) -> io::Result<Option<Contents>> {
        let mut threads: HashMap<i32, Thread> = HashMap::new();
        let mut steps = 0;
        while steps < max_steps {
            let Some(halt) = stepper.wait()? else {
                // Other threads may be anywhere when one of them ends the program.
                let skips = threads.values().filter_map(|thread| thread.skipping?.site);
                if let ([site], 1) = (&skips.collect::<Vec<_>>()[..], threads.len()) {
                    self.always_stepped.insert(*site);
                    return Ok(None);
                }
                break;
            };
            let memory = stepper.memory();
            let thread = match threads.get_mut(&halt.thread) {
                Some(thread) => {
                    let before = std::mem::replace(&mut thread.last, halt);
                    if !self.advance(memory, thread, &before)? {
                        return Ok(None);
                    }
                    thread
                }
                None => {
                    let skip_loader = threads.is_empty() && !loader;
                    let skipping = skip_loader.then(|| self.loader(memory, &halt.cpu)).flatten();
                    let shadow = ShadowStack::new(halt.cpu.sp);
                    let thread =
                        Thread { last: halt, shadow, skipping, recent_samples: Vec::new() };
                    threads.entry(thread.last.thread).or_insert(thread)
                }
            };
            steps += u64::from(thread.skipping.is_none());
            self.resume(stepper, thread)?;
        }
        let mut contents = self.collector.contents;
        let mut indices = 0..;
        contents
            .samples
            .retain(|_| indices.next().is_some_and(|index| !self.ambiguous.contains(&index)));
        Ok(Some(contents))
    }

    /// The run through the dynamic loader to the program's entry point, which the auxiliary vector
    /// gives. `None` if the program starts there.
    fn loader(&self, memory: &GuestMemory, first: &Cpu) -> Option<UnsteppedRun> {
        let words = self.machine.words(&memory.read(first.sp, 1 << 16));
        // The arguments and the environment each end with a null.
        let auxiliary = words.get(1..)?.splitn(3, |&word| word == 0).nth(2)?;
        let entry = auxiliary.chunks_exact(2).find(|pair| pair[0] == AT_ENTRY)?[1];
        let address = if self.machine == Machine::Arm { entry & !1 } else { entry };
        (address != first.pc).then_some(UnsteppedRun { address, sp: first.sp, site: None })
    }

    fn resume(&mut self, stepper: &mut dyn Stepper, thread: &mut Thread) -> io::Result<()> {
        let (halt, memory) = (&thread.last, stepper.memory());
        if let Some(UnsteppedRun { address, site, .. }) = thread.skipping {
            // Coming to the call again shows that it was abandoned.
            let call = site.map_or(address, |(call, _)| call);
            return stepper.resume(halt, Motion::RunTo([address, call]));
        }
        if !thread.shadow.in_flight() {
            thread.recent_samples.extend(self.collector.offer(
                memory,
                &halt.cpu,
                &thread.shadow,
            )?);
        }
        let system_call = self.machine.system_call(memory.instruction(halt.cpu.pc), &halt.cpu);
        if system_call == Some(SystemCall::StartThread) {
            self.always_stepped.extend(thread.shadow.sites());
        }
        let resumes = thread.shadow.resumes(&self.collector.contents.callers);
        stepper.resume(halt, Motion::Step { resumes: &resumes })
    }

    /// Accounts for what `thread` has done since `before`. False if its true stack is lost.
    fn advance(
        &mut self,
        memory: &GuestMemory,
        thread: &mut Thread,
        before: &Halt,
    ) -> io::Result<bool> {
        let (from, to) = (&before.cpu, &thread.last.cpu);
        if let Some(UnsteppedRun { address, sp, site }) = thread.skipping {
            if let Some(site) = site.filter(|&(call, _)| to.pc == call && to.sp >= sp) {
                self.always_stepped.insert(site);
                return Ok(false);
            }
            let has_popped_arguments = self.machine == Machine::I686 && to.sp > sp;
            if to.pc != address || site.is_some() && to.sp != sp && !has_popped_arguments {
                return Ok(true);
            }
            thread.skipping = None;
            if has_popped_arguments
                && thread.shadow.return_with_other_sp(&mut self.collector.contents.callers, to)
            {
                return Ok(true);
            }
        } else if let Some(pc) = self.interrupted_at(memory, before, to) {
            // qemu has run the handler's first instruction, which may have pushed something.
            let top = self.machine.words(&memory.read(to.sp, 4096));
            let on_stack =
                top.iter().find(|&&it| self.machine.is_i686_trampoline(memory.instruction(it)));
            let trampoline = on_stack.copied().unwrap_or_else(|| self.return_address(memory, to));
            self.collector.note_code(memory, trampoline)?;
            thread.shadow.signal(
                &mut self.collector.contents.callers,
                (pc, from.sp),
                to.sp,
                trampoline,
            );
            // Or it was a call, to read the PC.
            if let Some(&address) = top.first().filter(|_| on_stack.is_some())
                && let [0xe8, a, b, c, d, ..] = memory.instruction(address.wrapping_sub(5))
                && address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()) == to.pc
            {
                let callers = &mut self.collector.contents.callers;
                thread.shadow.call(callers, (address - 5, to.pc), address, to.sp + 4);
            }
            thread.recent_samples.clear();
            return Ok(true);
        } else if from.pc != to.pc && self.machine.called(memory.instruction(from.pc), from, to) {
            let (site, address, sp) = ((from.pc, to.pc), self.return_address(memory, to), from.sp);
            thread.shadow.call(&mut self.collector.contents.callers, site, address, sp);
            thread.recent_samples.clear();
            let count = self.calls.entry(site).or_default();
            *count = count.saturating_add(1);
            if *count > self.stepped_calls && !self.always_stepped.contains(&site) {
                thread.skipping = Some(UnsteppedRun { address, sp, site: Some(site) });
            }
            return Ok(true);
        } else if self.machine.may_return_with_other_sp(memory.instruction(from.pc))
            && thread.shadow.return_with_other_sp(&mut self.collector.contents.callers, to)
        {
            thread.recent_samples.clear();
            return Ok(true);
        }
        match thread.shadow.follow(&mut self.collector.contents.callers, from, to) {
            Change::None => {}
            Change::Returned => thread.recent_samples.clear(),
            Change::Abandoned(sites) => {
                self.always_stepped.extend(sites);
                self.ambiguous.extend(thread.recent_samples.drain(..));
            }
            Change::Lost => {
                let pc = from.pc;
                return Err(io::Error::other(format!(
                    "it moves to a stack of its own making at {pc:#x}"
                )));
            }
        }
        Ok(true)
    }

    /// Where the thread will resume, if the signal that waited at `before` has entered a handler.
    fn interrupted_at(&self, memory: &GuestMemory, before: &Halt, now: &Cpu) -> Option<u64> {
        const MIN_SIGNAL_FRAME: u64 = 128;
        if before.signal == 0 || now.sp.abs_diff(before.cpu.sp) < MIN_SIGNAL_FRAME {
            return None;
        }
        // The handler's first instruction may have made room for its locals already.
        self.machine.saved_pc(&memory.read(now.sp, 4096 + SAVED_REGISTERS), &before.cpu)
    }

    /// The return address of a function that has just been entered.
    fn return_address(&self, memory: &GuestMemory, cpu: &Cpu) -> u64 {
        let on_stack = || self.machine.words(&memory.read(cpu.sp, 8)).first().copied().unwrap_or(0);
        self.machine.link_register(cpu).unwrap_or_else(on_stack)
    }
}
