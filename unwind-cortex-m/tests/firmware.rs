//! The `firmware` example under qemu.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::process::Command;

use object::{Object, ObjectSymbol, SymbolKind};

const EXCEPTION: &str = "an exception";
/// Every path through the program, from `sweep` on.
const PATHS: [&[&str]; 2] = [
    &["sweep", "program", "outer", "middle", "odd_frame", "leaf"],
    &["sweep", "program", "outer", "middle", EXCEPTION, "supervisor_call", "service"],
];

fn functions(image: &str) -> BTreeMap<String, Range<u64>> {
    let bytes = std::fs::read(image).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    functions
        .map(|it| (it.name().unwrap().into(), it.address() - 1..it.address() - 1 + it.size()))
        .collect()
}

fn check(flag: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/run-firmware");
    let output = Command::new(script).arg(flag).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    let [image, ticks @ .., fault, _] = &text.lines().collect::<Vec<_>>()[..] else {
        panic!("{text}")
    };
    let functions = functions(image);
    // Root first. A guess would not parse.
    let stack_of = |line: &str| -> (Vec<u64>, Vec<&str>) {
        let words = line.strip_prefix("complete: ").unwrap_or_else(|| panic!("{line}")).rsplit(' ');
        let addresses: Vec<_> =
            words.map(|word| u64::from_str_radix(word, 16).expect(line)).collect();
        let name = |address| {
            functions
                .iter()
                .find(|(_, code)| code.contains(address))
                .map_or(EXCEPTION, |(name, _)| name)
        };
        let names = addresses.iter().map(name).collect();
        (addresses, names)
    };
    assert_eq!(stack_of(fault).1, ["task", EXCEPTION, "hard_fault"]);

    let (mut interrupted, mut kinds_of_frame) = (BTreeSet::new(), BTreeSet::new());
    for line in ticks {
        let (addresses, names) = stack_of(line);
        let [root @ ("reset" | "task"), path @ .., EXCEPTION, "sys_tick"] = &names[..] else {
            panic!("{line}: {names:?}")
        };
        assert!(
            !path.is_empty() && PATHS.iter().any(|it| it.starts_with(path)),
            "{line}: {names:?}"
        );
        interrupted.insert((*root, addresses[path.len()]));
        kinds_of_frame
            .extend(addresses.iter().filter(|&&it| it >= 0xff00_0000).map(|it| it & 0xff));
    }
    // Short and long frames on each stack, and a short one within a handler.
    assert!(kinds_of_frame.into_iter().eq([0xe8, 0xec, 0xf0, 0xf8, 0xfc]));
    for root in ["reset", "task"] {
        for name in PATHS.concat().into_iter().filter(|&name| name != EXCEPTION && name != "sweep")
        {
            let missed: Vec<_> = instructions(image, name)
                .filter(|&it| !interrupted.contains(&(root, it)))
                .collect();
            assert!(missed.is_empty(), "{name} under {root} was not interrupted at {missed:x?}");
        }
    }
}

fn instructions(image: &str, function: &str) -> impl Iterator<Item = u64> {
    let option = format!("--disassemble-symbols={function}");
    let listing =
        Command::new("llvm-objdump").args([&option, "--no-show-raw-insn", image]).output().unwrap();
    let address = |line: &str| u64::from_str_radix(line.trim_start().split_once(": ")?.0, 16).ok();
    let all: Vec<_> =
        str::from_utf8(&listing.stdout).unwrap().lines().filter_map(address).collect();
    assert!(all.len() >= 2, "{function}");
    all.into_iter()
}

#[test]
#[ignore = "needs qemu-system-arm, lld and llvm-objdump, which scripts/cross sets up"]
fn it_is_right_at_every_instruction_with_tables_and_without() {
    check("-Cforce-unwind-tables=yes");
    check("-Cforce-unwind-tables=no");
}
