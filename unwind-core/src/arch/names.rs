//! What people call the architectures and their registers.

use core::fmt;

use crate::arch::contract::Details;
use crate::{Architecture, Register};

impl Architecture {
    /// The name that assemblers use for a general register, if the architecture has it.
    pub fn register_name(self, register: Register) -> Option<&'static str> {
        let names = for_architecture!(self, A => A::REGISTER_NAMES);
        names.split(' ').nth(usize::from(register.number()))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(for_architecture!(self, A => A::NAME))
    }
}
