//! Reads recordings that are built in place. Those made by perf itself are in unwind-cli's tests.

mod builder;
#[cfg(feature = "zstd")]
mod compressed;
mod damage;
mod events_builder;
mod jit;
mod jit_records;
mod later_records;
mod layouts;
mod limits;
mod live;
mod memory;
mod observed;
mod processes;

use unwind_core::{Frame, X86_64};
use unwind_perf::{Options, Recording, Sample};
use unwind_process::Workspace;

/// What `describe` makes of each sample and its frames, and the warnings.
fn replay<T>(
    recording: Recording,
    mut describe: impl FnMut(&Sample<'_, X86_64>, &[Frame]) -> T,
) -> (Vec<T>, Vec<String>) {
    let mut samples = recording.samples::<X86_64>(&Options::new()).unwrap();
    let (mut workspace, mut buffer) = (Workspace::inline(), [Frame::default(); 16]);
    let mut seen = Vec::new();
    while let Some(sample) = samples.next_sample().unwrap() {
        seen.push(describe(&sample, sample.unwind(&mut workspace, &mut buffer).0));
    }
    (
        seen,
        std::iter::from_fn(|| samples.next_warning()).map(|warning| warning.to_string()).collect(),
    )
}

fn times(bytes: Vec<u8>) -> (Vec<u64>, Vec<String>) {
    replay(Recording::from_bytes(bytes).unwrap(), |sample, _| sample.time())
}

#[track_caller]
fn assert_one_warning(warnings: &[String], text: &str) {
    assert!(matches!(warnings, [only] if only.contains(text)), "{warnings:?}");
}
