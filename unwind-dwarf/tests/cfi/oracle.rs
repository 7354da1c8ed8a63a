//! Random programs give the same registers as gimli's rows do.

use gimli::{BaseAddresses, CfaRule, LittleEndian, RegisterRule, UnwindContext, UnwindSection};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use unwind_core::{Arch, Register, X86_64};

use crate::build::op::*;
use crate::build::{Cie, EH_FRAME, EhFrame, FUNCTION};
use crate::sample::{SP, Sample};

/// Instructions that keep the CFA, and every slot, within 64 words above SP.
fn instruction() -> impl Strategy<Value = Vec<u8>> {
    let saved_register = || prop::sample::select(vec![3u8, 6, 12, 15, 17, 40]);
    let base = || prop::sample::select(vec![3u8, 6, 7]);
    let words = || 8..32u8;
    prop_oneof![
        (0..70u8).prop_map(advance),
        (0..9u8).prop_map(|delta| vec![0x03, delta, 0]),
        (0..9u8).prop_map(|delta| vec![0x04, delta, 0, 0, 0]),
        words().prop_map(|words| cfa_offset(8 * u64::from(words))),
        words().prop_map(|words| vec![0x13, 0x80 - words]),
        (base(), words()).prop_map(|(base, words)| def_cfa(base, 8 * u64::from(words))),
        (base(), words()).prop_map(|(base, words)| vec![0x12, base, 0x80 - words]),
        base().prop_map(cfa_register),
        (saved_register(), 1..8u8).prop_map(|(register, slot)| saved(register, slot)),
        // offset_extended, offset_extended_sf, val_offset, val_offset_sf
        (prop::sample::select(vec![0x05, 0x11, 0x14, 0x15]), saved_register(), 1..8u8)
            .prop_map(|(a, b, c)| vec![a, b, c]),
        // restore_extended, undefined, same_value
        (6..9u8, saved_register()).prop_map(|(opcode, register)| vec![opcode, register]),
        (saved_register(), 0..16u8).prop_map(|(register, holder)| held_in(register, holder)),
        saved_register().prop_map(restore),
        Just(vec![0]),
    ]
}

fn program() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let run = || prop::collection::vec(instruction(), 0..6).prop_map(|run| run.concat());
    let nested = (run(), run())
        .prop_map(|(a, b)| [remember(), a, remember(), b, recall(), advance(2), recall()].concat());
    prop::collection::vec(prop_oneof![run(), nested], 0..8)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(500) })]

    #[test]
    fn same_registers_as_gimli(program in program(), offset in 0..200u64) {
        let tables = EhFrame::default().cie(&Cie::of::<X86_64>()).fde(FUNCTION, 0x1000, &[cfa_offset(64), program.concat()]);
        let before = |register: u16| if register == 7 { SP } else { SP + 8 * u64::from(register) };
        let word_at = |address: u64| 0x5000 + (address - SP);
        let words: Vec<_> = (0..64).map(|index| word_at(SP + 8 * index)).collect();
        let sample = (0..16).fold(Sample::<X86_64>::new(FUNCTION + offset, &words), |s, n| s.with(n, before(n)));
        let caller = sample.caller(&tables.with_header::<X86_64>()).unwrap();

        let mut section = gimli::EhFrame::new(&tables.bytes, LittleEndian);
        section.set_address_size(8);
        let (bases, mut context) = (BaseAddresses::default().set_eh_frame(EH_FRAME), UnwindContext::new());
        let row = section.unwind_info_for_address(&bases, &mut context, FUNCTION + offset, gimli::EhFrame::cie_from_offset).unwrap();
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { unreachable!() };
        let cfa = before(register.0).wrapping_add_signed(offset);
        prop_assert_eq!((caller.sp(), caller.pc()), (cfa, word_at(cfa - 8)));
        for number in X86_64::CALLEE_SAVED.iter().map(|register| register.number()) {
            let expected = match row.register(gimli::Register(number)) {
                None | Some(RegisterRule::SameValue) => Some(before(number)),
                Some(RegisterRule::Offset(offset)) => Some(word_at(cfa.wrapping_add_signed(offset))),
                Some(RegisterRule::ValOffset(offset)) => Some(cfa.wrapping_add_signed(offset)),
                Some(RegisterRule::Register(holder)) => Some(before(holder.0)),
                Some(_) => None,
            };
            prop_assert_eq!(caller.get(Register::new(number)), expected, "register {}", number);
        }
    }
}
