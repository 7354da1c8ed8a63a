//! What gets interrupted. Each function has one caller, and every instruction runs.
//!
//! ```text
//! program > outer > middle > odd_frame > leaf
//!                          > an exception > supervisor_call > service
//! ```

use core::arch::{asm, naked_asm};
use core::hint::black_box;

#[unsafe(no_mangle)]
#[inline(never)]
pub(crate) extern "C" fn program() {
    black_box(outer(black_box(3)));
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn outer(x: u32) -> u32 {
    let room = black_box([x; 6]);
    middle(room[1]) + black_box(room)[2]
}

/// From its first use of the FPU on, exception frames are long.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn middle(x: u32) -> u32 {
    let (y, kept) = (odd_frame(x), black_box(x) as f32 * 1.5);
    let z = odd_frame(y);
    // SAFETY: the handler returns, and changes no register.
    unsafe { asm!("svc #0") };
    (kept + z as f32) as u32
}

/// It has no tables, and leaves SP unaligned, so that exception frames are padded.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn odd_frame(x: u32) -> u32 {
    naked_asm!("push {{lr}}", "sub sp, #4", "bl {}", "add sp, #4", "pop {{pc}}", sym leaf)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn leaf(x: u32) -> u32 {
    x.wrapping_mul(x) ^ 5
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn supervisor_call() {
    black_box(service(black_box(7)));
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn service(x: u32) -> u32 {
    black_box([x; 3])[1]
}
