//! The profiles that every format is tried on.

use std::time::Duration;

use stack_merge::{JitFunction, Label, MergedFrame, Tier};
use unwind_core::{Cause, FileAddress};
use unwind_process::Module;
use unwind_profile::{Format, Profile, Sample, StackFrame, Unit};

pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const INCOMPLETE: &str = "[incomplete: no unwind information]";

pub(crate) fn merged(frame: MergedFrame<'_>) -> StackFrame<'_> {
    StackFrame::merged(frame, |_| None)
}

pub(crate) fn label(name: &str) -> StackFrame<'_> {
    StackFrame::label(Label::new(name))
}

pub(crate) fn written(profile: &Profile, format: Format) -> String {
    let mut bytes = Vec::new();
    profile.write(format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Every kind of frame, in 100 ms on two threads.
pub(crate) fn everything(profile: Profile) -> Profile {
    let build_id: Vec<u8> = (1..=20).collect();
    let library = Module::missing("/opt/libvm.so", Some(&build_id));
    let native = StackFrame::native(&library, FileAddress::new(0x1234));
    let request =
        merged(MergedFrame::Label(Label::new("GET").with_text("/a").with_category("Network")));
    let jit = |tier| {
        merged(MergedFrame::Jit(JitFunction::new("sort").with_tier(tier).with_source("a.js", 3)))
    };
    let interpreted = merged(MergedFrame::Interpreted(Label::interpreted("sort", 4)));
    let incomplete = merged(MergedFrame::Incomplete(Cause::NoUnwindInfo));

    let mut profile =
        profile.with_unit(Unit::CpuNanoseconds).with_interval(Duration::from_millis(1));
    let (main, worker) = (Sample::new(7, 7, "server"), Sample::new(7, 8, "worker"));
    let stacks = [
        (main, 10, vec![native, request, interpreted]),
        (main, 20, vec![native, request, jit(Tier::Baseline)]),
        (main, 30, vec![native, request, jit(Tier::Optimized)]),
        (worker, 15, vec![incomplete, StackFrame::kernel("schedule")]),
        (worker, 25, vec![incomplete, StackFrame::kernel("schedule")]),
    ];
    let mut time = 5_000 * MILLISECOND;
    for (sample, weight, frames) in stacks {
        profile.add_sample(sample.at(time).with_weight(weight * MILLISECOND), frames);
        time += weight * MILLISECOND;
    }
    profile
}

pub(crate) const HOSTILE: [&str; 9] = [
    "a;b",
    "two\r\nlines\u{2028}",
    "\"quoted\" 'too' \\",
    "]]></text></title><script>document.documentElement.remove()</script>&amp;",
    "nul\0\u{1b}\u{ffff}",
    "request 12",
    "# comment",
    "ends_[k]",
    " ",
];

/// Each hostile name as the title, a thread, a caller and a leaf, in a sample of weight 10.
pub(crate) fn hostile() -> Profile {
    let mut profile = Profile::new(HOSTILE.concat());
    for (name, tid) in HOSTILE.into_iter().zip(1..) {
        profile.add_sample(Sample::new(1, tid, name).with_weight(10), [label(name), label(name)]);
    }
    profile
}
