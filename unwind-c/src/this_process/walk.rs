//! Stacks of the current thread.

use std::ffi::c_void;
use std::ops::ControlFlow;
use std::slice;

use unwind_core::{Memory, Registers};
use unwind_sampler::{Native, Unavailable, Walker, registers_from_context, registers_here};

use crate::boundary::argument::{check_array, required};
use crate::boundary::{
    Fault, UWC_ERROR_BUSY, UWC_ERROR_NOT_INITIALIZED, call, call_in_handler, growable, handle,
    uwc_status,
};
use crate::copied::registers::{self, uwc_registers};
use crate::copied::space::uwc_space;
use crate::copied::stack::uwc_stack;
use crate::trace::{TraceWriter, uwc_trace};

/// Makes everything that `uwc_backtrace` and `uwc_walk_context` need, and surveys the process's code.
///
/// Call it again after mapping code that you do not register, and after loading a library, except with
/// glibc 2.35 or later. It also finishes the code analyses that ran over a budget. A running sampler
/// does all of that by itself. Handler: no.
#[unsafe(no_mangle)]
pub extern "C" fn uwc_init() -> uwc_status {
    call(|| {
        unwind_sampler::init();
        Ok(())
    })
}

#[inline(always)]
fn walk(
    registers: &Registers<Native>,
    mut skip: usize,
    mut trace: TraceWriter,
) -> Result<(), Fault> {
    let walker = Walker::new().with_analysis_budget(trace.analysis_budget());
    let stop = walker.for_each_frame_at(registers, |frame| match skip.checked_sub(1) {
        Some(fewer) => {
            skip = fewer;
            ControlFlow::Continue(())
        }
        None => trace.push(frame),
    });
    trace.finish(stop.map_err(|reason| match reason {
        Unavailable::NotInitialized => Fault(UWC_ERROR_NOT_INITIALIZED, "trace"),
        _ => Fault(UWC_ERROR_BUSY, "trace"),
    })?)
}

/// Takes this thread's stack. The first frame is the caller's. It needs `uwc_init`. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_backtrace(trace: *mut uwc_trace) -> uwc_status {
    let here = registers_here();
    // SAFETY: the header's rules.
    call_in_handler(|| walk(&here, 1, unsafe { TraceWriter::new(trace) }?))
}

/// # Safety
///
/// `context` must be null, or point to a `ucontext_t` or a `CONTEXT`.
#[inline(always)]
unsafe fn interrupted(context: *const c_void) -> Result<Registers<Native>, Fault> {
    check_array(context.cast::<usize>(), 1, size_of::<usize>(), "context")?;
    // SAFETY: the caller's promise.
    Ok(unsafe { registers_from_context(context) })
}

/// Takes this thread's stack from a `ucontext_t`, such as the third argument of an `SA_SIGINFO` handler.
/// Under Windows it is a `CONTEXT`. No register value makes it fault. It needs `uwc_init`. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_walk_context(
    context: *const c_void,
    trace: *mut uwc_trace,
) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        let trace = TraceWriter::new(trace)?;
        walk(&interrupted(context)?, 0, trace)
    })
}

/// Reads the registers in a `ucontext_t` of this process, or under Windows in a `CONTEXT`. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_registers_from_context(
    context: *const c_void,
    registers: *mut uwc_registers,
) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        growable::write(registers, &interrupted(context)?.into(), "registers")
    })
}

/// Copies the stack that this thread's `registers` point into, for a later `uwc_walk`. The copy ends at
/// the stack's top, at unreadable memory or where `buffer` does.
///
/// `stack` then describes it, and points into your buffer. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_copy_stack(
    registers: *const uwc_registers,
    buffer: *mut c_void,
    capacity: usize,
    stack: *mut uwc_stack,
) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        let buffer =
            required(Some(buffer.cast::<u8>()).filter(|buffer| !buffer.is_null()), "buffer")?;
        check_array(buffer, capacity, 1, "buffer")?;
        let buffer = slice::from_raw_parts_mut(buffer, capacity);
        let copy = unwind_sampler::copy_stack(&registers::read(registers)?, buffer);
        let top = copy.memory().stack_at(copy.start()).map_or(0, |stack| stack.end);
        growable::write(stack, &uwc_stack::of_copy(copy.start(), copy.bytes(), top), "stack")
    })
}

/// Makes an address space of this process's modules as they are now, to unwind or name its stacks. It
/// stays usable when they are unloaded, and lacks JIT ranges. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_space_of_this_process(result: *mut *mut uwc_space) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::create(result, || Ok(unwind_sampler::address_space().into())) }
}
