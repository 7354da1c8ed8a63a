//! What every function does at the boundary: check its arguments, catch panics, report errors.

pub(crate) mod argument;
mod call;
pub(crate) mod growable;
pub(crate) mod handle;
mod status;

pub(crate) use self::call::{Error, call, call_in_handler, set_last_error};
pub(crate) use self::status::Fault;
pub(crate) use self::status::uwc_status::{self, *};
