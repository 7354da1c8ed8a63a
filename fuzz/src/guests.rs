//! The tables and the files of Windows and macOS. The second byte of an input chooses what its tail is.

use object::Object;
use unwind_core::{Arch, FileAddress, for_architecture};
use unwind_macho::{CompactUnwind, Stubs};
use unwind_pe::Pe;
use unwind_process::Module;
use unwind_truth::check_contract;

use crate::recorded::{MACHO_PROGRAMS, PE_PROGRAMS, Program};
use crate::whole_file::{PATH, map_and_name};
use crate::{enforce, split};

/// The sections that the tail can stand for.
pub const PE_SECTIONS: [&str; 2] = [".pdata", ".rdata"];
pub const MACHO_SECTIONS: [&str; 2] = ["__unwind_info", "__stub_helper"];

/// Two sections of a program, of which the tail replaces one.
fn sections<'a>(
    program: &'a Program,
    names: [&str; 2],
    input: &'a [u8],
) -> [(&'a [u8], FileAddress); 2] {
    let mut both = names.map(|name| program.section(name));
    both[usize::from(is_second_kind(input))].0 = split(input).1;
    both
}

fn is_second_kind(input: &[u8]) -> bool {
    input.get(1).is_some_and(|kind| kind % 2 == 1)
}

pub fn pe_tables(input: &[u8]) {
    fn check<A: Arch>(program: &Program, input: &[u8]) {
        let base = object::File::parse(program.file()).unwrap().relative_address_base();
        let [(pdata, _), (records, address)] = sections(program, PE_SECTIONS, input);
        let records = [((address.get() - base) as u32, records)];
        let tables = Pe::new(base..base + (1 << 20), pdata, &records);
        let samples = program.some_samples::<A>(split(input).0);
        enforce(check_contract(&tables.bare(), &program.recording, &samples));
        enforce(check_contract(&tables, &program.recording, &samples));
        for sample in samples {
            tables.bare().function_start(A::ID, sample.registers().pc());
        }
    }
    let program = Program::chosen_among(&PE_PROGRAMS, input);
    for_architecture!(program.recording.architecture(), A => check::<A>(program, input));
}

pub fn compact_unwind(input: &[u8]) {
    fn check<A: Arch>(program: &Program, input: &[u8]) {
        let (text, _) = program.image().mappings().next().unwrap();
        let [(table, _), (helpers, address)] = sections(program, MACHO_SECTIONS, input);
        let tables = CompactUnwind::new(table, FileAddress::new(text.start))
            .with_stubs(Stubs::new().with_helpers(helpers, address));
        let samples = program.some_samples::<A>(split(input).0);
        enforce(check_contract(&tables.bare(), &program.recording, &samples));
        enforce(check_contract(&tables, &program.recording, &samples));
    }
    let program = Program::chosen_among(&MACHO_PROGRAMS, input);
    for_architecture!(program.recording.architecture(), A => check::<A>(program, input));
}

pub fn pe_file(input: &[u8]) {
    load(Program::chosen_among(&PE_PROGRAMS, input), input);
}

pub fn macho_file(input: &[u8]) {
    load(Program::chosen_among(&MACHO_PROGRAMS, input), input);
}

/// The tail is a file or a loaded image. It is mapped, unwound and asked for names and ids.
fn load(program: &Program, input: &[u8]) {
    let (head, bytes) = split(input);
    let read = if is_second_kind(input) { Module::from_loaded_image } else { Module::from_bytes };
    let Ok(module) = read(PATH, bytes.to_vec()) else { return };
    assert_eq!(module.debug_id().is_some(), module.build_id().is_some());
    for_architecture!(program.recording.architecture(), A => map_and_name::<A>(program, head, &module));
}
