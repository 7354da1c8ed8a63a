//! Generated code, in both ways. Capital letters are return addresses into it.

use std::ops::Range;

use stack_merge::{JitCode, JitFrame, JitFunction, Label, Merge, Tier};
use unwind_core::{Cause, Frame, Stop};

use crate::{Table, call, show};

const CAPITALS: Range<u64> = 'A' as u64 - 1..'Z' as u64;

/// Names for `A` and `B`; `S` is a stub without one.
fn table() -> Table<'static> {
    let entry = |at, names: &[&'static str]| {
        (call(at, 0).lookup_address(), names.iter().map(|name| JitFunction::new(name)).collect())
    };
    Table(vec![entry('A', &["outer", "inlined"]), entry('B', &["other"]), entry('S', &[])])
}

/// Frames of 0x100 bytes from 0x2000 down, given root first.
fn stack(letters: &str) -> Vec<Frame> {
    let mut frames: Vec<_> =
        letters.chars().zip(0..).map(|(c, i)| call(c, 0x2000 - i * 0x100)).collect();
    frames.reverse();
    frames
}

fn reported(name: &str, address: u64) -> JitFrame<'_> {
    JitFrame::new(JitFunction::new(name), address)
}

fn translated(letters: &str) -> String {
    show(Merge::new(&stack(letters), Stop::Complete).jit_code(&table()))
}

#[test]
fn one_address_becomes_several_functions() {
    assert_eq!(translated("aAbB"), "a outer inlined b other");
}

#[test]
fn unnamed_code_folds_into_its_jit_caller_or_one_placeholder() {
    assert_eq!(translated("aBSSb"), "a other b");
    assert_eq!(translated("aSSbS"), "a [jit code] b [jit code]");
}

#[test]
fn unnamed_code_does_not_fold_across_a_gap() {
    let frames = [call('S', 0x100), call('B', 0x200).after_gap(Cause::NoUnwindInfo)];
    assert_eq!(
        show(Merge::new(&frames, Stop::RootAfterGap).jit_code(&table())),
        "other ? [jit code]"
    );
}

#[test]
fn an_engines_frames_replace_their_twins_and_the_stubs_around_them() {
    // An entry trampoline, a function, a stub that calls native code; then a leaf under wasm.
    let engine = [reported("wasm", 0x1b80), reported("script", 0x1e80)];
    let frames = stack("aSASbBS");
    assert_eq!(
        show(Merge::new(&frames, Stop::Complete).jit_frames(&engine, &CAPITALS)),
        "a script b wasm"
    );
}

#[test]
fn code_that_the_engine_missed_is_still_shown() {
    let (frames, engine) = (stack("aAbB"), [reported("script", 0x1f80)]);
    assert_eq!(
        show(Merge::new(&frames, Stop::Complete).jit_frames(&engine, &CAPITALS)),
        "a script b [jit code]"
    );
}

#[test]
fn an_engines_frames_fill_a_gap() {
    let frames =
        [call('b', 0x1000), call('B', 0x1100), call('a', 0x2000).after_gap(Cause::NoUnwindInfo)];
    let engine = [reported("g", 0x1180), reported("f", 0x1800)];
    assert_eq!(
        show(Merge::new(&frames, Stop::RootAfterGap).jit_frames(&engine, &CAPITALS)),
        "a ? f g b"
    );
}

#[test]
fn a_label_at_the_address_of_a_jit_frame_is_its_child() {
    let (frames, engine) = (stack("aAb"), [reported("f", 0x1f80)]);
    let merge = Merge::new(&frames, Stop::Complete).jit_frames(&engine, &CAPITALS);
    assert_eq!(show(merge.labels([Label::new("x").at(0x1f80)])), "a f x b");
}

#[test]
fn a_replaced_interpreter_frame_is_shown_once() {
    let labels = [Label::marker().at(0x2008), Label::interpreted("other", 3).with_replaced(true)];
    let (entered, about_to_enter) = (stack("aB"), stack("ab"));
    let (table, engine) = (table(), [reported("other", 0x1f80)]);
    let merge = |frames| Merge::new(frames, Stop::Complete).labels(labels);
    assert_eq!(show(merge(&entered).jit_code(&table)), "a other");
    assert_eq!(show(merge(&entered).jit_frames(&engine, &CAPITALS)), "a other");
    assert_eq!(show(merge(&about_to_enter).jit_code(&table)), "a other b");
}

#[test]
fn endless_inlining_ends() {
    struct Endless;
    impl JitCode for Endless {
        fn contains(&self, _: u64) -> bool {
            true
        }
        fn function(&self, _: u64, _: usize) -> Option<JitFunction<'_>> {
            Some(JitFunction::new("again"))
        }
    }
    assert_eq!(Merge::new(&stack("A"), Stop::Complete).jit_code(&Endless).count(), 1024);
}

#[test]
fn runtimes_names_lose_their_tier_and_source() {
    use Tier::*;
    for (text, name, tier, file, line) in [
        ("JS:~fib /a.js:3:13", "fib", Some(Interpreter), Some("/a.js"), Some(3)),
        ("JS:^fib /a.js:3:13", "fib", Some(Baseline), Some("/a.js"), Some(3)),
        ("JS:+'fib /a.js:3:13", "fib", Some(Intermediate), Some("/a.js"), Some(3)),
        ("LazyCompile:*fib /a.js:3", "fib", Some(Optimized), Some("/a.js"), Some(3)),
        (
            "JS:*get size /my app/a.js:9:1",
            "get size",
            Some(Optimized),
            Some("/my app/a.js"),
            Some(9),
        ),
        ("JS:~ node:path:1:1", "<anonymous>", Some(Interpreter), Some("node:path"), Some(1)),
        ("Eval:~ :1:1", "<script>", Some(Interpreter), Some(""), Some(1)),
        ("JS:add-7-liftoff", "add", Some(Baseline), None, None),
        ("py::Parser.feed:/p.py", "Parser.feed", Some(Interpreter), Some("/p.py"), None),
        ("Builtin:ArrayMap", "Builtin:ArrayMap", None, None, None),
        ("void Foo.bar(int)", "void Foo.bar(int)", None, None, None),
    ] {
        let function = JitFunction::from_perf_name(text);
        assert_eq!(
            (function.name(), function.tier(), function.file(), function.line()),
            (name, tier, file, line)
        );
    }
}
