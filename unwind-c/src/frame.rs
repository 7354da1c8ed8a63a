//! Frames, and the numbers and names of methods and stops.

use std::ffi::c_char;

use unwind_core::{Cause, Frame, FrameKind, Method, Stop};

/// One frame of a call stack.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_frame {
    /// Where execution resumes: not reduced by one, with no Thumb bit and no signature.
    address: u64,
    /// The stack pointer when it resumes there. Without `UWC_FRAME_EXACT_SP`, only a lower bound.
    sp: u64,
    /// A `uwc_frame_kind`.
    kind: u16,
    /// A `uwc_method`: how the frame was found.
    method: u16,
    /// 0, or the `uwc_stop` that says why frames may be missing between this one and the one before.
    gap: u16,
    /// Bits of `uwc_frame_flag`.
    flags: u16,
}

/// What an address is.
#[repr(C)]
pub enum uwc_frame_kind {
    /// An interrupted instruction: a sample's leaf, or the frame under a signal handler.
    UWC_KIND_INSTRUCTION = 0,
    /// A return address, which may lie just past the end of the function that made the call.
    UWC_KIND_RETURN = 1,
}

#[repr(C)]
pub enum uwc_frame_flag {
    UWC_FRAME_EXACT_SP = 1,
    /// The frame is known to run Thumb code.
    UWC_FRAME_THUMB = 2,
    /// The step to this frame rests on a heuristic. The frame may be false, or a true one before it
    /// may be missing.
    UWC_FRAME_GUESSED = 4,
}

/// How a frame was found.
#[allow(dead_code, reason = "the numbers are those of `Method`, as a test makes sure")]
#[repr(C)]
pub enum uwc_method {
    /// It is the one that the first registers describe.
    UWC_METHOD_REGISTERS = 0,
    UWC_METHOD_DWARF = 1,
    UWC_METHOD_EHABI = 2,
    UWC_METHOD_FRAME_POINTER = 3,
    UWC_METHOD_CODE_ANALYSIS = 4,
    /// In the registers that the kernel saved for a signal handler.
    UWC_METHOD_SIGNAL_FRAME = 5,
    UWC_METHOD_RESUME_POINT = 6,
    /// By an unwinder that was added in Rust.
    UWC_METHOD_CUSTOM = 7,
    UWC_METHOD_PE = 8,
    UWC_METHOD_COMPACT_UNWIND = 9,
    /// By the table of a Go program.
    UWC_METHOD_GO = 10,
    UWC_METHOD_SFRAME = 11,
}

/// Why a walk ended. With all but the first two, the last frame has callers that were not found.
#[allow(dead_code, reason = "the numbers follow those of `Cause`, as a test makes sure")]
#[repr(C)]
pub enum uwc_stop {
    /// There is evidence that the last frame is a root, and no frame is missing.
    UWC_STOP_COMPLETE = 0,
    /// The last frame is a root, but the stack has a gap.
    UWC_STOP_ROOT_AFTER_GAP = 1,
    /// The stack goes on, but the copy of it does not.
    UWC_STOP_STACK_COPY_ENDED = 2,
    UWC_STOP_NO_UNWIND_INFO = 3,
    UWC_STOP_BAD_TABLES = 4,
    /// The caller that was found is not in code, follows no call, or lies outside the stack.
    UWC_STOP_IMPLAUSIBLE_CALLER = 5,
    UWC_STOP_NO_PROGRESS = 6,
    UWC_STOP_BUFFER_FULL = 7,
    UWC_STOP_UNKNOWN_REGISTER = 8,
    UWC_STOP_UNREADABLE_MEMORY = 9,
    UWC_STOP_SKIPPED_RESUME_POINT = 10,
    /// The code allows more than one caller, and nothing decides between them.
    UWC_STOP_AMBIGUOUS = 11,
    /// The frame's library was loaded or unloaded while the sample was taken.
    UWC_STOP_MODULE_CHANGED = 12,
    /// The frame needs more code analysis than `analysis_budget` has left.
    UWC_STOP_OVER_BUDGET = 13,
    /// The caller is on another stack, which the memory lacks.
    UWC_STOP_OTHER_STACK = 14,
}

impl From<Frame> for uwc_frame {
    #[inline(always)]
    fn from(frame: Frame) -> Self {
        let flag = |is_set, flag: uwc_frame_flag| if is_set { flag as u16 } else { 0 };
        Self {
            address: frame.address(),
            sp: frame.sp().lower_bound().unwrap_or(0),
            kind: kind_number(frame.kind()),
            method: frame.method() as u16,
            gap: frame.gap().map_or(0, |cause| stop_number(Stop::Short(cause))),
            flags: flag(frame.sp().exact().is_some(), uwc_frame_flag::UWC_FRAME_EXACT_SP)
                | flag(frame.is_thumb(), uwc_frame_flag::UWC_FRAME_THUMB)
                | flag(frame.is_guessed(), uwc_frame_flag::UWC_FRAME_GUESSED),
        }
    }
}

#[inline(always)]
pub(crate) fn kind_number(kind: FrameKind) -> u16 {
    match kind {
        FrameKind::Return => uwc_frame_kind::UWC_KIND_RETURN as u16,
        _ => uwc_frame_kind::UWC_KIND_INSTRUCTION as u16,
    }
}

const FIRST_CAUSE: usize = uwc_stop::UWC_STOP_STACK_COPY_ENDED as usize;

#[inline(always)]
pub(crate) fn stop_number(stop: Stop) -> u16 {
    match stop {
        Stop::Complete => uwc_stop::UWC_STOP_COMPLETE as u16,
        Stop::Short(cause) => FIRST_CAUSE as u16 + cause as u16,
        _ => uwc_stop::UWC_STOP_ROOT_AFTER_GAP as u16,
    }
}

/// A name with at least one zero after it.
type Name = [u8; 32];

const fn padded(name: &str) -> Name {
    let mut room = [0; size_of::<Name>()];
    assert!(name.len() < room.len());
    room.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
    room
}

static METHOD_NAMES: [Name; Method::ALL.len()] = {
    let (mut names, mut index) = ([padded(""); Method::ALL.len()], 0);
    while index < Method::ALL.len() {
        names[index] = padded(Method::ALL[index].name());
        index += 1;
    }
    names
};

static STOP_NAMES: [Name; FIRST_CAUSE + Cause::ALL.len()] = {
    let (mut names, mut index) = ([padded(""); FIRST_CAUSE + Cause::ALL.len()], 0);
    (names[0], names[1]) = (padded(Stop::Complete.name()), padded(Stop::RootAfterGap.name()));
    while index < Cause::ALL.len() {
        names[FIRST_CAUSE + index] = padded(Cause::ALL[index].name());
        index += 1;
    }
    names
};

fn name_in(names: &'static [Name], number: u32) -> *const c_char {
    names.get(number as usize).map_or(c"unknown".as_ptr(), |name| name.as_ptr().cast())
}

/// The stable name of a `uwc_method`, such as "dwarf", or else "unknown". It is static. Handler: yes.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_method_name(method: u32) -> *const c_char {
    name_in(&METHOD_NAMES, method)
}

/// The stable name of a `uwc_stop`, such as "complete", or else "unknown". It is static. Handler: yes.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_stop_name(stop: u32) -> *const c_char {
    name_in(&STOP_NAMES, stop)
}
