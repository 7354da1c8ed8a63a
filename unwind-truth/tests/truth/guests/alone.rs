//! The table crates by themselves, from the bytes of sections.

use object::{Object, ObjectSection};
use unwind_core::{Aarch64, FileAddress, Unwinder, X86_64};
use unwind_dwarf::{AddressSize, CallFrameInfo};
use unwind_macho::{CompactUnwind, Stubs};
use unwind_pe::Pe;
use unwind_truth::check_contract;

use super::*;

/// On x86-64, `threaded_code` leaves only by computed jumps, and a jump table hides its prologue.
const SHORT_WITHOUT_FUNCTION_STARTS: usize = 16;

impl Guest {
    fn section(&self, name: &str) -> (&[u8], FileAddress) {
        let file = self.parsed();
        let section = file.section_by_name(name).unwrap();
        (section.data().unwrap(), FileAddress::new(section.address()))
    }

    fn assert_exact_by<A: Arch>(&self, unwinder: impl Unwinder<A>) {
        let (host, with_functions) = (self.host_alone::<A>(), self.0.address_space::<A>().unwrap());
        let chain = unwinder.or(&host);
        let score = self.0.score(&chain, &with_functions).unwrap();
        assert!(
            score.samples() > 1000 && score.misses().is_empty(),
            "{:#x?}",
            score.misses().first()
        );

        // As a code map, the recording does not know where functions start.
        let score = self.0.score(&chain, &self.0).unwrap();
        assert_eq!([Verdict::Wrong, Verdict::WrongSp].map(|it| score.count(it)), [0, 0]);
        assert!(score.count(Verdict::Short) <= SHORT_WITHOUT_FUNCTION_STARTS);
        let samples: Vec<_> = self.0.samples().unwrap().step_by(7).map(|(it, _)| it).collect();
        assert_eq!(check_contract(&chain, &self.0, &samples), Ok(()));
    }
}

#[test]
fn pe() {
    fn check<A: Arch>(guest: &Guest) {
        let (base, (rdata, address)) =
            (guest.parsed().relative_address_base(), guest.section(".rdata"));
        let sections = [((address.get() - base) as u32, rdata)];
        guest.assert_exact_by::<A>(Pe::new(
            base..base + 0x10_0000,
            guest.section(".pdata").0,
            &sections,
        ));
    }
    check::<X86_64>(&Guest::new(PE_X86_64));
    check::<Aarch64>(&Guest::new(PE_AARCH64));
}

#[test]
fn compact_unwind() {
    fn check<A: Arch>(guest: &Guest) {
        let [(eh_frame, eh_frame_at), (jumps, jumps_at), (helpers, helpers_at), (table, _)] =
            ["__eh_frame", "__stubs", "__stub_helper", "__unwind_info"].map(|it| guest.section(it));
        let dwarf = CallFrameInfo::eh_frame(eh_frame, eh_frame_at, AddressSize::Bits64);
        let jumps = jumps_at..FileAddress::new(jumps_at.get() + jumps.len() as u64);
        guest.assert_exact_by::<A>(
            CompactUnwind::new(table, guest.module().base_address())
                .with_stubs(Stubs::new().with_jumps(jumps).with_helpers(helpers, helpers_at))
                .with_eh_frame(dwarf.loaded_at(LoadBias::new(0))),
        );
    }
    check::<X86_64>(&Guest::new(MACHO_X86_64));
    check::<Aarch64>(&Guest::new("llvm22-macho-aarch64-pac"));
}
