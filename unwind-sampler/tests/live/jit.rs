//! Labels, an interpreter and generated code in live stacks.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{ptr, slice, thread};

use stack_merge::{JitFunction, Label, MergedFrame, Tier, stack_marker};
use unwind_core::Arch;
use unwind_sampler::*;

use crate::codegen::{Function, Style};
use crate::frame_sizes::FrameSizes;
use crate::support::*;

crate::cases![
    order_holds_by_the_bytes,
    order_holds_by_an_unwinder,
    order_holds_by_frame_pointers,
    order_holds_by_a_resume_point_alone,
    the_first_instruction_is_below_the_resume_point,
    a_reused_address_has_the_name_of_its_time,
    unregistered_code_is_never_a_bare_address,
    #[cfg(target_arch = "x86_64")]
    a_rule_does_not_outlive_unregistered_code,
    code_in_a_mapped_file_is_never_skipped,
    many_ranges_come_and_go_while_sampling,
];

#[inline(never)]
extern "C" fn native_builtin(count: usize) -> usize {
    let mut left = count / if cfg!(debug_assertions) { 16 } else { 4 };
    while left > 0 {
        left = black_box(left - 1);
    }
    left
}

#[inline(never)]
fn native_host(enter: &dyn Fn() -> usize) {
    label!("the label");
    interpreter(enter);
}

#[inline(never)]
fn interpreter(enter: &dyn Fn() -> usize) {
    stack_marker!();
    let _frame = stack_merge::current().push(Label::interpreted("the script", 1));
    black_box(enter());
}

/// Checks every sample that is in the generated code or below it, and returns their stops.
fn sample_in_order(function: Function, caller: &str, enter: &dyn Fn() -> usize) -> Vec<Stop> {
    let order =
        ["4main", "native_host", "the label", "interpreter", "the script", caller, "the jit code"];
    let options = Options::new().with_clock(Clock::Wall).with_frequency(2000);
    let sampler = Sampler::start(options).unwrap();
    let (mut stops, mut in_code, mut in_builtin) = (Vec::new(), 0, 0);
    while in_code < 100 || in_builtin < 100 {
        (0..20).for_each(|_| native_host(enter));
        sampler.deselect(ThreadId::current());
        for stack in sampler.take().samples().iter().map(Sample::stack) {
            let names = names(stack);
            if has(&names, "native_builtin") {
                assert_order(&names, &[&order[..], &["native_builtin"]].concat());
                in_builtin += 1;
            } else if function.range().contains(&stack.frames()[0].address()) {
                assert_order(&names, &order);
                in_code += 1;
            } else {
                continue;
            }
            assert_eq!(has(&names, "[incomplete"), !stack.stop().is_complete());
            stops.push(stack.stop());
        }
        sampler.select(ThreadId::current()).unwrap();
    }
    stops
}

fn compile(style: Style, describe: impl Fn(JitRange, Function) -> JitRange) -> Function {
    let function = Function::compile(style);
    register_jit(describe(JitRange::new(function.range(), "the jit code"), function));
    function
}

fn order_holds_by_the_bytes() {
    let function = compile(Style::Bare, |range, function| range.with_bytes(function.code));
    // A tail call would leave the closure no frame.
    let enter = || black_box(function.call(200_000, native_builtin));
    let stops = sample_in_order(function, "by_the_bytes", &enter);
    assert!(stops.iter().all(|stop| stop.is_complete()));
}

fn order_holds_by_an_unwinder() {
    let function = compile(Style::Bare, with_frame_sizes);
    let enter = || function.enter(200_000, native_builtin);
    let stops = sample_in_order(function, "5enter", &enter);
    assert!(stops.iter().all(|stop| stop.is_complete()), "a resume point that is met is no gap");
}

fn order_holds_by_frame_pointers() {
    let function = compile(Style::FramePointer, |range, _| range);
    let enter = || function.enter(200_000, native_builtin);
    let stops = sample_in_order(function, "5enter", &enter);
    assert!(stops.iter().all(|stop| stop.cause().is_none()));
}

fn order_holds_by_a_resume_point_alone() {
    let function = compile(Style::Bare, |range, _| range);
    let enter = || function.enter(200_000, native_builtin);
    let stops = sample_in_order(function, "5enter", &enter);
    assert!(stops.iter().all(|&stop| stop == Stop::RootAfterGap), "{stops:?}");
}

/// Where a call pushes nothing, SP is still the caller's there. A fault puts a sample just on it.
fn the_first_instruction_is_below_the_resume_point() {
    fn protect(page: *mut c_void, access: c_int) {
        assert_eq!(unsafe { libc::mprotect(page, 1, access) }, 0);
    }
    extern "C" fn on_fault(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        raise(libc::SIGPROF);
        protect(unsafe { (*info).si_addr() }, libc::PROT_READ | libc::PROT_EXEC);
    }
    set_handler(libc::SIGSEGV, on_fault, 0);
    for style in [Style::Bare, Style::FramePointer] {
        let (function, sampler) = (compile(style, |range, _| range), external());
        protect(function.code.as_ptr().cast_mut().cast(), libc::PROT_NONE);
        native_host(&|| function.enter(1, native_builtin));
        let recording = sampler.stop();
        let [sample] = recording.samples() else { panic!("{recording:?}") };
        let order = ["4main", "the script", "5enter", "[incomplete", "the jit code", "on_fault"];
        assert_order(&names(sample.stack()), &order);
        assert_eq!(sample.stack().stop(), Stop::RootAfterGap);
    }
}

extern "C" fn take_a_sample(_: usize) -> usize {
    raise(libc::SIGPROF);
    black_box(0)
}

fn jit_functions(stack: &Stack) -> Vec<JitFunction<'_>> {
    let jit = |frame| if let MergedFrame::Jit(function) = frame { Some(function) } else { None };
    stack.merged().filter_map(jit).collect()
}

fn a_reused_address_has_the_name_of_its_time() {
    let sampler = external();
    let function = Function::compile(Style::Bare);
    let range = function.range();
    register_jit(with_frame_sizes(JitRange::new(range.clone(), "first"), function));
    function.call(1, take_a_sample);
    let second = JitRange::new(range.clone(), "second").with_tier(Tier::Baseline);
    register_jit(second.with_inlined(range.clone(), "inlined").with_source("a.toy", 3));
    function.enter(1, take_a_sample);
    unregister_jit(range.end - 1..u64::MAX);
    register_jit(JitRange::new(range.start..range.start + 1, "third"));

    let recording = sampler.stop();
    let [first, second] = recording.samples() else { panic!("{recording:?}") };
    assert_eq!(jit_functions(first.stack()), [JitFunction::new("first")]);
    assert_complete(first.stack());
    let expected =
        [JitFunction::new("second").with_source("a.toy", 3), JitFunction::new("inlined")];
    assert_eq!(jit_functions(second.stack()), expected.map(|f| f.with_tier(Tier::Baseline)));
    assert_eq!(second.stack().stop(), Stop::RootAfterGap, "the first's rule is forgotten");
}

fn unregistered_code_is_never_a_bare_address() {
    thread_local!(static TAKEN: RefCell<Option<Stack>> = const { RefCell::new(None) });
    extern "C" fn capture(_: usize) -> usize {
        TAKEN.set(Stack::capture().ok());
        black_box(0)
    }
    let function = Function::compile(Style::FramePointer);
    native_host(&|| function.enter(1, capture));
    let order = ["4main", "the label", "the script", JitFunction::UNNAMED.name(), "capture"];
    assert_order(&names(&TAKEN.take().unwrap()), &order);
}

#[cfg(target_arch = "x86_64")]
fn a_rule_does_not_outlive_unregistered_code() {
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    let page = unsafe { libc::mmap(ptr::null_mut(), 4096, access, kind, -1, 0) };
    let sampler = external();
    for size in [8, 72, 24] {
        // sub $size, %rsp; call *%rsi; add $size, %rsp; ret
        let code = [0x48, 0x83, 0xec, size, 0xff, 0xd6, 0x48, 0x83, 0xc4, size, 0xc3];
        unsafe { page.cast::<[u8; 11]>().write_volatile(code) };
        let function = Function { code: unsafe { slice::from_raw_parts(page.cast(), code.len()) } };
        let stack = settled_sample(&sampler, || _ = black_box(function.call(1, take_a_sample)));
        assert_complete(&stack);
        let at = stack.frames().iter().position(|it| it.address() == page as u64 + 6).unwrap();
        let [own, caller] = [at, at + 1].map(|index| stack.frames()[index]);
        assert_eq!(
            (caller.sp().exact().unwrap() - own.sp().exact().unwrap(), caller.is_guessed()),
            (u64::from(size) + 8, false)
        );
    }
}

fn code_in_a_mapped_file_is_never_skipped() {
    extern "C" fn check(_: usize) -> usize {
        // The mapping is newer than the last survey, and a handler cannot make another.
        let mut buffer = [Frame::default(); 64];
        let (frames, stop) = backtrace(&mut buffer).unwrap();
        assert!(!stop.is_complete(), "{:#?}", symbols(frames));
        let stack = Stack::capture().unwrap();
        assert_order(&names(&stack), &["never_skipped", JitFunction::UNNAMED.name(), "check"]);
        // On ARM a frame record does not give the caller's SP, which the next step needs.
        assert!(stack.stop().is_complete() || cfg!(target_arch = "arm"));
        black_box(0)
    }
    let code = Function::compile(Style::FramePointer).code;
    let path = format!("{}/jit-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    fs::write(&path, code).unwrap();
    init();
    let (file, access) = (File::open(&path).unwrap(), libc::PROT_READ | libc::PROT_EXEC);
    let code = unsafe {
        let start =
            libc::mmap(ptr::null_mut(), code.len(), access, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        assert_ne!(start, libc::MAP_FAILED);
        slice::from_raw_parts(start.cast(), code.len())
    };
    black_box(Function { code }.call(1, check));
    fs::remove_file(path).unwrap();
}

fn many_ranges_come_and_go_while_sampling() {
    let function = compile(Style::Bare, with_frame_sizes);
    let count = if is_slow() { 5000 } else { 100_000 };
    // Addresses that no code of this process has, on any architecture.
    let range = |index: u64| (1 << 60) + index * 64..(1 << 60) + index * 64 + 48;
    let (sampler, is_done) = (external(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..count).for_each(|index| register_jit(JitRange::new(range(index), "filler")));
            (0..count).step_by(50).for_each(|index| unregister_jit(range(index)));
            is_done.store(true, Relaxed);
        });
        while !is_done.load(Relaxed) {
            function.call(20_000, take_a_sample);
        }
    });
    let recording = sampler.stop();
    assert!(!recording.samples().is_empty());
    for stack in recording.samples().iter().map(Sample::stack) {
        assert_complete(stack);
        assert_eq!(jit_functions(stack), [JitFunction::new("the jit code")]);
    }
    let mut capture = Capture::new();
    for (index, is_live) in [(0, false), (1, true), (count - 50, false), (count - 1, true)] {
        let registers = unwind_core::Registers::new(range(index).start, 0);
        capture.at(&registers).unwrap();
        assert_eq!(has(&names(&capture.to_stack()), "filler"), is_live && Native::WORD == 8);
    }
}

fn with_frame_sizes(range: JitRange, function: Function) -> JitRange {
    // SAFETY: `FrameSizes` only does arithmetic.
    unsafe { range.with_unwinder(FrameSizes(function)) }
}
