//! The code of this process as one walk sees it, and the unwinders that are asked about it.

use std::cell::Cell;
use std::ops::Range;

use unwind_core::{
    Answer, Arch, Architecture, CacheKey, Cause, Code, CodeKind, CodeMap, FrameKind, Method,
    ReturnSite, Step, Unwinder, Version,
};
use unwind_process::{Runtime, Scratch};

use super::budget::{NO_BUDGET, SAMPLER_BUDGET};
use super::code_copies::CodeCopies;
use super::generated_code::GeneratedRules;
use super::late_libraries::LateLibraries;
use super::{bad_call, unfinished};
use crate::arch::Native;
use crate::os::{AllSignalsBlocked, SpareStack, TableCopies, memory};
use crate::world::{FinishedAnalysis, FrameKey, World};

#[derive(Default)]
pub(crate) struct ChainScratch {
    pub(super) default_chain: Scratch<Native>,
    tables: TableCopies,
    generated: GeneratedRules,
}

/// The world, and the libraries that have been loaded since it was published.
pub(crate) struct LiveChain<'a> {
    world: &'a World,
    late: &'a LateLibraries,
    copies: &'a CodeCopies,
    budget: u32,
    /// Whether the system may be asked in ways that take a lock.
    #[cfg_attr(not(windows), allow(dead_code))]
    may_lock: bool,
    /// Where code analysis works, unless the whole walk is there already.
    spare_stack: Option<&'a SpareStack>,
    /// Generated code is copied only while it is being analysed.
    is_reading_generated_code: Cell<bool>,
    /// Whether the last step came to a return address in code that nobody has surveyed yet.
    has_met_new_code: Cell<bool>,
    /// Whether any step came to an interrupted frame in such code.
    was_interrupted_in_new_code: Cell<bool>,
}

// SAFETY: an unwinder must be `Sync`, but this one is lent only to a walk on the thread that made
// it. A user's unwinder sees it as a `&dyn CodeMap`, which cannot be sent to another thread.
unsafe impl Sync for LiveChain<'_> {}

impl<'a> LiveChain<'a> {
    #[inline]
    pub(super) fn new(
        world: &'a World,
        late: &'a LateLibraries,
        copies: &'a CodeCopies,
        budget: u32,
    ) -> Self {
        let (has_met_new_code, was_interrupted_in_new_code) = Default::default();
        let spare_stack = None;
        Self {
            world,
            late,
            copies,
            budget,
            may_lock: false,
            spare_stack,
            is_reading_generated_code: Cell::new(false),
            has_met_new_code,
            was_interrupted_in_new_code,
        }
    }

    /// # Safety
    ///
    /// Nothing else may use that stack while a step is being made.
    #[inline]
    pub(super) unsafe fn with_spare_stack(self, spare_stack: Option<&'a SpareStack>) -> Self {
        Self { spare_stack, ..self }
    }

    #[inline]
    pub(super) fn with_locks(self, may_lock: bool) -> Self {
        Self { may_lock, ..self }
    }

    /// Whether the walk would get further if the process were surveyed again.
    #[inline]
    pub(super) fn needs_survey(&self) -> bool {
        self.has_met_new_code.get() || self.was_interrupted_in_new_code.get()
    }

    /// For generated code that was given to `RtlAddFunctionTable` or the like.
    #[cfg(windows)]
    fn by_function_table(&self, step: &mut Step<'_, Native>) -> Answer {
        if !self.may_lock || step.frame_code().is_none_or(|code| code.kind() != CodeKind::Anonymous)
        {
            return Answer::NotMine;
        }
        // Nothing says when a table is deleted. After a look at the stack, the walk caches no rule.
        let _ = step.memory();
        // An epilogue is known by its instructions.
        self.reading_generated_code(|| crate::os::function_tables::step(step))
    }

    fn reading_generated_code(&self, work: impl FnOnce() -> Answer) -> Answer {
        self.is_reading_generated_code.set(true);
        let answer = work();
        self.is_reading_generated_code.set(false);
        answer
    }

    /// Most steps need only DWARF, which takes little stack and no system call.
    #[inline]
    fn by_tables_alone(&self, step: &mut Step<'_, Native>, scratch: &mut ChainScratch) -> Answer {
        let is_exact = step.kind() == FrameKind::Return || Native::ID == Architecture::X86_64;
        let is_surveyed =
            || step.frame_code().is_some() && self.late.at(step.lookup_address()).is_none();
        if self.spare_stack.is_some() && is_exact && is_surveyed() {
            self.world.space.only(Method::Dwarf).bare().step(step, &mut scratch.default_chain)
        } else {
            Answer::NotMine
        }
    }

    /// Where a runtime keeps frame pointers, a return address has the same rule whatever its bytes.
    #[inline(never)]
    fn in_generated_code(&self, step: &mut Step<'_, Native>, scratch: &mut ChainScratch) -> Answer {
        let space = &self.world.space;
        let has_record = step.kind() == FrameKind::Return
            && space.runtime().is_some_and(Runtime::keeps_frame_pointers);
        let is_unregistered = || {
            self.world.jit.at(step.lookup_address()).is_none()
                && step.frame_code().is_some_and(|code| code.kind() == CodeKind::Anonymous)
        };
        // Nobody could finish this analysis later, so the budget must cover the longest.
        if Native::HAS_THUMB || self.budget < SAMPLER_BUDGET || has_record || !is_unregistered() {
            return Answer::NotMine;
        }
        let ChainScratch { default_chain, generated, .. } = scratch;
        generated.answer(step, |step| {
            self.reading_generated_code(|| {
                self.with_room(|| default_chain.step_in_generated_code(step, space))
            })
        })
    }

    /// Code analysis takes more stack than a handler may.
    #[inline(never)]
    fn with_room(&self, mut analysis: impl FnMut() -> Answer) -> Answer {
        let mut answer = Answer::NotMine;
        let mut work = || answer = analysis();
        match self.spare_stack {
            Some(stack) => {
                let _blocked = AllSignalsBlocked::new();
                // SAFETY: the stack is this chain's during a step, and every signal is blocked.
                unsafe { stack.run(&mut work) }
            }
            None => work(),
        }
        answer
    }

    /// The default chain, with the tables from wherever they are.
    #[inline(never)]
    fn by_default_chain(&self, step: &mut Step<'_, Native>, scratch: &mut ChainScratch) -> Answer {
        match self.by_other_means(step, scratch) {
            Some(answer) => answer,
            None => self.world.space.step(step, &mut scratch.default_chain),
        }
    }

    /// The answer for a frame at a bad address, in a late library, or whose analysis has been
    /// finished. This is a function of its own so that its frame is not on the stack during code
    /// analysis.
    #[inline(never)]
    fn by_other_means(
        &self,
        step: &mut Step<'_, Native>,
        scratch: &mut ChainScratch,
    ) -> Option<Answer> {
        let (address, ChainScratch { default_chain, tables, .. }) =
            (step.lookup_address(), scratch);
        // Looking at the code is what finds the library of a walk's first frame.
        let kind = step.frame_code().map(|code| code.kind());
        if kind.is_none() && step.kind() == FrameKind::Instruction && self.is_unmapped(address) {
            return Some(bad_call::caller(step).into());
        }
        let is_in_module = kind == Some(CodeKind::Module);
        if let Some(library) = self.late.at(address).filter(|_| is_in_module) {
            return Some(tables.step(&library, step, default_chain));
        }
        // A finished analysis lacks the registers that a rule does not cover. Only a walk with no
        // budget can afford to look for those.
        let key =
            FrameKey::of(step).filter(|_| !step.wants_registers() || self.budget != NO_BUDGET);
        let answers = match self.world.finished.get(key?)? {
            FinishedAnalysis::Answers(answers) => answers,
            FinishedAnalysis::Fruitless => [Answer::NotMine; 2],
            FinishedAnalysis::NeedsSampleAndTime if self.budget <= SAMPLER_BUDGET => {
                return Some(Answer::Failed(Cause::OverBudget));
            }
            FinishedAnalysis::NeedsSample | FinishedAnalysis::NeedsSampleAndTime => return None,
        };
        // As in the default chain, frame records come last, and only where the frame is whole.
        let is_whole = step.kind() == FrameKind::Return || !is_in_module;
        let records = is_whole.then(|| self.world.space.only(Method::FramePointer));
        Some(step.ask_in_turn(
            &mut (answers, records, default_chain),
            &[
                |([first, _], ..), _| *first,
                |([_, by_code], ..), _| *by_code,
                |(_, records, scratch), step| records.step(step, scratch),
            ],
        ))
    }

    /// Where a late library lies, what the world says is about one that has gone.
    fn hints_for(&self, address: u64) -> Option<&World> {
        self.late.id_at(address).is_none().then_some(self.world)
    }

    #[cold]
    fn code_that_the_world_lacks(
        &self,
        address: u64,
        anonymous: Option<Code<'a>>,
    ) -> Option<Code<'a>> {
        if let Some(library) = self.late.discover(address, self.world) {
            return Some(self.copies.with_bytes(Code::module(library.code), address));
        }
        if anonymous.is_none() && ends_a_call(address) {
            self.has_met_new_code.set(true);
        }
        match anonymous {
            Some(code) if self.is_reading_generated_code.get() => {
                Some(self.copies.with_bytes(code, address))
            }
            _ => anonymous,
        }
    }
}

/// Whether a call instruction ends with the byte at `address`, as it does before a return address.
fn ends_a_call(address: u64) -> bool {
    const LONGEST_CALL: usize = 8;
    let Some(end) = usize::try_from(address).ok().and_then(|last| last.checked_add(1)) else {
        return false;
    };
    let is_call_from = |start: usize| {
        let mut buffer = [0; LONGEST_CALL];
        let bytes = memory::read_into(start, buffer.get_mut(..end - start)?);
        let code = Code::anonymous(start as u64..end as u64).with_bytes(bytes);
        let site = |is_thumb| code.return_site::<Native>(end as u64, is_thumb);
        let is_call = [false, Native::HAS_THUMB].map(site).contains(&ReturnSite::AfterCall);
        (bytes.len() == end - start).then_some(is_call)
    };
    // Code may start with its page, and have nothing before it.
    let (earliest, page) = (end.saturating_sub(LONGEST_CALL), (end - 1) & !(memory::PAGE - 1));
    is_call_from(earliest).or_else(|| is_call_from(Some(page).filter(|&page| page > earliest)?))
        == Some(true)
}

impl Unwinder<Native> for LiveChain<'_> {
    type Scratch = ChainScratch;

    fn step(&self, step: &mut Step<'_, Native>, scratch: &mut ChainScratch) -> Answer {
        self.has_met_new_code.set(false);
        let answer = step.ask_in_turn(
            &mut (self, scratch),
            &[
                |(chain, _), step| chain.world.jit.step(step),
                #[cfg(windows)]
                |(chain, _), step| chain.by_function_table(step),
                |(chain, scratch), step| chain.by_tables_alone(step, scratch),
                |(chain, scratch), step| chain.in_generated_code(step, scratch),
                |(chain, scratch), step| chain.with_room(|| chain.by_default_chain(step, scratch)),
            ],
        );
        if answer == Answer::Failed(Cause::OverBudget) {
            FrameKey::of(step).into_iter().for_each(unfinished::note);
        } else if self.has_met_new_code.get() {
            // The true caller was rejected, so whatever was found instead skips it.
            return Answer::Failed(Cause::ImplausibleCaller);
        }
        answer
    }

    /// The world's version says all else. Inlined copies of this could each give another key.
    #[inline(never)]
    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>()
    }
}

impl CodeMap for LiveChain<'_> {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        if let Some(jit) = self.world.jit.at(address) {
            let (code, is_reading) = (jit.code(), self.is_reading_generated_code.get());
            let needs_bytes = is_reading && code.known_bytes().1.is_empty();
            return Some(if needs_bytes { self.copies.with_bytes(code, address) } else { code });
        }
        if let Some(library) = self.late.at(address) {
            return Some(self.copies.with_bytes(Code::module(library.code), address));
        }
        match self.world.space.code_at(address) {
            Some(code) if code.kind() == CodeKind::Module => {
                if self.world.libraries.unloadable_at(address).is_some() {
                    self.late.note_unloadable();
                }
                Some(code)
            }
            // A library may have taken the place of generated code.
            anonymous => self.code_that_the_world_lacks(address, anonymous),
        }
    }

    #[inline]
    fn version(&self) -> Version {
        self.world.version()
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.world.changed_range(index)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.hints_for(address)?.function_at(address)
    }

    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        self.hints_for(address)?.whole_function_at(address)
    }

    fn is_thumb(&self, address: u64) -> Option<bool> {
        self.hints_for(address)?.is_thumb(address)
    }

    fn is_unmapped(&self, address: u64) -> bool {
        let is_readable = usize::try_from(address).ok().and_then(memory::read_array::<1>).is_some();
        self.was_interrupted_in_new_code.update(|was| was || is_readable);
        !is_readable
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.hints_for(address)?.entry_point(address)
    }

    fn is_program(&self, address: u64) -> bool {
        self.hints_for(address).is_some_and(|world| world.is_program(address))
    }
}
