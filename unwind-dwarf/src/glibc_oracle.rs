//! Compares every entry and every row of glibc's `.eh_frame` with what gimli reads there.
//!
//! The rows are taken before `quirks` repairs them, since gimli makes no repairs.

extern crate std;

use std::format;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, LittleEndian, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, UnwindTableRow, Vendor,
};
use object::{Object, ObjectSection};
use unwind_core::FileAddress;

use crate::cie_cache::CieCache;
use crate::entry::Section;
use crate::index::Hints;
use crate::program::{Interpreter, Program};
use crate::reader::Reader;
use crate::row::{COLUMNS, Column, Row};
use crate::{AddressSize, CallFrameInfo};

fn is_same_expression(section: &Section<'_>, ours: usize, theirs: UnwindExpression<usize>) -> bool {
    Reader(&section.bytes[ours..]).block() == Some(&section.bytes[theirs.offset..][..theirs.length])
}

fn is_same_column(
    section: &Section<'_>,
    ours: Column,
    theirs: Option<RegisterRule<usize>>,
) -> bool {
    match (ours, theirs) {
        (Column::Unspecified, None)
        | (Column::Undefined, Some(RegisterRule::Undefined))
        | (Column::Same, Some(RegisterRule::SameValue)) => true,
        (Column::At(ours), Some(RegisterRule::Offset(theirs)))
        | (Column::Is(ours), Some(RegisterRule::ValOffset(theirs))) => i64::from(ours) == theirs,
        (Column::InRegister(ours), Some(RegisterRule::Register(theirs))) => {
            ours == i32::from(theirs.0)
        }
        (Column::AtExpression(ours), Some(RegisterRule::Expression(theirs)))
        | (Column::IsExpression(ours), Some(RegisterRule::ValExpression(theirs))) => {
            is_same_expression(section, ours as usize, theirs)
        }
        _ => false,
    }
}

fn is_same_row(section: &Section<'_>, ours: &Row, theirs: &UnwindTableRow<usize>) -> bool {
    let cfa = ours.cfa;
    let is_same_cfa = match *theirs.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            (cfa.expression, cfa.register, cfa.offset) == (0, register.0, offset)
        }
        CfaRule::Expression(theirs) => is_same_expression(section, cfa.expression as usize, theirs),
    };
    let is_same = |n| is_same_column(section, ours.get(n), theirs.register(gimli::Register(n)));
    is_same_cfa && (0..COLUMNS as u16).all(is_same)
}

/// Panics at the first difference. Gives the number of rows that were compared.
fn compare(path: &str, vendor: Vendor) -> usize {
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let file = object::File::parse(&*bytes).unwrap();
    let [(frames, address), (header, header_address)] =
        [".eh_frame", ".eh_frame_hdr"].map(|name| {
            let section = file.section_by_name(name).unwrap();
            (section.data().unwrap(), FileAddress::new(section.address()))
        });
    let info = CallFrameInfo::eh_frame(frames, address, AddressSize::Bits64)
        .with_header(header, header_address);
    let (section, index) = (info.section(), info.index().unwrap());
    let (mut interpreter, mut cies, mut hints) =
        (Interpreter::default(), CieCache::default(), Hints::default());
    let mut our_fdes = section.fdes();

    let mut eh_frame = EhFrame::new(frames, LittleEndian);
    eh_frame.set_address_size(8);
    eh_frame.set_vendor(vendor);
    let bases = BaseAddresses::default().set_eh_frame(address.get());
    let (mut entries, mut context, mut compared) =
        (eh_frame.entries(&bases), UnwindContext::new(), 0);
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let theirs = partial.parse(EhFrame::cie_from_offset).unwrap();
        if theirs.len() == 0 {
            continue;
        }
        let place = format!("{path}, the FDE at {:#x}", theirs.offset());
        let (offset, fde) = our_fdes.next().expect(&place);
        let code = theirs.initial_address()..theirs.end_address();
        assert_eq!((offset, &fde.code), (theirs.offset(), &code), "{place}");

        let cie_offset = section.entry(offset).unwrap().cie.unwrap();
        let slot = cies.get(&section, cie_offset, &mut interpreter).expect(&place);
        let (cie, initial) = (&slot.cie, &slot.initial);
        assert_eq!(
            u16::from(cie.return_column),
            theirs.cie().return_address_register().0,
            "{place}"
        );
        assert_eq!(cie.is_signal_frame, theirs.is_signal_trampoline(), "{place}");

        let program = Program {
            section: &section,
            cie,
            initial,
            instructions: fde.instructions,
            start: code.start,
        };
        let mut rows = theirs.rows(&eh_frame, &bases, &mut context).unwrap();
        while let Some(row) = rows.next_row().expect(&place) {
            let (start, end) = (row.start_address(), row.end_address().min(code.end));
            if start >= end {
                continue;
            }
            for address in [start, end - 1] {
                let position = index.search(address, &mut hints).expect(&place);
                let mut found =
                    [Some(position), index.duplicate_before(position)].into_iter().flatten();
                assert!(found.any(|at| index.fde_offset(at) == Some(offset)), "{place}");
                interpreter.run(&program, address).expect(&place);
                let ours = &interpreter.row;
                assert!(
                    is_same_row(&section, ours, row),
                    "{place}, {address:#x}: {ours:?} {row:?}"
                );
            }
            compared += 1;
        }
    }
    assert!(our_fdes.next().is_none(), "{path}: gimli has fewer FDEs");
    std::println!("{path}: {compared} rows");
    compared
}

#[test]
#[ignore = "needs Debian's libc6 for x86-64"]
fn every_row_of_x86_64_glibc_is_as_gimli_reads_it() {
    let rows = |name| compare(&format!("/lib/x86_64-linux-gnu/{name}"), Vendor::Default);
    assert!(rows("libc.so.6") > 15_000);
    assert!(rows("libm.so.6") > 1000 && rows("ld-linux-x86-64.so.2") > 1000);
}

#[test]
#[ignore = "needs Debian's libc6-arm64-cross"]
fn every_row_of_aarch64_glibc_is_as_gimli_reads_it() {
    let rows = |name| compare(&format!("/usr/aarch64-linux-gnu/lib/{name}"), Vendor::AArch64);
    assert!(rows("libc.so.6") > 15_000);
    assert!(rows("libm.so.6") > 1000 && rows("ld-linux-aarch64.so.1") > 1000);
}
