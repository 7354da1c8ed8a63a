//! Tables of each layout. The `unwind` command's tests run real programs.

mod builder;

use builder::{List, MAGICS, SEGMENT, SIZE, TEXT};
use unwind_core::*;
use unwind_go::{Error, Pclntab};

const FRAME: List<'_> = &[(0, 4), (200, SIZE - 5), (0, 1)];

fn segment(magic: u8, middle: &str) -> Vec<u8> {
    builder::segment(
        magic,
        &[("main.leaf", FRAME), (middle, FRAME), ("runtime.goexit", &[(0, SIZE)])],
    )
}

fn find(bytes: &[u8]) -> Result<Pclntab<&[u8]>, Error> {
    Pclntab::find(&[(FileAddress::new(SEGMENT), bytes)])
}

/// From `offset` in the first function, whose frame then has `size` bytes, through the other two.
fn walk(bytes: &[u8], offset: u64, size: usize) -> (Vec<u64>, Stop) {
    let (table, start) = (find(bytes).unwrap(), TEXT + 0x1000);
    let returns = [start + 40, start + 65].map(u64::to_le_bytes);
    let stack = [&vec![0; size][..], &returns[0], &[0; 200], &returns[1]].concat();
    let regions = [Code::module(start..start + 96)];
    let (unwinder, code) = (table.loaded_at(LoadBias::new(0x1000)), CodeSlices::new(&regions));
    let (stack, registers) =
        (StackSlice::new(0x7000, &stack), Registers::<X86_64>::new(start + offset, 0x7000));
    let (mut workspace, mut frames) = (Workspace::inline(), [Frame::default(); 8]);
    let (frames, stop) =
        Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).fill(&mut frames);
    (frames.iter().map(|frame| frame.address() - start).collect(), stop)
}

#[test]
fn every_instruction_has_its_frames_size() {
    for magic in MAGICS {
        for (offset, size) in [(0, 0), (3, 0), (4, 200), (30, 200), (31, 0)] {
            let expected = (vec![offset, 40, 65], Stop::Complete);
            assert_eq!(walk(&segment(magic, "main.main"), offset, size), expected, "{magic:x}");
        }
    }
}

#[test]
fn no_frame_is_invented_at_a_switch_of_stacks() {
    for name in
        ["runtime.systemstack", "runtime.asmcgocall", "runtime.cgocallback", "runtime.morestack"]
    {
        let (addresses, stop) = walk(&segment(MAGICS[2], name), 0, 0);
        assert_eq!((addresses, stop.cause()), (vec![0, 40], Some(Cause::OtherStack)), "{name}");
    }
}

#[test]
fn functions_have_names_lines_and_inlined_calls() {
    for magic in MAGICS {
        let bytes = segment(magic, "main.main");
        let table = find(&bytes).unwrap();
        let places = |offset| {
            let address = FileAddress::new(TEXT + offset);
            let places = table.function_at(address)?.source_at(address);
            places
                .map(|it| Some(format!("{} {}:{}", it.function(), it.file()?, it.line()?)))
                .collect::<Option<Vec<_>>>()
        };
        assert_eq!(places(0).unwrap(), ["main.leaf /src/main.go:10"]);
        assert_eq!(
            places(48).unwrap(),
            ["main.inlined /src/main.go:3", "main.main /src/main.go:11"]
        );
        assert_eq!((table.functions().count(), places(96)), (3, None));
    }
}

#[test]
fn a_table_that_cannot_be_used_says_why() {
    let bytes = segment(MAGICS[2], "main.main");
    assert!(matches!(find(&bytes[8..]), Err(Error::NotFound)));
    assert!(matches!(find(&bytes[..100]), Err(Error::Damaged)));
    assert!(matches!(find(&bytes[..0x1000]), Err(Error::NoModuleData)));
}
