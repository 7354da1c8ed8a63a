use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unwind_core::Architecture;
use unwind_perf::{Error, JitSymbols, Recording};

use crate::builder::{Builder, CALLCHAIN, JitDump, USER, pair, words};
use crate::{assert_one_warning, replay, times};

const SAMPLE_LEN: usize = 64;

fn three_samples() -> Builder {
    let mut builder = Builder::new();
    builder.sample(1, 7, 7, &[1]).sample(2, 7, 7, &[1]).sample(3, 7, 7, &[1]);
    builder
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let error = |bytes: &[u8]| Recording::from_bytes(bytes.to_vec()).unwrap_err();
    assert!(matches!(error(b""), Error::Empty));
    assert!(matches!(error(b"\x7fELF and so on, and so on"), Error::NotPerfData));
    assert!(matches!(error(b"2ELIFREP\0\0\0\0\0\0\0\x68"), Error::UnsupportedArchitecture(_)));
    let power = Builder { machine: "ppc64le", ..three_samples() };
    assert!(
        matches!(error(&power.file()), Error::UnsupportedArchitecture(name) if name == "ppc64le")
    );
    let flat = Builder { fields: Builder::new().fields & !CALLCHAIN, ..Builder::new() };
    assert!(matches!(error(&flat.pipe()), Error::NoCallGraphs));
}

#[test]
fn a_cut_at_any_byte_keeps_every_whole_sample() {
    let bytes = three_samples().file();
    for len in 0..bytes.len() {
        let Some(data_len) = len.checked_sub(Builder::DATA_START) else {
            assert!(Recording::from_bytes(bytes[..len].to_vec()).is_err(), "{len}");
            continue;
        };
        let recording = Recording::from_bytes(bytes[..len].to_vec()).unwrap();
        // Without its trailer, a recording of callchains is taken to be this machine's.
        if recording.architecture() == Architecture::X86_64 {
            let (seen, warnings) = replay(recording, |sample, _| sample.time());
            assert_eq!(seen, [1, 2, 3][..(data_len / SAMPLE_LEN).min(3)]);
            assert_one_warning(&warnings, "cut short");
        }
    }
}

#[test]
fn a_cut_pipe_keeps_every_whole_sample() {
    let bytes = three_samples().pipe();
    let (seen, warnings) = times(bytes[..bytes.len() - 1].to_vec());
    assert_eq!(seen, [1, 2]);
    assert_one_warning(&warnings, "cut short");
}

#[test]
fn an_unfinished_header_is_read_to_the_end_of_the_file() {
    let mut bytes = Builder { register_mask: 0xff_0fff, ..three_samples() }.file();
    bytes.truncate(Builder::DATA_START + 3 * SAMPLE_LEN - 5);
    bytes[48..56].fill(0);
    let (seen, warnings) = times(bytes);
    assert_eq!(seen, [1, 2]);
    assert_one_warning(&warnings, "did not finish");
}

#[test]
fn a_record_of_no_length_ends_the_samples() {
    let mut builder = three_samples();
    builder.records[SAMPLE_LEN..SAMPLE_LEN + 8].fill(0);
    let (seen, warnings) = times(builder.file());
    assert_eq!(seen, [1]);
    assert_one_warning(&warnings, &format!("corrupt at byte {}", Builder::DATA_START + SAMPLE_LEN));
}

#[test]
fn a_sample_with_an_impossible_count_is_skipped_alone() {
    let mut builder = three_samples();
    builder.raw(9, USER, &words(&[1, pair(7, 7), 4, 10, 1 << 61])).sample(5, 7, 7, &[1]);
    let (seen, warnings) = times(builder.file());
    assert_eq!(seen, [1, 2, 3, 5]);
    assert_one_warning(&warnings, "1 malformed");
}

fn overwritten(mut bytes: Vec<u8>, edits: &[(usize, u8, usize)]) -> Vec<u8> {
    for &(at, value, len) in edits {
        let at = at % bytes.len();
        bytes[at..].iter_mut().take(len).for_each(|byte| *byte = value);
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn overwritten_bytes_invent_no_samples(
        edits in prop::collection::vec((any::<usize>(), prop_oneof![Just(0), Just(255), any::<u8>()], 1..9_usize), 1..4),
    ) {
        let mut builder = three_samples();
        builder.exec(0, 7, b"a").map(0, 7, 0, "/no/a").map(0, 7, 0x1000, "//anon").fork(2, 7, 8, 8).exit(3, 8, 8);
        for bytes in [builder.file(), builder.pipe()] {
            if let Ok(recording) = Recording::from_bytes(overwritten(bytes, &edits))
                && recording.architecture() == Architecture::X86_64
            {
                prop_assert!(replay(recording, |_, _| ()).0.len() <= 4);
            }
        }
        let dump = JitDump::new().load(1, 0x1000, "f", &[0xc3; 8]).relocate(2, 0x1000, 0x2000);
        if let Ok(symbols) = JitSymbols::from_jitdump(&overwritten(dump.0, &edits), u64::MAX) {
            prop_assert!(symbols.find(0x2000).is_none_or(|symbol| symbol.range().contains(&0x2000)));
        }
    }
}
