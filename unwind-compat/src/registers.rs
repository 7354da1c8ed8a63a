//! A frame's registers, and their names.

use std::ffi::{c_char, c_int};

use unwind_sampler::Native;
use unwind_sampler::on_demand::Cursor;
use unwind_sampler::unwind_core::{Arch, FrameKind, Register};

use crate::arch::{CFA, FLOATING_POINT_REGISTERS, IP, REGISTER_NAMES};
use crate::cursor::{CursorRoom, with_cursor};
use crate::export::{export, export_as};
use crate::status::Error;

#[inline(always)]
fn value_of(cursor: &mut Cursor, number: c_int) -> Result<usize, Error> {
    let is = |register: Register| number == c_int::from(register.number());
    if number == IP || is(Native::PC) {
        Ok(cursor.address())
    } else if number == CFA || is(Native::SP) {
        Ok(cursor.frame().sp().lower_bound().ok_or(Error::BadRegister)? as usize)
    } else {
        recover(cursor, Register::new(number.try_into().map_err(|_| Error::BadRegister)?))
    }
}

#[inline(never)]
fn recover(cursor: &mut Cursor, register: Register) -> Result<usize, Error> {
    if Some(register) == Native::LR && cursor.frame().kind() == FrameKind::Return {
        return Ok(cursor.address());
    }
    Ok(cursor.registers()?.get(register).ok_or(Error::BadRegister)? as usize)
}

export! {
    fn get_reg(cursor: *mut CursorRoom, number: c_int, value: *mut usize) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            with_cursor(cursor, |cursor| {
                *value.as_mut().ok_or(Error::Invalid)? = value_of(cursor, number)?;
                Ok(0)
            })
        }
    }
}

export_as! { "_U"
    fn regname(number: c_int) -> *const c_char {
        let mut names = REGISTER_NAMES.split_terminator('\0');
        let name = usize::try_from(number).ok().and_then(|index| names.nth(index));
        name.map_or(c"???".as_ptr(), |name| name.as_ptr().cast())
    }

    fn is_fpreg(number: c_int) -> c_int {
        FLOATING_POINT_REGISTERS.iter().any(|numbers| numbers.contains(&number)).into()
    }
}
