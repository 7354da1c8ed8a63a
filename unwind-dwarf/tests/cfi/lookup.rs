//! Finding the FDE, in every form of section.

use unwind_core::{
    Arm, Cause, Code, CodeSlices, FileAddress, LoadBias, Registers, StackSlice, Stop, Walk,
    Workspace, X86_64,
};
use unwind_dwarf::{AddressSize, CallFrameInfo, eh_frame_address};

use crate::build::op::*;
use crate::build::{Cie, EH_FRAME, EhFrame, FUNCTION, HEADER, Info, entry, one_function_of};
use crate::sample::{CALLER, SP, Sample};

fn frame_size(info: &Info, pc: u64) -> Result<u64, Stop> {
    Sample::<X86_64>::new(pc, &[CALLER; 64]).step(info).map(|(_, size, _)| size)
}

const NOT_MINE: Result<u64, Stop> = Err(Stop::Short(Cause::NoUnwindInfo));

#[test]
fn an_address_between_fdes_never_borrows_a_neighbours() {
    let tables = EhFrame::default()
        .cie(&Cie::of::<X86_64>())
        .fde(0x3000, 0x10, &[cfa_offset(32)])
        .fde(0x1000, 0x10, &[cfa_offset(16)])
        .fde(0x1000, 0, &[])
        .fde(0x2000, 0x10, &[cfa_offset(24)]);
    let mut without_table = tables.header();
    without_table[2..4].fill(0xff);
    let forms = [
        tables.with_header::<X86_64>(),
        tables.bare::<X86_64>(),
        tables.bare::<X86_64>().with_header(without_table, FileAddress::new(HEADER)),
        tables
            .bare::<X86_64>()
            .with_header(tables.header()[..20].to_vec(), FileAddress::new(HEADER)),
        #[cfg(feature = "alloc")]
        tables.bare::<X86_64>().indexed(),
    ];
    for info in forms {
        let sizes =
            [0xfff, 0x1000, 0x100f, 0x1010, 0x2008, 0x300f, 0x3010].map(|pc| frame_size(&info, pc));
        assert_eq!(sizes, [NOT_MINE, Ok(16), Ok(16), NOT_MINE, Ok(24), Ok(32), NOT_MINE]);
        let entries = [0xfff, 0x1000, 0x1010, 0x300f].map(|address| {
            info.entry_at(FileAddress::new(address)).map(|code| code.start.get()..code.end.get())
        });
        assert_eq!(entries, [None, Some(0x1000..0x1010), None, Some(0x3000..0x3010)]);
    }
}

#[test]
fn one_scratch_serves_tables_that_look_alike() {
    let tables = [1, 2].map(|factor| {
        let mut cie = Cie::of::<X86_64>();
        cie.instructions = [def_cfa(7, 8 * factor), saved(16, 1)].concat();
        let functions = (0..200).map(|index| 0x1000 + index * 0x10 * factor);
        functions.fold(EhFrame::default().cie(&cie), |tables, start| tables.fde(start, 8, &[]))
    });
    let infos = tables.map(|tables| tables.with_header::<X86_64>());
    let (regions, bytes) = ([Code::module(0x1000..0x6000)], CALLER.to_le_bytes().repeat(2));
    let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(SP, &bytes));
    let mut workspace = Workspace::inline();
    for pc in (0x1000..0x1c00).step_by(4) {
        for (info, factor) in infos.iter().zip([1, 2]) {
            let (dwarf, registers) =
                (info.loaded_at(LoadBias::default()), Registers::<X86_64>::new(pc, SP));
            let caller = Walk::new(&dwarf, &code, &stack, &registers, &mut workspace).nth(1);
            let expected = (pc % (0x10 * factor) < 8).then_some(SP + 8 * factor);
            assert_eq!(caller.and_then(|frame| frame.sp().exact()), expected, "{pc:#x}");
        }
    }
}

#[test]
fn a_personality_and_an_lsda_are_skipped() {
    let mut cie = Cie::of::<X86_64>().with_letters("zPLR");
    cie.data = vec![0x9b, 1, 2, 3, 4, 0x1b, 0x1b];
    let args_size = vec![0x2e, 16];
    assert_eq!(
        frame_size(&one_function_of::<X86_64>(&cie, &[args_size, cfa_offset(16)]), FUNCTION),
        Ok(16)
    );
}

#[test]
fn an_unknown_augmentation_is_not_guessed_at() {
    let info = one_function_of::<X86_64>(&Cie::of::<X86_64>().with_letters("zXR"), &[]);
    assert_eq!(frame_size(&info, FUNCTION), Err(Stop::Short(Cause::BadTables)));
}

#[test]
fn the_header_leads_to_the_section() {
    let header = EhFrame::default().header();
    let found = eh_frame_address(&header, FileAddress::new(HEADER), AddressSize::Bits64);
    assert_eq!(found, Some(FileAddress::new(EH_FRAME)));
}

#[test]
fn debug_frame_in_every_version_ignores_discarded_code() {
    let fde = |start: u32, length: u32, size| {
        entry(&[
            &[0, start, length].map(u32::to_le_bytes).concat(),
            &cfa_offset(size),
            &saved(14, 1),
        ])
    };
    for head in [&[1, 0][..], &[3, 0], &[4, 0, 4, 0]] {
        let cie = entry(&[&[0xff; 4], head, &Cie::of::<Arm>().plain_fields()]);
        let bytes = [cie, fde(0, 0x2000, 4), fde(0x1000, 0x10, 8)].concat();
        let scanned = CallFrameInfo::debug_frame(bytes, AddressSize::Bits32);
        for info in [
            #[cfg(feature = "alloc")]
            scanned.clone().indexed(),
            scanned,
        ] {
            assert_eq!(Sample::<Arm>::new(0x1004, &[CALLER; 2]).step(&info), Ok((CALLER, 8, None)));
            assert_eq!(
                Sample::<Arm>::new(0x800, &[CALLER; 2]).step(&info),
                Err(Stop::Short(Cause::NoUnwindInfo))
            );
        }
    }
}

#[test]
fn debug_frame_in_the_64_bit_format() {
    let long = |body: Vec<u8>| [&[0xff; 4][..], &(body.len() as u64).to_le_bytes(), &body].concat();
    let cie = long([&[0xff; 8][..], &[4, 0, 8, 0], &Cie::of::<X86_64>().plain_fields()].concat());
    let set_loc = [&[0x01][..], &0x1008_u64.to_le_bytes()].concat();
    let fde =
        long([[0, 0x1000, 0x10].map(u64::to_le_bytes).concat(), set_loc, cfa_offset(40)].concat());
    let info = CallFrameInfo::debug_frame([cie, fde].concat(), AddressSize::Bits64);
    assert_eq!([0x1007, 0x1008].map(|pc| frame_size(&info, pc)), [Ok(8), Ok(40)]);
}

#[test]
fn no_damaged_byte_gives_a_panic_or_a_frame_outside_code() {
    let program =
        [advance(1), cfa_offset(16), saved(6, 2), saved_at(3, &[0x77, 0]), remember(), recall()];
    let tables = EhFrame::default().cie(&Cie::of::<X86_64>()).fde(0x1000, 0x10, &program);
    let whole = [tables.header(), tables.bytes.clone()].concat();
    for position in 0..whole.len() {
        for value in [0, 1, 0x0f, 0x7f, 0x80, 0xff] {
            let mut header = whole.clone();
            header[position] = value;
            let section = header.split_off(tables.header().len());
            let bare =
                CallFrameInfo::eh_frame(section, FileAddress::new(EH_FRAME), AddressSize::Bits64);
            for info in [bare.clone().with_header(header, FileAddress::new(HEADER)), bare] {
                let addresses =
                    Sample::<X86_64>::new(0x1004, &[0xbad_0000, CALLER]).addresses(&info);
                assert!([0x1004, CALLER].starts_with(&addresses), "{position} {value}");
            }
        }
    }
}

#[test]
fn zero_words_between_the_entries_of_debug_frame_are_padding() {
    let cie = entry(&[&[0xff; 4], &[1, 0], &Cie::of::<X86_64>().plain_fields()]);
    let fde = |start: u64, size| {
        entry(&[&[4, 0, 0, 0], &start.to_le_bytes(), &0x10_u64.to_le_bytes(), &cfa_offset(size)])
    };
    let bytes = [vec![0; 4], cie, fde(0x1000, 16), vec![0; 8], fde(0x2000, 24), vec![0; 4]];
    let scanned = CallFrameInfo::debug_frame(bytes.concat(), AddressSize::Bits64);
    let forms = [
        #[cfg(feature = "alloc")]
        scanned.clone().indexed(),
        scanned,
    ];
    for info in forms {
        assert_eq!([0x1000, 0x2000].map(|pc| frame_size(&info, pc)), [Ok(16), Ok(24)]);
    }
}
