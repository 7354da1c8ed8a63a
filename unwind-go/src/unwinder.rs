//! The answer about one frame of Go code.

use core::ops::Range;

use unwind_code::straight_line;
use unwind_core::{
    Answer, Arch, Architecture, CacheKey, Cause, FileAddress, FrameKind, LoadBias, Location,
    Method, ReturnSite, Rule, Step, Unwinder,
};

use crate::runtime::{self, Role, STASHED_LINK, goroutine_register};
use crate::{Function, Pclntab, rules};

/// The unwinder for one loaded Go program or library; made by [`Pclntab::loaded_at`].
///
/// Give the walk's code map the bytes of the code. Without them, it stops in the runtime's
/// functions that switch stacks.
#[derive(Debug)]
pub struct Go<'a, B> {
    table: &'a Pclntab<B>,
    bias: LoadBias,
}

impl<B: AsRef<[u8]>> Pclntab<B> {
    /// The unwinder for this table's file, where it is loaded with `bias`.
    pub fn loaded_at(&self, bias: LoadBias) -> Go<'_, B> {
        Go { table: self, bias }
    }
}

impl<A: Arch, B: AsRef<[u8]> + Sync> Unwinder<A> for Go<'_, B> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let address = self.bias.to_file(step.lookup_address());
        let function = self.table.function_at(address).filter(|_| is_go_code(step));
        let Some((function, size)) =
            function.and_then(|it| Some((it, it.frame_size_at(address.get())?)))
        else {
            return Answer::NotMine;
        };
        step.note(format_args!("Go's {} has a frame of {size} bytes", function.name()));
        let code = self.code_of(&function);
        match Role::of(&function) {
            Role::Root => Answer::Root,
            Role::GrowsStack
                if self.callee(step).is_some_and(|it| runtime::gives_up_the_goroutine(&it)) =>
            {
                Answer::Root
            }
            Role::Injected => {
                let rule = self.rule(step, size);
                rule.and_then(|it| runtime::interrupted_caller(step, size, &it))
                    .map(Answer::Caller)
                    .into()
            }
            Role::CalledByC => match straight_line::caller(step, code) {
                Answer::NotMine => self.by_size(step, size),
                answer => answer,
            },
            Role::StartsThread => runtime::caller_of_clone(step, code),
            Role::Switches(switch) if may_have_switched(step, code.start, size) => {
                runtime::caller_after_switch(step, switch, code, size)
            }
            Role::Ordinary | Role::GrowsStack | Role::Switches(_) => self.by_size(step, size),
        }
    }

    fn cache_key(&self) -> CacheKey {
        let start = self.bias.to_process(FileAddress::new(0));
        CacheKey::of::<Self>().with_slice(self.table.bytes()).with(start)
    }
}

impl<B: AsRef<[u8]>> Go<'_, B> {
    fn by_size<A: Arch>(&self, step: &mut Step<'_, A>, size: i32) -> Answer {
        if step.wants_registers() {
            // Go has no callee-saved registers, but every function leaves this one alone.
            step.keep(goroutine_register::<A>());
            if A::LR.is_some() && size == 0 {
                step.keep(STASHED_LINK);
            }
        }
        self.rule(step, size).map(Answer::Rule).into()
    }

    fn rule<A: Arch>(&self, step: &Step<'_, A>, size: i32) -> Result<Rule, Cause> {
        if A::LR.is_some() && size == 0 && step.kind() == FrameKind::Return {
            let grows =
                self.callee(step).is_some_and(|it| it.name().starts_with("runtime.morestack"));
            let rule = Rule::new(Method::Go, A::SP, 0, Location::Register(STASHED_LINK));
            return if grows { Ok(rule) } else { Err(Cause::UnknownRegister) };
        }
        let code = step.frame_code().map_or(&[][..], |code| code.bytes_from(step.address()));
        Ok(rules::for_frame::<A>(size, step.kind(), code))
    }

    /// The function that the frame has called, if its call is direct.
    fn callee<A: Arch>(&self, step: &Step<'_, A>) -> Option<Function<'_>> {
        let code = step.frame_code().filter(|_| step.kind() == FrameKind::Return)?;
        self.table.function_at(self.bias.to_file(code.direct_callee::<A>(step.address(), false)?))
    }

    fn code_of(&self, function: &Function<'_>) -> Range<u64> {
        let Range { start, end } = function.range();
        self.bias.to_process(start)..self.bias.to_process(end)
    }
}

/// The byte before the signal trampoline belongs to some other function.
fn is_go_code<A: Arch>(step: &Step<'_, A>) -> bool {
    let site = step.frame_code().map(|code| code.return_site::<A>(step.address(), false));
    matches!(A::ID, Architecture::X86_64 | Architecture::Aarch64)
        && site != Some(ReturnSite::SignalTrampoline)
}

/// Whether SP may have been overwritten since the function's entry. Where a function has no frame,
/// the same goes for the link register.
fn may_have_switched<A: Arch>(step: &Step<'_, A>, entry: u64, size: i32) -> bool {
    let is_kept = |register| {
        let code = step.frame_code();
        code.and_then(|it| straight_line::overwrites::<A>(&it, entry..step.address(), register))
            == Some(false)
    };
    !(is_kept(A::SP) && A::LR.filter(|_| size == 0).is_none_or(is_kept))
}
