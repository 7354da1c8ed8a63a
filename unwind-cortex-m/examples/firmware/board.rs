//! The processor's own registers, and output through the debugger.

use core::arch::asm;
use core::{fmt, ptr};

#[derive(Clone, Copy)]
pub(crate) enum Control {
    SysTick = 0x010,
    SysTickReload = 0x014,
    SysTickValue = 0x018,
    Interrupts = 0xd04,
    SupervisorCallPriority = 0xd1c,
    Coprocessors = 0xd88,
}

impl Control {
    #[inline(always)]
    fn place(self) -> *mut u32 {
        ptr::with_exposed_provenance_mut(0xe000_e000 + self as usize)
    }

    #[inline(always)]
    pub(crate) fn set(self, value: u32) {
        // SAFETY: every Cortex-M4 has these registers.
        unsafe { self.place().write_volatile(value) }
    }

    #[inline(always)]
    pub(crate) fn get(self) -> u32 {
        // SAFETY: every Cortex-M4 has these registers.
        unsafe { self.place().read_volatile() }
    }
}

fn semihosting(operation: u32, argument: usize) {
    // SAFETY: the debugger carries the operation out, and only reads our memory.
    unsafe { asm!("bkpt 0xab", inout("r0") operation => _, in("r1") argument) };
}

pub(crate) struct Console;

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const WRITE_CHARACTER: u32 = 3;
        text.as_bytes()
            .iter()
            .for_each(|byte| semihosting(WRITE_CHARACTER, ptr::from_ref(byte).expose_provenance()));
        Ok(())
    }
}

pub(crate) fn exit(has_succeeded: bool) -> ! {
    const EXIT: u32 = 0x18;
    loop {
        semihosting(EXIT, if has_succeeded { 0x2_0026 } else { 0x2_0023 });
    }
}
