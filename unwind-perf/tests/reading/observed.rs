//! Unwinding a sample with an observer.

use std::cell::RefCell;

use unwind_core::{Frame, Note, X86_64};
use unwind_perf::{Options, Recording};
use unwind_process::Workspace;

use crate::assert_one_warning;
use crate::builder::{Builder, USER, pair, words};

/// One sample with a copy of its stack, where two frame records lead from 0x1010 to its callers.
fn with_stack_copy() -> Builder {
    const REGISTERS_AND_STACK: u64 = 3 << 12;
    const BP_SP_AND_IP: u64 = 0b111 << 6;
    let mut builder = Builder { register_mask: BP_SP_AND_IP, ..Builder::new() };
    builder.fields |= REGISTERS_AND_STACK;
    let (front, registers) = ([0x1010, pair(7, 7), 2, 10, 0], [2, 0x8000, 0x8000, 0x1010]);
    let stack = [32, 0x8010, 0x1020, 0x8020, 0x1030, 32];
    builder.map(1, 7, 0x1000, "/no/a");
    builder.raw(9, USER, &words(&[&front[..], &registers, &stack].concat()));
    builder
}

fn with_callchain() -> Builder {
    let mut builder = Builder::new();
    builder.map(1, 7, 0x1000, "/no/a").sample(2, 7, 7, &[0x1010, 0x1020, 0x1030]);
    builder
}

/// Checks that the result is that of `unwind`. Returns what the observer heard, with `F` for a frame
/// and `n` for the notes between two, and the warnings that the observed walk alone brought out.
fn observe(builder: &Builder, room: usize) -> (String, Vec<String>) {
    let open = || Recording::from_bytes(builder.file()).unwrap().samples::<X86_64>(&Options::new());
    let (mut plain, mut observed) = (open().unwrap(), open().unwrap());
    let (mut workspace, mut buffer) = (Workspace::inline(), vec![Frame::default(); room]);
    let (frames, stop) = plain.next_sample().unwrap().unwrap().unwind(&mut workspace, &mut buffer);
    let expected = frames.to_vec();

    let (heard, reported) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let observer = |note: Note<'_>| match note {
        Note::Frame(frame) => {
            heard.borrow_mut().push('F');
            reported.borrow_mut().push(frame);
        }
        _ => heard.borrow_mut().push('n'),
    };
    let sample = observed.next_sample().unwrap().unwrap();
    let result = sample.unwind_observed(&mut workspace, &mut buffer, observer);
    // A walk also comes to the frame that it has no room for.
    let reported: Vec<_> = reported.into_inner().into_iter().take(room).collect();
    assert_eq!((&*result.0, result.1, &reported), (&expected[..], stop, &expected));
    let mut heard = heard.into_inner();
    heard.dedup_by(|a, b| (*a, *b) == ('n', 'n'));
    let warnings = std::iter::from_fn(|| Some(observed.next_warning()?.to_string()));
    (heard.into_iter().collect(), warnings.collect())
}

#[test]
fn each_frame_is_followed_by_the_notes_on_its_step() {
    let (heard, warnings) = observe(&with_stack_copy(), 16);
    assert_eq!(heard, "FnFnFn");
    assert_one_warning(&warnings, "/no/a");
}

#[test]
fn a_callchain_has_notes_only_on_its_end() {
    let (heard, warnings) = observe(&with_callchain(), 16);
    assert_eq!(heard, "FFFn");
    assert_one_warning(&warnings, "/no/a");
}

#[test]
fn a_small_buffer_ends_both_kinds_of_walk_alike() {
    for (builder, room) in (0..=3).flat_map(|n| [(with_stack_copy(), n), (with_callchain(), n)]) {
        let reached = observe(&builder, room).0.matches('F').count();
        assert!((room..=room + 1).contains(&reached), "{reached} frames with room for {room}");
    }
}
