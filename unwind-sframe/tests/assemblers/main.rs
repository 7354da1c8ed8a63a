//! What real assemblers write, beside the DWARF that they make of the same directives.
//!
//! CI has each version of binutils on the `PATH`, under a name such as `x86_64-2.44-as`.

use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};
use unwind_core::*;
use unwind_dwarf::{AddressSize, CallFrameInfo, DwarfScratch};
use unwind_sframe::{Error, Sframe};

const SIMPLE: [&str; 6] = [
    "leaf",
    "saves_registers",
    "returns_early",
    "has_a_frame_pointer",
    "has_a_large_frame",
    "is_long",
];

fn build(compiler: &str, binutils: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("program.c"), include_str!("program.c")).unwrap();
    let script = format!(
        "{compiler} -fPIC -S program.c && {binutils}as --gsframe program.s && {binutils}ld -shared a.out -o a.so"
    );
    let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(folder.path().join("a.so")).unwrap()
}

fn section<'a>(file: &object::File<'a>, name: &str) -> (&'a [u8], FileAddress) {
    let section = file.section_by_name(name).unwrap();
    (section.data().unwrap(), FileAddress::new(section.address()))
}

fn function(file: &object::File<'_>, name: &str) -> FileAddress {
    FileAddress::new(file.symbol_by_name(name).unwrap().address())
}

/// For each byte of the code, what its row says, whatever the method.
fn by_address<A: Arch>(rows: impl IntoIterator<Item = Row>) -> Vec<(u64, String)> {
    let describe = |kind| match kind {
        RowKind::Rule(rule) => rule.display::<A>().to_string(),
        other => format!("{other:?}"),
    };
    rows.into_iter()
        .flat_map(|row| row.range().map(move |address| (address, describe(row.kind()))))
        .collect()
}

fn assert_equal_to_dwarf<A: Arch>(compiler: &str, binutils: &str, version: u8) {
    for flags in ["-O2", "-O0", "-O2 -fno-omit-frame-pointer"] {
        let bytes = build(&format!("{compiler} {flags}"), binutils);
        let file = object::File::parse(&*bytes).unwrap();
        let ((sframe, address), (eh_frame, eh_address)) =
            (section(&file, ".sframe"), section(&file, ".eh_frame"));
        assert_eq!(sframe[2], version);
        let (ours, dwarf) = (
            Sframe::new(sframe, address).unwrap(),
            CallFrameInfo::eh_frame(eh_frame, eh_address, AddressSize::Bits64).indexed(),
        );
        for name in SIMPLE.into_iter().chain((version == 3).then_some("realigns")) {
            let (start, mut rows) = (function(&file, name), Vec::new());
            assert!(
                dwarf.for_each_row::<A>(start, &mut DwarfScratch::default(), &mut |row| rows
                    .push(row))
            );
            assert_eq!(ours.entry_at(start), dwarf.entry_at(start));
            let (ours, theirs) = (by_address::<A>(ours.rows_at::<A>(start)), by_address::<A>(rows));
            let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
            assert_eq!(
                (difference, ours.len()),
                (None, theirs.len()),
                "{name} by {binutils} with {flags}"
            );
        }
    }
}

#[test]
#[ignore = "needs binutils 2.40, 2.44, 2.45 and 2.46"]
fn rows_equal_dwarfs_on_x86_64() {
    for (binutils, version) in
        [("", 1), ("x86_64-2.44-", 2), ("x86_64-2.45-", 2), ("x86_64-2.46-", 3)]
    {
        assert_equal_to_dwarf::<X86_64>("gcc", binutils, version);
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, and binutils 2.40, 2.45 and 2.46 for it"]
fn rows_equal_dwarfs_on_aarch64() {
    for (binutils, version) in
        [("aarch64-linux-gnu-", 1), ("aarch64-2.45-", 2), ("aarch64-2.46-", 3)]
    {
        assert_equal_to_dwarf::<Aarch64>(
            "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret",
            binutils,
            version,
        );
    }
}

/// The address and the SP of the caller.
fn caller(
    table: &Sframe<'_>,
    registers: &Registers<X86_64>,
    words: &[u64],
) -> Option<(u64, Option<u64>)> {
    let (regions, stack): (_, Vec<_>) =
        ([Code::module(0..0x10_0000)], words.iter().flat_map(|it| it.to_le_bytes()).collect());
    let (code, stack, mut workspace) =
        (CodeSlices::new(&regions), StackSlice::new(0x7000, &stack), Workspace::inline());
    Walk::new(table, &code, &stack, registers, &mut workspace)
        .nth(1)
        .map(|it| (it.address(), it.sp().exact()))
}

#[test]
#[ignore = "needs binutils 2.40, 2.44, 2.45 and 2.46"]
fn each_entry_of_the_plt_repeats_one_block() {
    for binutils in ["", "x86_64-2.44-", "x86_64-2.45-", "x86_64-2.46-"] {
        let bytes = build("gcc -O2", binutils);
        let file = object::File::parse(&*bytes).unwrap();
        let ((sframe, address), (_, plt)) = (section(&file, ".sframe"), section(&file, ".plt"));
        let table = Sframe::new(sframe, address).unwrap();
        // An entry pushes its number with its second instruction.
        for (offset, expected) in
            [(32, (0x111, 0x7008)), (43, (0x222, 0x7010)), (48, (0x111, 0x7008))]
        {
            let found =
                caller(&table, &Registers::new(plt.get() + offset, 0x7000), &[0x111, 0x222]);
            assert_eq!(found, Some((expected.0, Some(expected.1))), "{binutils} {offset}");
        }
    }
}

#[test]
#[ignore = "needs binutils 2.46"]
fn version_3_finds_a_callers_sp_in_memory() {
    let bytes = build("gcc -O2", "x86_64-2.46-");
    let file = object::File::parse(&*bytes).unwrap();
    let (sframe, address) = section(&file, ".sframe");
    let table = Sframe::new(sframe, address).unwrap();
    let body = table
        .rows_at::<X86_64>(function(&file, "realigns"))
        .max_by_key(|row| row.range().count())
        .unwrap();
    assert_eq!(body.kind(), RowKind::Expression);
    // Whichever slot below rbp the compiler has chosen holds the caller's SP.
    let words = [&[0x7060; 8][..], &[0, 0, 0, 0x333]].concat();
    let registers = Registers::new(body.range().start, 0x7000).with(X86_64::FP, 0x7040);
    assert_eq!(caller(&table, &registers, &words), Some((0x333, Some(0x7060))));
}

#[test]
fn a_section_that_cannot_be_used_says_why() {
    let header = |start: [u8; 5]| [&start[..], &[0, 0xf8, 0, 1], &[0; 19 + 20]].concat();
    let error = |bytes: &[u8]| Sframe::new(bytes, FileAddress::new(0)).err();
    assert_eq!(error(&header([0xe2, 0xde, 2, 1, 3])), None);
    assert_eq!(error(&header([0xe2, 0xde, 2, 1, 3])[..47]), Some(Error::CutShort));
    assert_eq!(error(&header([0xde, 0xe2, 2, 1, 1])), Some(Error::NotSframe));
    assert_eq!(error(&header([0xe2, 0xde, 4, 1, 3])), Some(Error::Version(4)));
    assert_eq!(error(&header([0xe2, 0xde, 2, 1, 4])), Some(Error::Architecture(4)));
    assert_eq!(error(&header([0xe2, 0xde, 2, 0, 3])), Some(Error::Unsorted));
}
