//! The functions that need more than their frame's size. Their ids change from release to release,
//! so they are known by name.

use crate::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// A goroutine or a thread starts in it.
    Root,
    /// A signal handler makes it look as if the interrupted instruction had called it.
    Injected,
    /// C calls it, and it keeps C's registers in a frame of its own design.
    CalledByC,
    /// Its parent's way returns, and its child's does not.
    StartsThread,
    /// It is on the system stack for a goroutine whose stack is too small.
    GrowsStack,
    /// It overwrites SP, and from then on the table does not hold.
    Switches(Switch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Switch {
    /// To the system stack and back, for some of the runtime's work.
    SystemStack,
    /// The same, for a function in C.
    ToC,
    /// From C back to the goroutine's stack.
    Callback,
    /// To the system stack, from which the goroutine is later resumed at its caller.
    MoreStack,
    /// To the system stack for good, as the scheduler takes over.
    ToScheduler,
    /// Into another goroutine or function, never to return.
    Away,
    /// It keeps the old SP in a register or in its frame, as around a call of the vDSO.
    AndBack,
    /// Some other assembly function.
    Unknown,
}

impl Role {
    pub(crate) fn of(function: &Function<'_>) -> Self {
        let name = function.name();
        let Some(name) = name.strip_prefix("runtime.") else {
            return match name {
                "crosscall2" => Self::CalledByC,
                "gogo" => Self::Switches(Switch::Away),
                _ => Self::by_flags(function),
            };
        };
        Self::Switches(match name {
            "goexit" | "mstart" | "rt0_go" => return Self::Root,
            "asyncPreempt" | "sigpanic" | "sigpanic0" => return Self::Injected,
            // It is marked as a top frame, but the kernel has put a signal frame above it.
            "sigtramp" => return Self::CalledByC,
            "clone" => return Self::StartsThread,
            "newstack" => return Self::GrowsStack,
            "systemstack" => Switch::SystemStack,
            "asmcgocall" => Switch::ToC,
            "cgocallback" => Switch::Callback,
            "morestack" => Switch::MoreStack,
            "mcall" => Switch::ToScheduler,
            "gogo" | "jmpdefer" | "switchToCrashStack0" => Switch::Away,
            "nanotime1" | "walltime" | "walltime1" | "vgetrandom1" | "sigfwd" | "callCgoMmap"
            | "callCgoMunmap" | "callCgoSigaction" => Switch::AndBack,
            _ => return Self::by_flags(function),
        })
    }

    fn by_flags(function: &Function<'_>) -> Self {
        match function.name() {
            "time.now" if function.writes_sp() => Self::Switches(Switch::AndBack),
            _ if function.is_top_frame() => Self::Root,
            _ if function.writes_sp() => Self::Switches(Switch::Unknown),
            _ => Self::Ordinary,
        }
    }
}

/// Whether a call of this function lets go of the goroutine whose stack was to grow. The thread's
/// records are soon about another one then.
pub(crate) fn gives_up_the_goroutine(callee: &Function<'_>) -> bool {
    matches!(callee.name(), "runtime.gopreempt_m" | "runtime.goschedImpl" | "runtime.preemptPark")
}
