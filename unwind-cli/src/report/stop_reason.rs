//! Why and where stacks end, and what the user can do about each reason.

use unwind_core::Cause;
use unwind_process::{Module, Runtime};

use super::compiled_tables::has_compiled_tables;
use super::runtime_advice;
use crate::read::{JitNames, Place, Stack};
use crate::text::file_name;

const LARGEST_COPY: u32 = 65_528;

/// How the recording was made and read. Advice never repeats any of it.
#[derive(Clone, Copy)]
pub(crate) struct Circumstances {
    /// How much stack perf copied; `None` if the kernel followed frame pointers instead.
    pub(crate) copy_size: Option<u32>,
    pub(crate) has_monotonic_clock: bool,
    pub(crate) has_sysroot: bool,
    /// `unwind record` took the samples, and perf had no part in it.
    pub(crate) is_live: bool,
}

impl Circumstances {
    /// Whether we have unwound the stacks ourselves.
    pub(super) fn has_stacks(&self) -> bool {
        self.copy_size.is_some() || self.is_live
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum StopReason {
    CopyTooSmall,
    /// The kernel copied less than it had room for.
    StackUnreadable,
    MissingBinary(Module),
    Library(Cause, Module),
    /// The caller is on a stack that perf has not copied.
    OtherStack,
    Jit(Cause),
    /// The same, in code whose bytes the recording lacks.
    UnreadJit(Cause, Option<Runtime>),
    /// The kernel followed frame pointers as far as it may.
    CallchainFull,
    /// The kernel followed them through the program, up to the C library that started it.
    CallchainAtStartUp(Module),
    /// The kernel followed them, and says no more than where it got to. `None` is generated code.
    Callchain(Option<Module>),
    OutsideCode,
    NoUserFrames,
}

impl StopReason {
    pub(super) fn of(stack: &Stack<'_>, cause: Cause, circumstances: &Circumstances) -> Self {
        let mut places = stack.frames.iter().map(|&(_, id)| &stack.site(id).place);
        let module = match places.next_back() {
            None | Some(Place::Kernel(_)) => return Self::NoUserFrames,
            Some(Place::Unknown) => return Self::OutsideCode,
            Some(Place::Module(module)) => Some(module.clone()),
            Some(Place::Jit { .. } | Place::UnnamedJit) => None,
        };
        let is_the_programs = |place: &Place| match place {
            Place::Module(module) => !is_c_library(module),
            place => !matches!(place, Place::Kernel(_)),
        };
        let has_copy = circumstances.has_stacks();
        match module {
            _ if !has_copy && stack.info.fills_room => Self::CallchainFull,
            Some(module) if module.bytes().is_none() => Self::MissingBinary(module),
            Some(module) if !has_copy && is_c_library(&module) && places.any(is_the_programs) => {
                Self::CallchainAtStartUp(module)
            }
            module if !has_copy => Self::Callchain(module),
            _ if cause == Cause::StackCopyEnded && stack.info.fills_room => Self::CopyTooSmall,
            _ if cause == Cause::StackCopyEnded => Self::StackUnreadable,
            _ if cause == Cause::OtherStack => Self::OtherStack,
            Some(module) => Self::Library(cause, module),
            None if circumstances.is_live || stack.info.jit_names == JitNames::Jitdump => {
                Self::Jit(cause)
            }
            None => Self::UnreadJit(cause, stack.info.runtime),
        }
    }

    /// `example` is the index of such a sample. A reason `is_rare` if it is not worth recording
    /// in another way for.
    pub(super) fn describe(
        &self,
        circumstances: &Circumstances,
        example: u64,
        is_rare: bool,
    ) -> String {
        let explain = match circumstances.is_live {
            true => "`unwind explain` says why, for a recording by perf".into(),
            false => format!("see `unwind explain --sample {example}`"),
        };
        let name = |module: &Module| file_name(module.path()).into_owned();
        match self {
            Self::CopyTooSmall => match circumstances.copy_size {
                Some(size @ ..LARGEST_COPY) => {
                    let larger = if size < 32_768 { 32_768 } else { LARGEST_COPY };
                    format!("ran out of copied stack: record with `--call-graph dwarf,{larger}`")
                }
                _ => "ran out of copied stack, and perf copies no more: only their oldest frames are \
                      missing, which frame pointers can reach if all the code keeps them"
                    .into(),
            },
            Self::StackUnreadable if circumstances.is_live => {
                "ran out of copied stack, before their threads were stopped for whole ones".into()
            }
            Self::OutsideCode if circumstances.is_live => {
                "were at no known code: that is normal during exec".into()
            }
            Self::StackUnreadable => format!(
                "ran out of copied stack at a page that the kernel could not read, as when a stack \
                 grows: {explain}"
            ),
            Self::MissingBinary(module) => {
                let advice = match circumstances.has_sysroot {
                    true => "put the build that ran in the sysroot",
                    false => "restore it, or give --sysroot",
                };
                format!("stopped in {}, which is missing or has changed: {advice}", name(module))
            }
            Self::OutsideCode => "were at no known code: that is normal during exec; otherwise \
                                  records were lost, so raise -m"
                .into(),
            Self::NoUserFrames => {
                "have no user frames: the thread was starting or exiting, or perf left them out".into()
            }
            Self::CallchainFull => "have as many frames as the kernel was to follow: raise N in `fp,N`, \
                                    and beyond 127 the sysctl kernel.perf_event_max_stack"
                .into(),
            Self::CallchainAtStartUp(module) => format!(
                "end where {} calls the program: unless that is a callback, only start-up code is \
                 missing",
                name(module)
            ),
            Self::Callchain(module) => {
                let place = module.as_ref().map_or("JIT code".into(), name);
                let advice = if is_rare { "" } else { ": `--call-graph dwarf` needs none, for stacks of up to 64 KiB" };
                format!("end in {place}, where the frame pointers do{advice}")
            }
            Self::Library(cause, module) => {
                let advice = match cause {
                    _ if module.is_cut_short() => "the file is cut short, so copy it again, or ",
                    Cause::NoUnwindInfo if has_compiled_tables(module) => {
                        "its tables leave this code out, and assembly needs .cfi directives; "
                    }
                    Cause::NoUnwindInfo => "it has no unwind tables, so build it with them, or ",
                    _ => "",
                };
                format!("stopped in {} ({cause}): {advice}{explain}", name(module))
            }
            Self::OtherStack if circumstances.is_live => {
                "stopped at a switch of stacks that was under way, or before their threads were stopped".into()
            }
            Self::OtherStack => "stopped at a switch of stacks, since perf copies only one: use `unwind \
                                 record`, which stops the thread to read both"
                .into(),
            Self::Jit(cause) => format!("stopped in JIT code ({cause}): {explain}"),
            Self::UnreadJit(cause, runtime) => {
                let advice = runtime_advice::for_stacks(*runtime, circumstances.has_monotonic_clock);
                format!("stopped in JIT code ({cause}): {advice}")
            }
        }
    }
}

fn is_c_library(module: &Module) -> bool {
    let name = file_name(module.path());
    ["libc.so", "libc-2.", "libpthread", "ld-musl"].iter().any(|start| name.starts_with(start))
}
