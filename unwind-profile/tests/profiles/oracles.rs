//! Our names against those of other tools.

use std::collections::BTreeSet;

use object::{Object, ObjectSymbol, SymbolKind};
use serde_json::Value;
use unwind_core::FileAddress;
use unwind_profile::Symbolizer;

use crate::programs::{BuildDir, names, parse};

/// Compares every `step`th address of every function, and returns the pairs of linkage name and
/// name that it saw.
fn compare_with_llvm(dir: &BuildDir, step: usize) -> BTreeSet<(String, String)> {
    let module = dir.open("words");
    let file = parse(&module);
    let symbols: Vec<_> =
        file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).collect();
    let addresses: Vec<_> =
        symbols.iter().flat_map(|s| s.address()..s.address() + s.size()).step_by(step).collect();
    dir.write("addresses", addresses.iter().map(|at| format!("{at:#x}\n")).collect::<String>());
    let answers =
        dir.run("llvm-symbolizer --obj=words --no-demangle --output-style=JSON <addresses");
    assert_eq!(answers.lines().count(), addresses.len());

    let (mut symbolizer, mut seen, mut inlined) = (Symbolizer::new(), BTreeSet::new(), 0);
    for (&address, answer) in addresses.iter().zip(answers.lines()) {
        let answer: Value = serde_json::from_str(answer).unwrap();
        let theirs = answer["Symbol"].as_array().unwrap();
        let ours = symbolizer.name(&module, FileAddress::new(address)).functions();
        assert_eq!(ours.len(), theirs.len(), "{ours:#?} {answer}");
        inlined += ours.len() - 1;
        for (ours, theirs) in ours.iter().zip(theirs) {
            let (our_name, their_name) =
                (ours.linkage_name(), theirs["FunctionName"].as_str().unwrap());
            let address_of =
                |name| symbols.iter().find(|s| s.name() == Ok(name)).map(|s| s.address());
            let are_aliases =
                || address_of(our_name).is_some_and(|at| address_of(their_name) == Some(at));
            assert!(our_name == their_name || are_aliases(), "{ours:?} {answer}");
            assert_eq!(ours.line().unwrap_or(0), theirs["Line"], "{ours:?} {answer}");
            if ours.line().is_some() {
                assert_eq!(ours.file().unwrap(), theirs["FileName"], "{answer}");
            }
            seen.insert((our_name.into(), ours.name().into()));
        }
    }
    println!("{} addresses, {inlined} inlined frames, {} functions", addresses.len(), seen.len());
    assert!(inlined > addresses.len());
    seen
}

fn has(seen: &BTreeSet<(String, String)>, name: &str) -> bool {
    seen.iter().any(|(_, seen)| seen == name)
}

#[test]
#[ignore = "needs llvm-symbolizer, g++ and clang++"]
fn cpp_agrees_with_llvm_symbolizer() {
    for compiler in ["g++", "clang++"] {
        let dir = BuildDir::new();
        dir.run(&format!("{compiler} -O2 -g words.cpp -o words"));
        let seen = compare_with_llvm(&dir, 3);
        assert!(has(&seen, "text::Counter::operator+="));
        let mangled: Vec<_> = seen.iter().filter(|(_, name)| name.starts_with("_Z")).collect();
        assert!(mangled.is_empty(), "{mangled:#?}");
    }
}

#[test]
#[ignore = "needs llvm-symbolizer"]
fn rust_agrees_with_llvm_symbolizer() {
    let dir = BuildDir::new();
    dir.run("rustc -O -g --edition 2021 words.rs");
    let seen = compare_with_llvm(&dir, 97);
    assert!(seen.iter().any(|(_, name)| name.starts_with("words::count")));
    assert!(seen.iter().all(|(_, name)| !name.starts_with("_Z") && !name.starts_with("_R")));
}

#[test]
#[ignore = "needs lld, mold, and GCC for each of these targets"]
fn plt_stubs_are_named_after_what_is_called_through_them() {
    for (target, flags) in [
        ("x86_64-linux-gnu", ""),
        ("x86_64-linux-gnu", "-fcf-protection -Wl,-z,ibtplt"),
        ("x86_64-linux-gnu", "-fuse-ld=lld"),
        ("x86_64-linux-gnu", "-fuse-ld=mold"),
        ("aarch64-linux-gnu", ""),
        ("aarch64-linux-gnu", "-no-pie -Wl,-z,force-bti,-z,pac-plt"),
        ("arm-linux-gnueabihf", ""),
        ("arm-linux-gnueabihf", "-marm -Wl,--long-plt"),
        ("i686-linux-gnu", ""),
        ("i686-linux-gnu", "-fno-pic -no-pie"),
        ("i686-linux-gnu", "-fcf-protection -Wl,-z,ibtplt"),
        ("riscv64-linux-gnu", ""),
    ] {
        let dir = BuildDir::new();
        let listing = dir.run(&format!(
            "{target}-gcc -O1 {flags} calls.c -o calls; {target}-objdump -d --disassemble=main calls"
        ));
        let callees =
            listing.lines().filter(|line| !line.contains("get_pc_thunk")).filter_map(|line| {
                let mut fields = line.rsplit_once(" <")?.0.split_whitespace().rev();
                let address = u64::from_str_radix(fields.next()?, 16).ok()?;
                matches!(fields.next()?, "call" | "bl" | "blx" | "jal").then_some(address)
            });
        let found = names(&dir.open("calls"), callees.flat_map(|at| at..at + 11));
        assert_eq!(found[..3], ["exported", "getenv@plt", "puts@plt"], "{target} {flags}");
    }
}
