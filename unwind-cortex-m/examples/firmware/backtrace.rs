//! The part to copy into firmware of your own.

use core::arch::{asm, naked_asm};
use core::ops::Range;
use core::{ptr, slice};

use unwind_core::{
    Arm, Code, CodeSlices, FileAddress, Frame, Memory, Register, Registers, Stop, Walk, Workspace,
};
use unwind_cortex_m::{Exceptions, Firmware};
use unwind_ehabi::Ehabi;

/// The addresses between two symbols of the linker script.
macro_rules! between {
    ($start:ident, $end:ident) => {{
        unsafe extern "C" {
            static $start: u8;
            static $end: u8;
        }
        (&raw const $start).expose_provenance() as u64..(&raw const $end).addr() as u64
    }};
}

pub(crate) fn main_stack() -> Range<u64> {
    between!(main_stack_bottom, main_stack_top)
}

pub(crate) fn process_stack() -> Range<u64> {
    between!(process_stack_bottom, process_stack_top)
}

/// Reads nothing but the two stacks, so that a damaged frame cannot cause another fault.
struct Stacks;

impl Memory for Stacks {
    fn read_u32(&self, address: u64) -> Option<u32> {
        let is_safe = address.is_multiple_of(4)
            && (main_stack().contains(&address) || process_stack().contains(&address));
        // SAFETY: the word is aligned, and lies in RAM.
        is_safe.then(|| unsafe {
            ptr::with_exposed_provenance::<u32>(address as usize).read_volatile()
        })
    }

    fn read_u64(&self, address: u64) -> Option<u64> {
        Some(u64::from(self.read_u32(address)?) | u64::from(self.read_u32(address + 4)?) << 32)
    }

    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        [process_stack(), main_stack()]
            .into_iter()
            .find(|stack| (stack.start..=stack.end).contains(&sp))
    }
}

/// Stores r4 to r11, SP and the return address.
#[unsafe(naked)]
extern "C" fn save_registers(to: &mut [u32; 10]) {
    naked_asm!("mov r12, sp", "stm r0, {{r4-r12, lr}}", "bx lr")
}

fn flash(part: &Range<u64>) -> &'static [u8] {
    // SAFETY: each part is a section of the image, which never changes.
    unsafe {
        slice::from_raw_parts(
            ptr::with_exposed_provenance(part.start as usize),
            (part.end - part.start) as usize,
        )
    }
}

/// The callers of this function, through any number of exceptions.
#[inline(never)]
pub(crate) fn backtrace(buffer: &mut [Frame]) -> (&[Frame], Stop) {
    let mut saved = [0; 10];
    let psp: u32;
    save_registers(&mut saved);
    // SAFETY: this only reads a register.
    unsafe { asm!("mrs {}, psp", out(reg) psp) };
    let mut registers = Registers::<Arm>::at_return(saved[9].into(), saved[8].into());
    (4..12)
        .zip(saved)
        .for_each(|(number, value)| registers.set(Register::new(number), value.into()));

    let (text, exidx, extab) = (
        between!(text_start, text_end),
        between!(exidx_start, exidx_end),
        between!(extab_start, extab_end),
    );
    let tables = Ehabi::new(flash(&exidx), FileAddress::new(exidx.start))
        .with_extab(flash(&extab), FileAddress::new(extab.start));
    let regions = [Code::module(text.clone()).with_bytes(flash(&text))];
    let image = CodeSlices::new(&regions);
    let (unwinder, code) =
        (Exceptions::new(tables).with_process_stack(psp.into()), Firmware::new(&image));

    // On the stack, it lets one handler interrupt another's walk.
    let mut workspace = Workspace::inline();
    let (frames, stop) =
        Walk::new(&unwinder, &code, &Stacks, &registers, &mut workspace).fill(buffer);
    (frames.get(1..).unwrap_or_default(), stop)
}
