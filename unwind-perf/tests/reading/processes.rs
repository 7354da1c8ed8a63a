use unwind_perf::Recording;

use crate::builder::{Builder, USER, pair, words};
use crate::{assert_one_warning, replay, times};

/// Each sample as `thread name:file of its leaf`.
fn leaves(builder: &Builder) -> (Vec<String>, Vec<String>) {
    replay(Recording::from_bytes(builder.file()).unwrap(), |sample, frames| {
        let mapping = sample.address_space().mapping_at(frames[0].address());
        let file =
            mapping.map_or("none".into(), |mapping| mapping.module().path().display().to_string());
        format!("{}:{file}", sample.thread_name())
    })
}

#[test]
fn a_record_may_be_older_than_the_round_before_its_own() {
    let mut builder = Builder::new();
    for round in [[30, 10], [20, 50], [40, 60]] {
        builder.sample(round[0], 1, 1, &[1]).sample(round[1], 1, 1, &[1]).round();
    }
    assert_eq!(times(builder.file()), (vec![10, 20, 30, 40, 50, 60], vec![]));
}

#[test]
fn a_mapping_that_is_written_late_still_applies() {
    let mut builder = Builder::new();
    builder
        .sample(3, 7, 7, &[0x1010])
        .exit(4, 7, 7)
        .round()
        .exec(1, 7, b"a")
        .map(2, 7, 0x1000, "/no/a");
    assert_eq!(leaves(&builder).0, ["a:/no/a"]);
}

#[test]
fn fork_copies_mappings_a_thread_shares_them_and_exec_drops_them() {
    let mut builder = Builder::new();
    builder.exec(1, 7, b"parent").map(2, 7, 0x1000, "/no/old").fork(3, 7, 8, 8).fork(3, 7, 7, 9);
    builder.map(4, 7, 0x1000, "/no/new").sample(5, 8, 8, &[0x1010]).sample(6, 7, 9, &[0x1010]);
    builder.exec(7, 8, b"child").sample(8, 8, 8, &[0x1010]).sample(9, 7, 7, &[0x1010]);
    assert_eq!(
        leaves(&builder).0,
        ["parent:/no/old", "parent:/no/new", "child:none", "parent:/no/new"]
    );
}

#[test]
fn a_process_outlives_its_main_thread() {
    let mut builder = Builder::new();
    builder.exec(1, 7, b"a").map(2, 7, 0x1000, "/no/a").fork(3, 7, 7, 8).exit(4, 7, 7);
    for pid in 100..1000 {
        builder.exec(5, pid, b"brief").exit(5, pid, pid);
    }
    assert_eq!(leaves(builder.sample(6, 7, 8, &[0x1010])).0, ["a:/no/a"]);
}

#[test]
fn data_replaces_code_but_moved_text_does_not() {
    let mut builder = Builder::new();
    builder.exec(1, 7, b"a").map_range(2, 7, 0x1f_f000..0x40_1000, "/no/program", 5);
    builder.map(2, 7, 0x2000, "/no/library").map_as(4, 7, 0x2000, "//anon", 3);
    // The huge page is writable while the code is copied into it.
    builder.map_range(3, 7, 0x20_0000..0x40_0000, "//anon", 3);
    builder.map_range(4, 7, 0x20_0000..0x40_0000, "//anon", 5);
    builder.sample(5, 7, 7, &[0x20_0010]).sample(6, 7, 7, &[0x2010]);
    assert_eq!(leaves(&builder).0, ["a:/no/program", "a:none"]);
}

#[test]
fn a_missing_binary_is_named_once_and_only_if_it_matters() {
    let mut builder = Builder::new();
    for pid in [7, 8] {
        builder.map(1, pid, 0x1000, "/no/used").map(1, pid, 0x2000, "/no/idle").sample(
            2,
            pid,
            pid,
            &[0x1010],
        );
    }
    assert_one_warning(&leaves(&builder).1, "/no/used");
}

#[test]
fn losses_that_perf_reports_twice_count_once() {
    let mut builder = Builder::new();
    builder.timed(1, 2, 0, &words(&[0, 30])).timed(2, 2, 0, &words(&[0, 12])).timed(
        3,
        13,
        0,
        &words(&[42]),
    );
    assert_one_warning(&times(builder.file()).1, "42 samples were lost");
}

#[test]
fn two_missing_builds_at_one_path_keep_their_own_ids() {
    const HAS_BUILD_ID: u16 = 1 << 14;
    let mut builder = Builder::new();
    for (pid, id) in [(7, 0xaa), (8, 0xbb)] {
        let fields = words(&[pair(pid, pid), 0x1000, 0x1000, 0, pair(1, id), 0, 0, pair(5, 2)]);
        builder.timed(1, 10, USER | HAS_BUILD_ID, &[&fields[..], b"/no/a\0\0\0"].concat());
        builder.sample(2, pid, pid, &[0x1010]);
    }
    let (ids, _) = replay(Recording::from_bytes(builder.file()).unwrap(), |sample, _| {
        sample.address_space().mapping_at(0x1010).unwrap().module().build_id().unwrap().to_vec()
    });
    assert_eq!(ids, [[0xaa], [0xbb]]);
}
