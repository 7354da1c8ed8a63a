//! DWARF that is built in place, to reach what compilers do not write.

use std::thread;

use unwind_core::FileAddress;
use unwind_process::Module;
use unwind_profile::Symbolizer;

const COMPRESSED: u64 = 0x800;

/// A unit (1), a function (2) and an inlined call (3). Each has children, a start and a length, and
/// the last two a name: in place, or for an inlined call of kind 4 in the file that `dwz` shares.
const ABBREVIATIONS: &[u8] = b"\x01\x11\x01\x11\x01\x12\x0b\0\0\
    \x02\x2e\x01\x11\x01\x12\x0b\x03\x08\0\0\
    \x03\x1d\x01\x11\x01\x12\x0b\x03\x08\0\0\
    \x04\x1d\x01\x11\x01\x12\x0b\x03\xa1\x3e\0\0\
    \x05\x0b\x01\0\0\
    \x06\x11\x01\x55\x17\0\0\
    \x07\x11\x01\x55\x17\x55\x17\0\0\
    \x08\x11\x01\x10\x17\0\0\0";
/// A lexical block, with no attributes.
const BLOCK: u8 = 5;
/// Units that have only a list of ranges, two of them, and only a line table.
const RANGES_UNIT: u8 = 6;
const TWO_RANGES_UNIT: u8 = 7;
const LINES_UNIT: u8 = 8;

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// An entry for the code at 0x10.
fn entry(abbreviation: u8, name: &[u8]) -> Vec<u8> {
    [&[abbreviation][..], &words(&[0x10]), &[1], name].concat()
}

/// A unit with the function `f`, which holds `inlined` `depth` times, each inside the last.
fn unit(inlined: &[u8], depth: usize) -> Vec<u8> {
    unit_under(&entry(1, b""), inlined, depth)
}

fn unit_under(root: &[u8], inlined: &[u8], depth: usize) -> Vec<u8> {
    with_header(&[root, &entry(2, b"f\0"), &inlined.repeat(depth), &vec![0; depth + 2]].concat())
}

fn with_header(entries: &[u8]) -> Vec<u8> {
    let body = [&[4, 0, 0, 0, 0, 0, 8], entries].concat();
    [&(body.len() as u32).to_le_bytes()[..], &body].concat()
}

/// An x86-64 ELF file with these sections, given by name, flags and contents.
fn elf(sections: &[(&str, u64, &[u8])]) -> Vec<u8> {
    let mut names = b"\0.shstrtab\0".to_vec();
    let (mut file, mut headers) = (vec![0; 64], vec![0; 64]);
    let mut add = |name: usize, kind: u64, flags, bytes: &[u8]| {
        let (start, len) = (file.len() as u64, bytes.len() as u64);
        headers.extend(words(&[kind << 32 | name as u64, flags, 0, start, len, 0, 1, 0]));
        file.extend(bytes);
        file.resize(file.len().next_multiple_of(8), 0);
    };
    for &(name, flags, bytes) in sections {
        add(names.len(), if name.starts_with(".note") { 7 } else { 1 }, flags, bytes);
        names.extend(name.bytes().chain([0]));
    }
    add(1, 3, 0, &names);
    let count = sections.len() as u64 + 2;
    let table = (count - 1) << 48 | count << 32 | 64 << 16;
    let header = words(&[0, 1 << 32 | 62 << 16 | 3, 0, 0, file.len() as u64, 64 << 32, table]);
    file[..64].copy_from_slice(&[b"\x7fELF\x02\x01\x01\0", &header[..]].concat());
    [file, headers].concat()
}

fn functions(module: &Module) -> Vec<String> {
    functions_at(&mut Symbolizer::new(), module, 0x10)
}

fn functions_at(symbolizer: &mut Symbolizer, module: &Module, address: u64) -> Vec<String> {
    let location = symbolizer.name(module, FileAddress::new(address));
    location.functions().iter().map(|function| function.name().to_owned()).collect()
}

/// The functions at each address, as a thread with Rust's default stack finds them.
fn on_a_default_stack(sections: &[(&str, u64, &[u8])], addresses: &[u64]) -> Vec<Vec<String>> {
    let file = elf(&[&[(".debug_abbrev", 0, ABBREVIATIONS)], sections].concat());
    let name = || {
        let (module, mut symbolizer) = (Module::from_bytes("a", file).unwrap(), Symbolizer::new());
        addresses.iter().map(|&address| functions_at(&mut symbolizer, &module, address)).collect()
    };
    let thread = thread::Builder::new().stack_size(2 << 20);
    thread::scope(|scope| thread.spawn_scoped(scope, name).unwrap().join().unwrap())
}

#[test]
fn the_depth_of_inlining_is_limited() {
    let at_depth = |depth| {
        let info = unit(&entry(3, b"g\0"), depth);
        on_a_default_stack(&[(".debug_info", 0, &info)], &[0x10]).remove(0)
    };
    assert_eq!(at_depth(256).len(), 257);
    assert_eq!(at_depth(257), ["a+0x10"]);
    assert_eq!(at_depth(100_000), ["a+0x10"]);
}

#[test]
fn only_calls_inside_calls_count_as_depth() {
    let named = |info: &[u8]| on_a_default_stack(&[(".debug_info", 0, info)], &[0x10]).remove(0);
    let side_by_side = [entry(3, b"g\0"), vec![0]].concat();
    assert_eq!(named(&unit(&side_by_side, 1000)), ["g", "f"]);
    let blocks = [vec![BLOCK; 100_000], entry(3, b"g\0"), vec![0; 100_000]].concat();
    assert_eq!(named(&unit(&blocks, 1)), ["g", "f"]);
    let through_blocks = [entry(3, b"g\0"), vec![BLOCK]].concat();
    assert_eq!(named(&unit(&through_blocks, 100_000)), ["a+0x10"]);
}

#[test]
fn a_unit_that_is_too_deep_costs_no_other_its_names() {
    let at_0x20 = |abbreviation, name| [&[abbreviation][..], &words(&[0x20]), &[1], name].concat();
    let other = with_header(&[at_0x20(1, b""), at_0x20(2, b"h\0"), vec![0; 2]].concat());
    let info = [unit(&entry(3, b"g\0"), 100_000), other].concat();
    let names = on_a_default_stack(&[(".debug_info", 0, &info)], &[0x20, 0x10]);
    assert_eq!(names, [["h"], ["a+0x10"]]);
}

#[test]
fn depth_is_limited_however_a_unit_says_where_its_code_is() {
    let aranges =
        [&[44, 0, 0, 0, 2, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0][..], &words(&[0x10, 1, 0, 0])];
    let ranges = words(&[0x30, 0x31, 0, 0, 0x10, 0x11, 0, 0]);
    // Version 2, with no files. The program sets the address, adds a row, and ends one byte on.
    let lines = [
        &[33, 0, 0, 0, 2, 0, 10, 0, 0, 0, 1, 1, 0, 1, 4, 0, 0, 1, 0, 0, 0, 9, 2][..],
        &words(&[0x10]),
        &[1, 2, 1, 0, 1, 1],
    ];
    let elsewhere = [&[1][..], &words(&[0x30]), &[1]].concat();
    for (root, section, contents) in [
        (&elsewhere[..], ".debug_aranges", &aranges.concat()),
        (&[RANGES_UNIT, 32, 0, 0, 0], ".debug_ranges", &ranges),
        (&[TWO_RANGES_UNIT, 0, 0, 0, 0, 32, 0, 0, 0], ".debug_ranges", &ranges),
        (&[LINES_UNIT, 0, 0, 0, 0], ".debug_line", &lines.concat()),
    ] {
        let at_depth = |depth| {
            let info = unit_under(root, &entry(3, b"g\0"), depth);
            on_a_default_stack(&[(".debug_info", 0, &info), (section, 0, contents)], &[0x10])
        };
        assert_eq!(at_depth(1), [["g", "f"]], "{root:?}");
        assert_eq!(at_depth(100_000), [["a+0x10"]], "{root:?}");
    }
}

#[test]
fn a_section_that_expands_too_far_is_not_used() {
    // zstd: the table as it is, then one byte that stands for so many zeros.
    let padded_with = |zeros: usize| {
        let block = |len: usize, kind: u32| ((len as u32) << 3 | kind).to_le_bytes()[..3].to_vec();
        let stored = [
            words(&[2, (ABBREVIATIONS.len() + zeros) as u64, 1]),
            vec![0x28, 0xb5, 0x2f, 0xfd, 0, 7 << 3],
            block(ABBREVIATIONS.len(), 0),
            ABBREVIATIONS.to_vec(),
            block(zeros, 0b011),
            vec![0],
        ];
        let abbreviations = (".debug_abbrev", COMPRESSED, &stored.concat()[..]);
        let file = elf(&[abbreviations, (".debug_info", 0, &unit(&[], 0))]);
        functions(&Module::from_bytes("a", file).unwrap())
    };
    let most = 1024 * (ABBREVIATIONS.len() + 13) - ABBREVIATIONS.len();
    assert_eq!(padded_with(most), ["f"]);
    assert_eq!(padded_with(most + 1), ["a+0x10"]);
}

#[test]
fn a_relative_link_to_a_shared_file_starts_beside_the_module() {
    let directory = tempfile::tempdir().unwrap();
    let note = b"\x04\0\0\0\x04\0\0\0\x03\0\0\0GNU\0abcd";
    let shared = elf(&[(".note.gnu.build-id", 0, note), (".debug_str", 0, b"common\0")]);
    std::fs::write(directory.path().join("shared"), shared).unwrap();
    let file = elf(&[
        (".debug_abbrev", 0, ABBREVIATIONS),
        (".debug_info", 0, &unit(&entry(4, &[0; 4]), 1)),
        (".gnu_debugaltlink", 0, b"shared\0abcd"),
    ]);
    let module = Module::from_bytes(directory.path().join("a"), file).unwrap();
    assert_eq!(functions(&module), ["common", "f"]);
}
