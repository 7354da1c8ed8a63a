//! What the cases share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, panic, ptr, thread};

use object::{Object, ObjectSymbol};
use unwind_process::{Mapping, Module};
use unwind_sampler::stack_merge::MergedFrame;
use unwind_sampler::{Clock, Frame, Options, Recording, Sampler, Stack, ThreadId};

pub(crate) use crate::allocator::{allocator_calls, heap_bytes};

/// Runs `case` in a child process, which fails if it panics.
pub(crate) fn fork(case: impl FnOnce()) -> libc::pid_t {
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        let failed = panic::catch_unwind(panic::AssertUnwindSafe(case)).is_err();
        unsafe { libc::_exit(failed.into()) };
    }
    child
}

/// How a child failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It ended in [`retry_unless`].
    Shortfall,
    Hang,
    Signal(c_int),
    ExitStatus(c_int),
}

const SHORTFALL_STATUS: c_int = 75;

/// Ends the case and has it run again, unless a share that depends on the scheduler is large enough.
///
/// It must be the last thing that a case does, so that a retry cannot hide any other failure.
pub(crate) fn retry_unless(is_enough: bool, shortfall: &str) {
    if !is_enough {
        println!("  {shortfall}");
        unsafe { libc::_exit(SHORTFALL_STATUS) };
    }
}

pub(crate) fn wait(child: libc::pid_t, limit: Duration) -> Result<(), Failure> {
    let (began, mut status) = (Instant::now(), 0);
    while unsafe { libc::waitpid(child, &mut status, libc::WNOHANG) } != child {
        if began.elapsed() > limit {
            unsafe { libc::kill(child, libc::SIGKILL) };
            return Err(Failure::Hang);
        }
        thread::sleep(Duration::from_millis(2));
    }
    match status {
        0 => Ok(()),
        _ if libc::WIFSIGNALED(status) => Err(Failure::Signal(libc::WTERMSIG(status))),
        _ if libc::WEXITSTATUS(status) == SHORTFALL_STATUS => Err(Failure::Shortfall),
        _ => Err(Failure::ExitStatus(libc::WEXITSTATUS(status))),
    }
}

/// Cargo's setting for this target, such as its `LINKER` or `RUNNER`.
pub(crate) fn target_setting(name: &str) -> Option<String> {
    let architecture = if cfg!(target_arch = "x86") { "i686" } else { std::env::consts::ARCH };
    let architecture = format!("CARGO_TARGET_{}", architecture.to_uppercase());
    let is_it = |key: &str| key.starts_with(&architecture) && key.ends_with(name);
    std::env::vars().find(|(key, _)| is_it(key)).map(|(_, value)| value)
}

pub(crate) fn is_emulated() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| target_setting("_RUNNER").is_some_and(|runner| runner.contains("qemu")))
}

/// `SLOW_MACHINE` stands for a real kernel on an emulated processor.
pub(crate) fn is_slow() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SLOW_MACHINE").is_some());
    cfg!(debug_assertions) || is_emulated() || *IS_SET
}

pub(crate) fn cpu_time() -> Duration {
    let mut time: libc::timespec = unsafe { mem::zeroed() };
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Uses this much CPU time, however busy the machine is.
#[inline(never)]
pub(crate) fn burn(milliseconds: u64) {
    let end = cpu_time() + Duration::from_millis(milliseconds);
    // Reading the CPU clock lets the scheduler preempt a thread between ticks. One that polls it
    // can miss every tick on a busy machine, and then its timer never fires.
    while let Some(left) = end.checked_sub(cpu_time()) {
        let began = Instant::now();
        while began.elapsed() < left {
            for round in 0..2000 {
                black_box(round);
            }
        }
    }
}

/// Calls `then` under `depth` more frames.
#[inline(never)]
pub(crate) fn descend(depth: usize, then: &mut dyn FnMut()) {
    if depth == 0 {
        then()
    } else {
        descend(black_box(depth - 1), then)
    }
    black_box(());
}

pub(crate) fn on_main_and_other_threads(check: fn()) {
    check();
    thread::spawn(check).join().unwrap();
    let registered = move || {
        unwind_sampler::register_thread("registered");
        check();
    };
    thread::spawn(registered).join().unwrap();
}

/// Samples with `sampler` until the budget for code analysis no longer cuts the stack short.
pub(crate) fn settled_sample(sampler: &Sampler, mut take_sample: impl FnMut()) -> Stack {
    loop {
        take_sample();
        let stack = sampler.take().samples().last().expect("a sample").stack().clone();
        if stack.stop().cause() != Some(unwind_core::Cause::OverBudget) {
            return stack;
        }
        thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn wall(frequency: u32) -> Sampler {
    Sampler::start(Options::new().with_clock(Clock::Wall).with_frequency(frequency)).unwrap()
}

pub(crate) fn is_blocked(signal: c_int) -> bool {
    unsafe { libc::sigismember(&mask(libc::SIG_BLOCK, 0), signal) == 1 }
}

pub(crate) fn external() -> Sampler {
    Sampler::start(Options::new().with_clock(Clock::External)).unwrap()
}

pub(crate) fn raise(signal: c_int) {
    assert_eq!(unsafe { libc::raise(signal) }, 0);
}

/// Returns the old mask.
pub(crate) fn mask(how: c_int, signal: c_int) -> libc::sigset_t {
    let (mut set, mut old) = unsafe { (mem::zeroed(), mem::zeroed()) };
    unsafe { libc::sigaddset(&mut set, signal) };
    unsafe { libc::pthread_sigmask(how, &set, &mut old) };
    old
}

pub(crate) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

pub(crate) fn set_handler(signal: c_int, handler: Handler, flags: c_int) {
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = handler as usize;
    action.sa_flags = libc::SA_SIGINFO | flags;
    assert_eq!(unsafe { libc::sigaction(signal, &action, ptr::null_mut()) }, 0);
}

/// Runs `work` in a signal handler on this thread, with the handler's context.
#[inline(never)]
pub(crate) fn in_handler(flags: c_int, mut work: &mut dyn FnMut(*mut c_void)) {
    thread_local!(static WORK: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) });
    extern "C" fn handler(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        unsafe { (*WORK.get().cast::<&mut dyn FnMut(*mut c_void)>())(context) };
    }
    WORK.set((&raw mut work).cast());
    set_handler(libc::SIGUSR1, handler, flags);
    raise(libc::SIGUSR1);
    black_box(&mut work);
}

/// Gives this thread an alternate stack, and measures how much of it `work` uses.
pub(crate) fn alternate_stack_use(work: impl FnOnce()) -> usize {
    const PAINT: u8 = 0xa5;
    let memory = vec![PAINT; 256 << 10].leak();
    let (ss_sp, ss_size) = (memory.as_mut_ptr().cast(), memory.len());
    let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size };
    assert_eq!(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) }, 0);
    work();
    let memory = unsafe { std::slice::from_raw_parts(ss_sp.cast::<u8>(), ss_size) };
    memory.iter().skip_while(|&&byte| byte == PAINT).count()
}

pub(crate) fn weight_of(recording: &Recording, thread: ThreadId) -> Duration {
    recording.samples().iter().filter(|s| s.thread() == thread).map(|s| s.weight()).sum()
}

/// The mangled symbol of a frame, from the file's own table.
pub(crate) fn symbol(mapping: Option<Mapping<'_>>, frame: &Frame) -> String {
    type Table = Vec<(std::ops::Range<u64>, String)>;
    thread_local!(static TABLES: RefCell<HashMap<Module, Table>> = RefCell::default());
    fn read(module: &Module) -> Option<Table> {
        let file = object::File::parse(module.bytes()?).ok()?;
        let entry = |symbol: object::Symbol<'_, '_>| {
            let start = symbol.address() & !u64::from(cfg!(target_arch = "arm"));
            Some((start..start + symbol.size(), symbol.name().ok()?.to_owned()))
        };
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let functions = symbols.filter(|s| s.kind() == object::SymbolKind::Text && s.size() > 0);
        let mut table: Table = functions.filter_map(entry).collect();
        table.sort_by_key(|(range, _)| range.start);
        Some(table)
    }
    let Some(mapping) = mapping else { return format!("{:#x}", frame.address()) };
    let address = mapping.file_address(frame.lookup_address()).get();
    TABLES.with_borrow_mut(|tables| {
        let module = mapping.module();
        let table =
            tables.entry(module.clone()).or_insert_with(|| read(module).unwrap_or_default());
        let below = &table[..table.partition_point(|(range, _)| range.start <= address)];
        let found = below.last().filter(|(range, _)| range.contains(&address));
        found.map_or(format!("{}+{address:#x}", module.path().display()), |(_, name)| name.clone())
    })
}

/// Root first.
pub(crate) fn symbols(frames: &[Frame]) -> Vec<String> {
    let space = unwind_sampler::address_space();
    frames
        .iter()
        .rev()
        .map(|frame| symbol(space.mapping_at(frame.lookup_address()), frame))
        .collect()
}

/// Root first.
pub(crate) fn names(stack: &Stack) -> Vec<String> {
    let name = |merged| match merged {
        MergedFrame::Instruction(frame) | MergedFrame::ReturnAddress(frame) => {
            symbol(stack.mapping_at(frame.lookup_address()), &frame)
        }
        other => other.to_string(),
    };
    stack.merged().map(name).collect()
}

pub(crate) fn has(names: &[String], part: &str) -> bool {
    names.iter().any(|name| name.contains(part))
}

#[track_caller]
pub(crate) fn assert_order(names: &[String], parts: &[&str]) {
    let mut rest = names.iter();
    let is_in_order = parts.iter().all(|part| rest.any(|name| name.contains(part)));
    assert!(is_in_order, "expected {parts:?} in {names:#?}");
}

#[track_caller]
pub(crate) fn assert_complete(stack: &Stack) {
    assert!(stack.stop().is_complete(), "{}: {:#?}", stack.stop(), names(stack));
}
