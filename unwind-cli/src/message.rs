//! Messages on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use crate::text::printable;

/// Prints one line, such as `warning: …`. Unlike `eprintln!`, it does not panic if standard error
/// is closed.
pub(crate) fn print_message(level: &str, message: impl Display) {
    let _ = writeln!(io::stderr(), "{level}: {}", printable(&message.to_string()));
}
