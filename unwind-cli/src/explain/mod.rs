//! `unwind explain`: how each step of a walk was made.

mod address;
mod arguments;
mod disassemble;
mod notes;
mod sample;

use anyhow::Result;

pub(crate) use arguments::Arguments;

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    match arguments.address {
        Some(address) => address::explain(arguments, address),
        None => sample::explain(arguments),
    }
}
