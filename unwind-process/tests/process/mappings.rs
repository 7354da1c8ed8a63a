//! Mappings that come, go and overlap.

use std::fs;

use unwind_core::{CodeKind, CodeMap, Frame, LoadBias, StackSlice};
use unwind_process::{AddressSpace, Loader, Module, Workspace};

use crate::program::{Native, Program};

#[test]
fn a_new_mapping_splits_an_old_one() {
    let mut space = AddressSpace::<Native>::new();
    space.map_module(0x1000..0x9000, 0x5000, &Module::missing("/gone", None)).unwrap();
    space.map_code(0x2000, [1, 2, 3, 4]);
    space.unmap(0x2000..0x2001);
    space.unmap(0x4000..0x5000);

    let parts: Vec<_> =
        space.mappings().map(|mapping| (mapping.range(), mapping.file_offset())).collect();
    assert_eq!(
        parts,
        [(0x1000..0x2000, 0x5000), (0x2004..0x4000, 0x6004), (0x5000..0x9000, 0x9000)]
    );
    let jit = space.code_at(0x2002).unwrap();
    assert_eq!(
        (jit.kind(), jit.range(), jit.bytes_from(0x2002)),
        (CodeKind::Anonymous, 0x2001..0x2004, &[3, 4][..])
    );
    assert!(space.code_at(0x2000).is_none());
}

#[test]
fn a_warm_workspace_follows_clones_that_go_different_ways() {
    let program = Program::build("cc");
    let dump = program.dump();
    let original = dump.space(&Loader::new());
    let (mut grown, mut cut) = (original.clone(), original.clone());
    grown.map_anonymous(0x1000..0x2000);
    cut.unmap(dump.callers[1] - 1..dump.callers[1] + 1);
    let mut cut_later = grown.clone();
    cut_later.unmap(dump.callers[1] - 1..dump.callers[1] + 1);

    let (stack, mut workspace) =
        (StackSlice::new(dump.registers.sp(), &dump.stack), Workspace::new());
    for (space, is_whole) in
        [(&original, true), (&grown, true), (&cut, false), (&cut_later, false), (&grown, true)]
    {
        let mut buffer = [Frame::default(); 32];
        let (frames, _) = space.walk(&stack, &dump.registers, &mut workspace).fill(&mut buffer);
        assert_eq!(frames.iter().any(|frame| frame.address() == dump.callers[1]), is_whole);
    }
}

#[test]
fn text_that_moves_to_huge_pages_stays_its_modules() {
    let directory = tempfile::tempdir().unwrap();
    let filler = directory.path().join("filler.s");
    fs::write(&filler, ".text\n.skip 0x500000\n.section .note.GNU-stack,\"\"\n").unwrap();
    let program = Program::build(&format!("cc {}", filler.display()));
    let mut space = AddressSpace::<Native>::new();
    space.add_module(&Module::open(&program.path).unwrap(), LoadBias::new(0x1000_0000)).unwrap();

    space.map_anonymous(0x1020_0000..0x1040_0000);
    assert_eq!(space.mapping_at(0x1030_0000).unwrap().bias(), LoadBias::new(0x1000_0000));
    space.map_anonymous(0x1010_0000..0x1010_1000);
    assert!(space.mapping_at(0x1010_0000).is_none());
}

#[test]
fn hints_for_code_analysis() {
    let program = Program::build("cc");
    let dump = program.dump();
    let space = dump.space(&Loader::new());
    let (pc, (frames, _)) = (dump.registers.pc(), dump.walk(&space));

    let function = space.function_at(pc).unwrap();
    assert!(function.contains(&pc) && !function.contains(&dump.callers[0]));
    let root = space.function_at(frames.last().unwrap().lookup_address()).unwrap();
    assert_eq!(space.entry_point(pc), Some(root.start));
}

#[test]
fn a_missing_file_is_reported_once_and_stays_code() {
    let maps = "1000-2000 r-xp 00001000 00:00 1    /no/such lib.so\n\
                2000-3000 r--p 00002000 00:00 1    /no/such lib.so\n\
                3000-4000 r-xp 00003000 00:00 1    /no/such lib.so\n\
                5000-6000 rwxp 00000000 00:00 0 \n";
    let mut space = AddressSpace::<Native>::new();
    let errors = space.map_proc_maps(maps, &Loader::new());
    assert!(errors.iter().map(|error| error.path().to_str().unwrap()).eq(["/no/such lib.so"]));
    let kinds =
        [0x1000, 0x2000, 0x3000, 0x5000].map(|address| Some(space.code_at(address)?.kind()));
    assert_eq!(
        kinds,
        [Some(CodeKind::Module), None, Some(CodeKind::Module), Some(CodeKind::Anonymous)]
    );
}

#[test]
fn a_path_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let errors = AddressSpace::<Native>::new()
        .map_proc_maps(b"1000-2000 r-xp 0 00:00 1 /caf\xe9.so", &Loader::new());
    assert_eq!(errors[0].path().as_os_str().as_bytes(), b"/caf\xe9.so");
}

#[test]
fn huge_pages_that_were_unmapped_first_return_to_their_module() {
    let mut space = AddressSpace::<Native>::new();
    space.map_module(0x1f_f000..0x60_0000, 0, &Module::missing("/gone", None)).unwrap();
    space.unmap(0x20_0000..0x60_0000);

    space.map_anonymous(0x20_0000..0x40_0000);
    assert_eq!(space.mapping_at(0x30_0000).unwrap().file_offset(), 0x1000);
    // These reach past the module's end, so they cannot be a copy of its code.
    space.map_anonymous(0x40_0000..0x80_0000);
    assert_eq!(space.code_at(0x50_0000).unwrap().kind(), CodeKind::Anonymous);
}

#[test]
fn invalidating_a_range_tells_caches_and_keeps_its_code() {
    let mut space = AddressSpace::<Native>::new();
    space.map_anonymous(0x1000..0x2000);
    let before = space.version();
    space.invalidate(0x1800..0x3000);
    assert_eq!(space.version(), before.with_changes(before.changes() + 1));
    assert_eq!(space.changed_range(before.changes()), Some(0x1800..0x3000));
    assert_eq!(space.code_at(0x1900).unwrap().range(), 0x1000..0x2000);
}
