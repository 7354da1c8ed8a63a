//! Explains the step from one address of a binary, without a sample.

use std::io::{self, Write};

use anyhow::{Result, bail};
use unwind_core::{
    Arch, Cause, Frame, LoadBias, Note, Register, Registers, StackSlice, Stop, Walk, WalkOptions,
    Workspace, for_architecture,
};
use unwind_process::{AddressSpace, Module};
use unwind_profile::Symbolizer;

use super::Arguments;
use super::notes::{Entry, Notes, describe};
use crate::binary;
use crate::read::{Place, Site};

/// Where the imagined stack lies.
const SP: u64 = 0xf000_0000;

pub(super) fn explain(arguments: &Arguments, address: u64) -> Result<()> {
    let input = &arguments.input;
    let (module, architecture) =
        binary::load(&input.file, input.binaries.loader(), arguments.arch)?;
    for_architecture!(architecture, A => step::<A>(&module, address, arguments.return_address))
}

fn step<A: Arch>(module: &Module, address: u64, is_return: bool) -> Result<()> {
    let mut space = AddressSpace::<A>::default();
    space.add_module(module, LoadBias::new(0))?;
    let mut registers =
        if is_return { Registers::at_return(address, SP) } else { Registers::new(address, SP) };
    // Whichever register the rule starts from, it leads into the stack.
    for register in (0..A::GENERAL_REGISTERS).map(Register::new) {
        registers.set(register, SP);
    }
    print(module, &space, &registers)
}

fn print<A: Arch>(
    module: &Module,
    space: &AddressSpace<A>,
    registers: &Registers<A>,
) -> Result<()> {
    let address = registers.kind().lookup_address(registers.pc());
    if space.mapping_at(address).is_none() {
        let ranges: Vec<_> = space.mappings().map(|code| format!("{:#x?}", code.range())).collect();
        bail!(
            "{} has no code at {:#x}; its code is at {}",
            module.path().display(),
            registers.pc(),
            ranges.join(", ")
        );
    }
    let notes = Notes::new(space);
    let observer = |note: Note<'_>| notes.add(note);
    let (stack, mut workspace) = (StackSlice::new(SP, &[]), Workspace::inline());
    let options = WalkOptions::new().with_observer(&observer);
    let (_, stop) = Walk::new(space, space, &stack, registers, &mut workspace)
        .with_options(options)
        .fill(&mut [Frame::default()]);

    let mut out = io::stdout().lock();
    let site = Site { address, place: Place::Module(module.clone()) };
    writeln!(
        out,
        "{:#x} {}, {}",
        registers.pc(),
        describe(&site, &mut Symbolizer::new().with_inlines(false)),
        A::ID
    )?;
    // With no stack to read every answer is rejected, and what follows the first is only a fallback.
    let entries = notes.into_entries();
    let rejection = entries.iter().position(|entry| matches!(entry, Entry::Rejection));
    for entry in &entries[..rejection.unwrap_or(entries.len())] {
        if let Entry::Line(line) = entry {
            writeln!(out, "    {line}")?;
        }
    }
    match stop {
        Stop::Complete => writeln!(out, "This is a root: it has no caller.")?,
        _ if rejection.is_some() => {}
        Stop::Short(Cause::StackCopyEnded) => {
            writeln!(out, "The rest depends on a sample's registers and stack.")?
        }
        stop => writeln!(out, "A walk stops here: {stop}.")?,
    }
    Ok(())
}
