use unwind_core::{Cause, Frame, Stop, X86_64};
use unwind_perf::{Error, Options, Recording};
use unwind_process::Workspace;

use crate::builder::{Builder, words};

#[track_caller]
fn assert_refused(bytes: Vec<u8>, text: &str) {
    let error = Recording::from_bytes(bytes).unwrap_err();
    assert!(matches!(error, Error::Header { .. }) && error.to_string().contains(text), "{error}");
}

#[test]
fn events_are_limited() {
    let one = Builder::new().pipe();
    let event_len = usize::from(u16::from_le_bytes([one[22], one[23]]));
    let with = |events: usize| [&one[..], &one[16..16 + event_len].repeat(events - 1)].concat();
    assert_eq!(Recording::from_bytes(with(65_536)).unwrap().events().len(), 65_536);
    assert_refused(with(65_537), "65,536 events");
}

#[test]
fn event_ids_are_limited() {
    let mut bytes = Builder::new().round().file();
    let (start, len) = (bytes.len(), 8 * 4_194_305);
    bytes[Builder::DATA_START - 16..Builder::DATA_START]
        .copy_from_slice(&words(&[start as u64, len as u64]));
    bytes.extend(vec![0; len]);
    assert_refused(bytes, "4,194,304 ids");
}

#[test]
fn a_callchain_stops_at_the_end_of_the_buffer() {
    let bytes = Builder::new().map(1, 7, 0x1000, "/no/a").sample(2, 7, 7, &[0x1010; 5]).file();
    let recording = Recording::from_bytes(bytes).unwrap();
    let mut samples = recording.samples::<X86_64>(&Options::new()).unwrap();
    let sample = samples.next_sample().unwrap().unwrap();
    let unwind = |room| {
        let mut buffer = vec![Frame::default(); room];
        let (frames, stop) = sample.unwind(&mut Workspace::inline(), &mut buffer);
        (frames.len(), stop)
    };
    assert_eq!(unwind(5), (5, Stop::Short(Cause::NoUnwindInfo)));
    assert_eq!(unwind(4), (4, Stop::Short(Cause::BufferFull)));
}
