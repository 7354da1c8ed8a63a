use unwind_core::{Architecture, Arm, X86_64};
use unwind_truth::{Error, Recording};

use crate::{committed, committed_bytes};

const HEADER: &[u8] = b"unwind-truth\n\x01";

#[test]
fn a_recording_survives_being_written_and_read() {
    let first = committed("arm-bare-gcc-thumb");
    let second = Recording::from_bytes(&first.to_bytes()).unwrap();
    let all = |recording: &Recording| {
        format!("{:?}", recording.samples::<Arm>().unwrap().step_by(40).collect::<Vec<_>>())
    };
    assert_eq!(all(&first), all(&second));
    assert_eq!(first.images()[0].bytes(), second.images()[0].bytes());
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let mut bytes = committed_bytes("x86_64-bare-gcc");
    assert!(matches!(Recording::from_bytes(b"PERFILE2"), Err(Error::NotARecording)));
    assert!(matches!(Recording::from_bytes(&bytes[..bytes.len() - 1]), Err(Error::Damaged)));
    bytes[HEADER.len() - 1] = 9;
    assert!(matches!(Recording::from_bytes(&bytes), Err(Error::Version(9))));
}

#[test]
fn another_architecture_is_refused() {
    let recording = committed("arm-bare-gcc-thumb");
    let error = recording.samples::<X86_64>().err();
    assert!(matches!(error, Some(Error::Architecture(Architecture::Arm))));
}

#[test]
fn callers_that_form_a_loop_are_refused() {
    let with_parent = |parent: &[u8]| {
        // x86-64, no images, one caller at 5 with no SP, then no blocks and no samples.
        let contents = [&[0, 0, 1, 5, 0, 0], parent, &[0, 0]].concat();
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(&contents, 1);
        Recording::from_bytes(&[HEADER, &packed].concat())
    };
    assert!(with_parent(&[0]).is_ok());
    assert!(matches!(with_parent(&[1, 0]), Err(Error::Damaged)));
}
