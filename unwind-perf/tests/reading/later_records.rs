//! Samples whose stack or weight depends on other records.

use unwind_core::{Architecture, X86_64};
use unwind_perf::{LiveSamples, Options, Recording};

use crate::builder::{CONTEXT_USER, pair, words};
use crate::events_builder::{EventsBuilder, SWITCH_RECORDS};
use crate::replay;

const CONTEXT_KERNEL: u64 = -128_i64 as u64;
const CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
const IN_USER_CODE: [u64; 3] = [2, CONTEXT_USER, 0x1000];

/// Each sample's event, time and period.
fn periods(builder: &EventsBuilder) -> Vec<(usize, u64, u64)> {
    let recording = Recording::from_bytes(builder.pipe()).unwrap();
    replay(recording, |sample, _| (sample.event_index(), sample.time(), sample.period())).0
}

fn deferring(builder: &mut EventsBuilder, time: u64, tid: u32, cookie: u64) {
    builder.sample(1, time, tid, 1, &[4, CONTEXT_KERNEL, 0xf000, CONTEXT_USER_DEFERRED, cookie]);
}

fn user_frames(builder: &mut EventsBuilder, time: u64, tid: u32, cookie: u64, frames: &[u64]) {
    builder.other(22, 2, time, tid, &words(&[&[cookie, frames.len() as u64], frames].concat()));
}

fn switch_in(builder: &mut EventsBuilder, time: u64, tid: u32) {
    builder.other(14, 0, time, tid, &[]);
}

fn switch_out(builder: &mut EventsBuilder, time: u64, tid: u32) {
    builder.sample(1, time, tid, 1, &IN_USER_CODE).other(14, 1 << 13, time + 1, tid, &[]);
}

#[test]
fn deferred_user_frames_join_the_samples_of_their_thread_and_cookie() {
    let mut builder = EventsBuilder::new(&["cycles"], 0, 0);
    builder.map_code();
    for (time, tid, cookie) in [(1, 7, 4), (2, 7, 5), (3, 8, 5), (4, 7, 5), (5, 9, 6)] {
        deferring(&mut builder, time, tid, cookie);
    }
    user_frames(&mut builder, 6, 8, 5, &[0x1080]);
    user_frames(&mut builder, 7, 7, 5, &[0x1070, 0x1071]);
    deferring(&mut builder, 8, 7, 5);
    let (stacks, warnings) =
        replay(Recording::from_bytes(builder.pipe()).unwrap(), |sample, frames| {
            let kernel = sample.kernel_frames().map(|frame| frame.address());
            let addresses: Vec<_> =
                kernel.chain(frames.iter().map(|frame| frame.address())).collect();
            format!("{} {addresses:x?}", sample.time())
        });
    // Those whose frames never came keep the sampled instruction.
    let expected = [
        "1 [f000, 1000]",
        "2 [f000, 1070, 1071]",
        "3 [f000, 1080]",
        "4 [f000, 1070, 1071]",
        "5 [f000, 1000]",
        "8 [f000, 1070, 1071]",
    ];
    assert_eq!((stacks, warnings), (expected.map(String::from).into(), vec![]));
}

#[test]
fn a_switch_weighs_the_time_until_its_thread_is_back() {
    let mut builder = EventsBuilder::new(&["sched:sched_switch"], SWITCH_RECORDS, 0);
    for (time, tid) in [(10, 7), (20, 8), (30, 9), (40, 0)] {
        switch_out(&mut builder, time, tid);
    }
    switch_in(&mut builder, 50, 8);
    builder.other(4, 0, 60, 8, &words(&[pair(7, 1), pair(8, 1), 60]));
    switch_out(&mut builder, 70, 8);
    switch_in(&mut builder, 1000, 7);
    // Thread 9 is still away at the end. The idle task and a thread that has exited do not wait.
    assert_eq!(
        periods(&builder),
        [(0, 10, 990), (0, 20, 30), (0, 30, 970), (0, 40, 0), (0, 70, 0)]
    );
}

#[test]
fn a_lost_return_counts_no_time_twice() {
    let mut builder = EventsBuilder::new(&["sched:sched_switch"], SWITCH_RECORDS, 0);
    switch_out(&mut builder, 10, 7);
    switch_out(&mut builder, 30, 7);
    switch_in(&mut builder, 100, 7);
    assert_eq!(periods(&builder), [(0, 10, 20), (0, 30, 70)]);
}

#[test]
fn without_switch_records_a_switch_counts_once() {
    let mut builder = EventsBuilder::new(&["sched:sched_switch"], 0, 0);
    builder.sample(1, 10, 7, 1, &IN_USER_CODE).sample(1, 30, 7, 1, &IN_USER_CODE);
    assert_eq!(periods(&builder), [(0, 10, 1), (0, 30, 1)]);
}

#[test]
fn switches_that_are_only_read_with_their_group_stay_a_count() {
    let mut builder = EventsBuilder::new(&["cycles", "sched:sched_switch"], SWITCH_RECORDS, 0b1100);
    builder.attrs[1][16] = 0;
    builder.sample(1, 10, 7, 1, &[&[2, 50, 1, 3, 2][..], &IN_USER_CODE].concat());
    assert_eq!(periods(&builder), [(0, 10, 50), (1, 10, 3)]);
}

#[test]
fn a_live_sample_that_waits_holds_up_no_other() {
    let mut builder = EventsBuilder::new(&["cycles"], 0, 0);
    let mut samples = LiveSamples::<X86_64>::new(Architecture::X86_64, &Options::new()).unwrap();
    samples.add_event(&builder.attrs[0], &[1]).unwrap();
    let mut times_due = |builder: &mut EventsBuilder| {
        samples.push(&std::mem::take(&mut builder.records), &[]).unwrap();
        samples.end_round();
        samples.end_round();
        std::iter::from_fn(|| Some(samples.next_sample()?.time())).collect::<Vec<_>>()
    };
    deferring(&mut builder, 1, 7, 5);
    assert_eq!(times_due(builder.sample(1, 2, 8, 1, &IN_USER_CODE)), [2]);
    user_frames(&mut builder, 3, 7, 5, &[0x1070]);
    assert_eq!(times_due(&mut builder), [1]);
}

#[test]
fn each_member_of_a_group_weighs_the_change_of_its_counter() {
    let (time_enabled, id, group, lost, inherit) = (1, 1 << 2, 1 << 3, 1 << 4, 1 << 1);
    let of_two_threads = |flags| {
        let mut builder = EventsBuilder::new(&["a", "b"], flags, time_enabled | id | group | lost);
        for (time, tid, a, b) in [(1, 7, 10, 3), (2, 7, 25, 3), (3, 8, 40, 9)] {
            let counters = [2, 99, a, 1, 0, b, 2, 0];
            builder.sample(1, time, tid, 1, &[&counters[..], &IN_USER_CODE].concat());
        }
        periods(&builder)
    };
    assert_eq!(of_two_threads(0), [(0, 1, 10), (1, 1, 3), (0, 2, 15), (0, 3, 15), (1, 3, 6)]);
    assert_eq!(of_two_threads(inherit)[3..], [(0, 3, 40), (1, 3, 9)]);
}
