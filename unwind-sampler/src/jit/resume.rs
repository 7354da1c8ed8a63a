//! A way back to native frames for a walk that gets lost in generated code.

use stack_merge::Guard;
use unwind_core::{Arch, ResumePoint};

use crate::arch::{self, Native};

/// Records the calling function's frame, so that a walk that gets lost in generated code goes on
/// from it, with a marked gap. It lasts until the guard is dropped.
///
/// Call it in the very function that calls the generated code, just before. A frame between the two
/// could be left out unnoticed. Meanwhile pass no arguments on the stack: that moves SP, and shows
/// as a gap. A thread holds 256 resume points.
///
/// ```
/// # extern "C" fn compiled(x: u32) -> u32 { x + 1 }
/// let _entry = unwind_sampler::resume_point();
/// assert_eq!(compiled(1), 2);
/// ```
#[inline(always)]
pub fn resume_point() -> Guard<'static> {
    let registers = arch::registers_here();
    let thumb_bit = u64::from(registers.thumb() == Some(true));
    let mut point = ResumePoint::new(registers.pc() | thumb_bit, registers.sp());
    if let Some(value) = registers.get(Native::FP) {
        point = point.with_frame_pointer(value);
    }
    if let Some(value) = Native::THUMB_FP.and_then(|register| registers.get(register)) {
        point = point.with_thumb_frame_pointer(value);
    }
    stack_merge::current().push_resume_point(point)
}
