//! The vector table, and what its handlers do.

use core::arch::{asm, naked_asm};
use core::fmt::Write;
use core::ptr;

use unwind_core::Frame;

use crate::backtrace::{backtrace, main_stack, process_stack};
use crate::board::{Console, Control, exit};
use crate::program::{program, supervisor_call};

#[used]
#[unsafe(link_section = ".vectors")]
static VECTORS: [extern "C" fn(); 15] = {
    let mut vectors = [hard_fault as extern "C" fn(); 15];
    vectors[0] = reset;
    vectors[10] = supervisor_call;
    vectors[14] = sys_tick;
    vectors
};

#[unsafe(no_mangle)]
extern "C" fn reset() {
    Control::Coprocessors.set(0xf << 20);
    // So that SysTick can interrupt that handler.
    Control::SupervisorCallPriority.set(0x80 << 24);
    sweep();
    start_task(process_stack().end as u32);
}

/// Moves to the process stack for good, as the first switch of an operating system does.
#[unsafe(naked)]
extern "C" fn start_task(top: u32) {
    naked_asm!("msr psp, r0", "movs r0, #2", "msr control, r0", "isb", "mov lr, #-1", "b {}", sym task)
}

#[unsafe(no_mangle)]
extern "C" fn task() {
    sweep();
    // SAFETY: the fault's handler ends the program.
    unsafe { asm!("udf #0") };
}

/// Runs the program again and again, with the timer's interrupt a little later each time.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn sweep() {
    for delay in 1.. {
        // SAFETY: no floating-point register is in use. Saying so makes exception frames short again.
        unsafe { asm!("mrs {0}, control", "bic {0}, #4", "msr control, {0}", "isb", out(reg) _) };
        Control::SysTickReload.set(delay);
        Control::SysTickValue.set(0);
        Control::SysTick.set(7);
        // SAFETY: these do nothing. They give the timer its shortest delay.
        unsafe { asm!("nop", "nop", "nop", "nop") };
        program();
        let is_too_late = Control::SysTick.get() & 1 == 1;
        Control::SysTick.set(0);
        if is_too_late {
            break;
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn sys_tick() {
    const CLEAR_PENDING_TICK: u32 = 1 << 25;
    Control::SysTick.set(0);
    Control::Interrupts.set(CLEAR_PENDING_TICK);
    print_backtrace();
}

#[unsafe(no_mangle)]
extern "C" fn hard_fault() {
    print_backtrace();
    // RAM starts out as zeroes.
    // SAFETY: the word lies in the main stack.
    let is_unused = |&at: &u64| unsafe { ptr::with_exposed_provenance::<u32>(at as usize).read_volatile() } == 0;
    let deepest = main_stack().step_by(4).find(|address| !is_unused(address)).unwrap_or(0);
    let _ = writeln!(Console, "used {} bytes of the main stack", main_stack().end - deepest);
    exit(true);
}

/// One line: why the walk ended, and the frames' addresses. A guess has a question mark.
#[inline(always)]
fn print_backtrace() {
    let mut buffer = [Frame::default(); 16];
    let (frames, stop) = backtrace(&mut buffer);
    let _ = write!(Console, "{}:", stop.name());
    for frame in frames {
        let _ =
            write!(Console, " {:x}{}", frame.address(), if frame.is_guessed() { "?" } else { "" });
    }
    let _ = writeln!(Console);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    exit(false)
}
