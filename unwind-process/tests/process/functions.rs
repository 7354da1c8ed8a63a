//! The bounds of functions, from symbols and from tables.

use std::fs;
use std::process::Command;

use unwind_core::{CodeMap, FileAddress, LoadBias};
use unwind_process::{AddressSpace, Loader, Module};

use crate::program::{Native, Program, run};

#[test]
fn a_stripped_program_has_the_functions_of_its_tables() {
    let program = Program::build("cc");
    let dump = program.dump();
    let functions = |space: &AddressSpace<Native>| -> Vec<_> {
        dump.callers.iter().map(|&address| space.function_at(address - 1).unwrap()).collect()
    };
    let by_symbols = functions(&dump.space(&Loader::new()));
    run(Command::new("strip").arg(&program.path));
    let stripped = dump.space(&Loader::new());
    assert_eq!(functions(&stripped), by_symbols);
    assert_eq!(stripped.whole_function_at(dump.callers[0] - 1), None);
}

#[test]
fn a_module_of_many_symbols_has_functions_with_tables_and_without() {
    let function = |index| {
        let (start, end) = if index > 0 { (".cfi_startproc", ".cfi_endproc") } else { ("", "") };
        format!(".type f{index}, %function\nf{index}: {start}\n.fill 8\n{end}\n.size f{index}, 8\n")
    };
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.s"), (0..9000).map(function).collect::<String>()).unwrap();
    let arguments = "-nostdlib -static -Wl,-Ttext=0x500000,-e0 a.s -o a".split(' ');
    run(Command::new("cc").args(arguments).current_dir(&directory));

    let mut space = AddressSpace::<Native>::new();
    space
        .add_module(&Module::open(directory.path().join("a")).unwrap(), LoadBias::new(16))
        .unwrap();
    for start in [0x50_0010, 0x50_0018, 0x50_0010 + 8 * 8999] {
        assert_eq!(space.function_at(start + 5), Some(start..start + 8));
    }
}

#[test]
fn a_symbol_names_only_the_addresses_within_its_size() {
    let source = ".type sized, %function\nsized: .fill 16\n.size sized, 8\n\
                  .type unsized, %function\nunsized: .fill 16\n";
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.s"), source).unwrap();
    let arguments = "-nostdlib -static -Wl,-Ttext=0x500000,-e0 a.s -o a".split(' ');
    run(Command::new("cc").args(arguments).current_dir(&directory));

    let module = Module::open(directory.path().join("a")).unwrap();
    let at = |offset: u64| FileAddress::new(0x50_0000 + offset);
    assert_eq!(module.elf_symbol_at(at(7)), Some((at(0), &b"sized"[..])));
    assert_eq!(module.elf_symbol_at(at(8)), None);
    assert_eq!(module.elf_symbol_at(at(31)), Some((at(16), &b"unsized"[..])));
}
