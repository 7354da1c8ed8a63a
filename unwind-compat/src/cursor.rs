//! `unw_cursor_t`: starting it, and stepping it.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

use unwind_sampler::on_demand::Cursor;
use unwind_sampler::unwind_core::{Method, Registers};

use crate::address_space::{AddressSpace, is_local};
use crate::arch::{CURSOR_WORDS, TRAMPOLINE_IS_SIGNAL_FRAME, registers_from_context};
use crate::export::export;
use crate::status::{Error, status};

const SIGNAL_FRAME_FLAG: c_int = 1;

/// The caller's `unw_cursor_t`, in which ours lies.
#[repr(C)]
pub(crate) struct CursorRoom([usize; CURSOR_WORDS]);

/// On 32-bit ARM our cursor needs twice the alignment of the room. It cannot just lie at the first
/// aligned address, because the caller may copy the room to one that is aligned otherwise.
const NEEDS_COPY: bool = align_of::<Cursor>() > align_of::<CursorRoom>();
const _: () = assert!(size_of::<Cursor>() <= size_of::<CursorRoom>());

/// Runs the body of a function on the cursor in `room`, and gives what that returns to C.
///
/// # Safety
///
/// `room` must be null, or hold a cursor that this library has started.
#[inline(always)]
pub(crate) unsafe fn with_cursor(
    room: *mut CursorRoom,
    body: impl FnOnce(&mut Cursor) -> Result<c_int, Error>,
) -> c_int {
    let place = room.cast::<Cursor>();
    // SAFETY: the caller's promise, and a reference is made only where it is aligned.
    status(|| unsafe {
        if NEEDS_COPY && !place.is_aligned() {
            let mut cursor = place.read_unaligned();
            let result = body(&mut cursor);
            place.write_unaligned(cursor);
            return result;
        }
        body(place.as_mut().ok_or(Error::Invalid)?)
    })
}

/// The first frame is always taken for an interrupted one. That is also right after
/// `unw_getcontext`, and it serves the many programs that pass a signal's context without the flag.
///
/// # Safety
///
/// Each pointer must be null or valid.
#[inline(always)]
unsafe fn start(room: *mut CursorRoom, context: *const c_void) -> c_int {
    if room.is_null() || context.is_null() {
        return Error::Invalid as c_int;
    }
    // SAFETY: the caller's promise. An aligned write lets the compiler make the cursor in place.
    unsafe {
        let (place, registers) = (room.cast::<Cursor>(), registers_from_context(context));
        match NEEDS_COPY {
            true => place.write_unaligned(Cursor::new(&registers)),
            false => place.write(Cursor::new(&registers)),
        }
    }
    0
}

#[inline(always)]
fn advance(cursor: &mut Cursor) -> Result<c_int, Error> {
    match cursor.step()? {
        ControlFlow::Continue(()) => Ok(1),
        ControlFlow::Break(stop) => stop.cause().map_or(Ok(0), |cause| Err(cause.into())),
    }
}

fn is_at_signal_frame(cursor: &Cursor) -> bool {
    let was_interrupted = |cursor: &Cursor| cursor.frame().method() == Method::SignalFrame;
    if TRAMPOLINE_IS_SIGNAL_FRAME {
        let mut caller = *cursor;
        matches!(advance(&mut caller), Ok(1)) && was_interrupted(&caller)
    } else {
        was_interrupted(cursor)
    }
}

export! {
    fn init_local(cursor: *mut CursorRoom, context: *const c_void) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { start(cursor, context) }
    }

    fn init_local2(cursor: *mut CursorRoom, context: *const c_void, flag: c_int) -> c_int {
        match flag {
            // SAFETY: the caller's promise.
            0 | SIGNAL_FRAME_FLAG => unsafe { start(cursor, context) },
            _ => Error::Invalid as c_int,
        }
    }

    /// With the local address space, this is another way to say `unw_init_local`.
    fn init_remote(cursor: *mut CursorRoom, space: *const AddressSpace, context: *const c_void) -> c_int {
        if is_local(space) {
            // SAFETY: the caller's promise.
            return unsafe { start(cursor, context) };
        }
        // A caller that ignores the error then steps a cursor that leads nowhere.
        let nowhere = Cursor::new(&Registers::at_return(0, 0));
        if !cursor.is_null() {
            // SAFETY: the caller's promise.
            unsafe { cursor.cast::<Cursor>().write_unaligned(nowhere) };
        }
        Error::Invalid as c_int
    }

    fn step(cursor: *mut CursorRoom) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { with_cursor(cursor, advance) }
    }

    fn is_signal_frame(cursor: *mut CursorRoom) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { with_cursor(cursor, |cursor| Ok(is_at_signal_frame(cursor).into())) }
    }
}
