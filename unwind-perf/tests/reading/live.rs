//! Records that come from ring buffers, and not from a perf.data.

use unwind_core::{Architecture, Arm, Frame, X86_64};
use unwind_perf::{Error, LiveSamples, Options, Recording, Sample};
use unwind_process::Workspace;

use crate::builder::{Builder, CONTEXT_USER, USER, pair, words};
use crate::replay;

fn live() -> LiveSamples<X86_64> {
    let mut samples = LiveSamples::new(Architecture::X86_64, &Options::new()).unwrap();
    assert_eq!(samples.add_event(&Builder::new().attr(), &[]).unwrap(), 0);
    samples
}

/// The bytes of a ring buffer that holds samples of these times.
fn ring(times: &[u64]) -> Vec<u8> {
    let mut builder = Builder::new();
    times.iter().for_each(|&time| _ = builder.sample(time, 7, 7, &[0x1010]));
    builder.records
}

fn times_due(samples: &mut LiveSamples<X86_64>) -> Vec<u64> {
    std::iter::from_fn(|| Some(samples.next_sample()?.time())).collect()
}

fn describe(sample: &Sample<'_, X86_64>, frames: &[Frame]) -> String {
    let mapping = sample.address_space().mapping_at(frames[0].address());
    format!("{sample:?} {} {:?} {frames:?}", sample.thread_name(), mapping.map(|m| m.module()))
}

#[test]
fn samples_and_warnings_are_those_of_a_file_wherever_the_ring_wraps() {
    let mut builder = Builder::new();
    builder.exec(1, 7, b"parent").map(2, 7, 0x1000, "/no/old").fork(3, 7, 8, 8);
    builder.sample(6, 7, 7, &[0x1010, 0x1020]).map(4, 7, 0x1000, "/no/new");
    builder.sample(5, 8, 8, &[0x1010]).timed(7, 2, 0, &words(&[0, 30])).raw(9, USER, &[0; 8]);
    let expected = replay(Recording::from_bytes(builder.file()).unwrap(), describe);
    assert_eq!((expected.0.len(), expected.1.len()), (2, 4));

    let (mut workspace, mut buffer) = (Workspace::inline(), [Frame::default(); 16]);
    for wrap in (0..=builder.records.len()).step_by(4) {
        let (mut samples, mut seen) = (live(), Vec::new());
        samples.push(&builder.records[..wrap], &builder.records[wrap..]).unwrap();
        samples.finish();
        while let Some(sample) = samples.next_sample() {
            seen.push(describe(&sample, sample.unwind(&mut workspace, &mut buffer).0));
        }
        let warnings = std::iter::from_fn(|| Some(samples.next_warning()?.to_string())).collect();
        assert_eq!((seen, warnings), expected);
        assert_eq!(samples.lost(), 30);
    }
}

#[test]
fn samples_wait_until_no_older_record_can_come() {
    let mut samples = live();
    let rounds: [([&[u64]; 2], &[u64]); 3] = [
        ([&[30], &[10]], &[]),
        ([&[50], &[20, 40]], &[10, 20, 30]),
        // A round without records still lets the earlier ones go.
        ([&[], &[]], &[40, 50]),
    ];
    for (rings, due) in rounds {
        rings.iter().for_each(|times| samples.push(&ring(times), &[]).unwrap());
        samples.end_round();
        assert_eq!(times_due(&mut samples), due);
    }
    samples.push(&ring(&[60]), &[]).unwrap();
    assert_eq!(times_due(&mut samples), []);
    samples.finish();
    assert_eq!(times_due(&mut samples), [60]);
}

#[test]
fn ids_tell_events_apart() {
    const IDENTIFIER: u64 = 1 << 16;
    let mut builder = Builder::new();
    builder.fields |= IDENTIFIER;
    let mut samples = LiveSamples::<X86_64>::new(Architecture::X86_64, &Options::new()).unwrap();
    let indices = [[11, 12], [21, 22]].map(|ids| samples.add_event(&builder.attr(), &ids).unwrap());
    for (time, id) in [(1, 22), (2, 11)] {
        builder.raw(9, USER, &words(&[id, 0x1010, pair(7, 7), time, 10, 2, CONTEXT_USER, 0x1010]));
    }
    samples.push(&builder.records, &[]).unwrap();
    samples.finish();
    let seen: Vec<_> = std::iter::from_fn(|| Some(samples.next_sample()?.event_index())).collect();
    assert_eq!((indices, seen), ([0, 1], vec![1, 0]));
}

#[test]
fn damage_costs_only_the_rest_of_its_own_push() {
    let mut samples = live();
    let (two, whole) = (ring(&[1, 2]), ring(&[3]));
    let torn = samples.push(&two[..two.len() - 1], &[]).unwrap_err();
    assert!(torn.to_string().contains("cut short"), "{torn}");
    let zeroes = samples.push(&[0; 8], &ring(&[9])).unwrap_err();
    assert!(zeroes.to_string().contains("shorter than its own header"), "{zeroes}");
    samples.push(&whole, &[]).unwrap();
    samples.finish();
    assert_eq!(times_due(&mut samples), [1, 3]);
}

#[test]
fn an_unusable_event_or_kernel_is_refused() {
    let cut_short = live().add_event(&Builder::new().attr()[..70], &[]);
    assert!(matches!(cut_short, Err(Error::LiveInput { .. })));
    let arm_under = |kernel| LiveSamples::<Arm>::new(kernel, &Options::new());
    assert!(matches!(arm_under(Architecture::X86_64), Err(Error::WrongArchitecture(_))));
    assert!(arm_under(Architecture::Aarch64).is_ok());
}
