//! The rows of whole modules.

use std::process::Command;

use unwind_core::{Arch, FileAddress, Location, Method, Row, RowKind, X86_64};
use unwind_process::Module;

use crate::program::{Program, run};

fn row_at(rows: &[Row], address: u64) -> Option<&Row> {
    let row = rows.get(rows.partition_point(|row| row.range().end <= address));
    row.filter(|row| row.range().contains(&address))
}

#[test]
fn rows_are_sorted_and_merged_and_each_can_be_looked_up() {
    let program = Program::build("cc -fno-asynchronous-unwind-tables");
    let module = Module::open(&program.path).unwrap();
    let rows: Vec<_> = module.rows().collect();
    for method in [Method::Dwarf, Method::CodeAnalysis] {
        assert!(rows.iter().any(|row| row.method() == method), "none by {method}");
    }
    assert!(rows.iter().any(|row| row.kind() == RowKind::Root));
    for (row, next) in rows.iter().zip(&rows[1..]) {
        assert!(row.range().end <= next.range().start && row.merged_with(next).is_none());
        let alone = module.row_at(FileAddress::new(row.range().start)).unwrap();
        assert_eq!((alone.kind(), alone.range().start), (row.kind(), row.range().start));
    }
    assert_eq!(module.row_at(FileAddress::new(0)), None);
}

/// A row as readelf writes its CFA, its return address and rbp.
fn columns(row: &Row) -> [String; 3] {
    let RowKind::Rule(rule) = row.kind() else { return ["exp"; 3].map(String::from) };
    let ((base, offset), name) = (rule.caller_sp(), |it| X86_64::ID.register_name(it).unwrap());
    let place = |location| match location {
        Location::Saved(offset) => format!("c{offset:+}"),
        Location::Register(holder) => format!("r{}", holder.number()),
        _ => "u".into(),
    };
    [format!("{}{offset:+}", name(base)), place(rule.return_address()), place(rule.frame_pointer())]
}

#[test]
#[ignore = "needs readelf and glibc"]
fn the_rows_of_glibc_are_those_of_readelf() {
    let path = "/lib/x86_64-linux-gnu/libc.so.6";
    let rows: Vec<_> = Module::open(path).unwrap().rows().collect();
    let listing = run(Command::new("readelf").args(["-wN", "-wF", path]));
    let (mut compared, mut differences) = (0, Vec::new());
    for entry in listing.split("\n\n").filter(|entry| entry.contains(" FDE ")) {
        let mut lines = entry.lines().skip_while(|line| !line.contains(" FDE "));
        let end = u64::from_str_radix(lines.next().unwrap().rsplit('.').next().unwrap(), 16);
        let heads: Vec<_> = lines.next().unwrap_or_default().split_whitespace().collect();
        for line in lines {
            let cells: Vec<_> = line.split_whitespace().filter(|it| !it.starts_with('(')).collect();
            let cell = |head| heads.iter().position(|it| *it == head).map_or("u", |at| cells[at]);
            let address = u64::from_str_radix(cells[0], 16).unwrap();
            let theirs = [cell("CFA"), cell("ra"), cell("rbp")];
            let Some(row) = row_at(&rows, address).filter(|_| Ok(address) != end) else {
                assert_eq!(Ok(address), end, "no row");
                continue;
            };
            let is_same = match row.kind() {
                RowKind::Root => theirs[1] == "u",
                // We work out the expression of a PLT for each instruction.
                RowKind::Rule(_) => theirs[0] == "exp" || columns(row) == theirs,
                _ => theirs.iter().any(|it| it.ends_with("exp")) || cell("rsp") != "u",
            };
            compared += 1;
            differences.extend((!is_same).then(|| format!("{line}: {:?}", columns(row))));
        }
    }
    println!("{compared} rows");
    assert!(compared > 20_000 && differences.is_empty(), "of {compared}: {differences:#?}");
}
