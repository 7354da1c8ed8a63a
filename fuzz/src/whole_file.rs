//! ELF files, and the default chain on them.

use unwind_core::{Arch, FileAddress, LoadBias, for_architecture};
use unwind_process::{AddressSpace, Module};
use unwind_profile::Symbolizer;
use unwind_truth::check_contract;

use crate::recorded::Program;
use crate::{enforce, split};

/// A folder that is not there, so that no debug file is found beside the module.
pub(crate) const PATH: &str = "/nonexistent/program";

/// The tail of the input is an ELF file: it is loaded, mapped, unwound and asked for names.
pub fn elf(input: &[u8]) {
    let (program, (head, file)) = (Program::chosen_by(input), split(input));
    let Ok(module) = Module::from_bytes(PATH, file.to_vec()) else { return };
    for_architecture!(program.recording.architecture(), A => map_and_name::<A>(program, head, &module));
}

pub(crate) fn map_and_name<A: Arch>(program: &Program, head: &[u8], module: &Module) {
    let mut space = AddressSpace::<A>::new();
    for (range, offset) in program.image().mappings() {
        let _ = space.map_module(range, offset, module);
    }
    let samples = program.some_samples::<A>(head);
    enforce(check_contract(&space, &space, &samples[..1]));

    check_rows(module);

    let mut symbolizer = Symbolizer::new();
    for sample in samples {
        let location = symbolizer.name(module, FileAddress::new(sample.registers().pc()));
        assert!(!location.functions().is_empty());
    }
}

fn check_rows(module: &Module) {
    let mut end = 0;
    for row in module.rows() {
        assert!(end <= row.range().start && !row.range().is_empty(), "{row:x?} after {end:#x}");
        end = row.range().end;
    }
}

/// The tail of the input changes bytes of a real program's code and tables, three bytes each.
pub fn chain(input: &[u8]) {
    let program = Program::chosen_by(input);
    for_architecture!(program.recording.architecture(), A => patch_and_walk::<A>(program, input));
}

fn patch_and_walk<A: Arch>(program: &Program, input: &[u8]) {
    let (head, patches) = split(input);
    let mut file = program.file().to_vec();
    let targets =
        [".text", ".text", ".eh_frame", ".debug_frame", ".ARM.exidx", ".ARM.extab", ".rodata"];
    let sections: Vec<_> = targets
        .iter()
        .map(|name| program.section(name).0)
        .filter(|bytes| !bytes.is_empty())
        .collect();
    for &[low, high, byte] in patches.as_chunks().0 {
        let section = sections[usize::from(high >> 4) % sections.len()];
        let start = section.as_ptr().addr() - program.file().as_ptr().addr();
        file[start + usize::from(u16::from_le_bytes([low, high & 0xf])) % section.len()] = byte;
    }

    let mut space = AddressSpace::<A>::new();
    space.add_module(&Module::from_bytes(PATH, file).unwrap(), LoadBias::new(0)).unwrap();
    for page in &program.recording.images()[1..] {
        page.mappings().for_each(|(range, _)| space.map_code(range.start, page.bytes().to_vec()));
    }
    enforce(check_contract(&space, &space, &program.some_samples::<A>(head)));
}
