//! The sampler does no harm to the program that it runs in.

use std::ffi::{c_int, c_void};
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use unwind_sampler::*;

use crate::assembly::{Function, long_function};
use crate::support::*;

crate::cases![
    errno_is_kept,
    a_late_signal_is_harmless,
    the_hosts_handler_works_during_and_after,
    a_host_that_passes_signals_back_does_not_loop,
    a_handler_below_ours_and_one_above_both_keep_working,
    the_hosts_handler_may_end_its_thread,
    a_sleeping_thread_is_not_woken_for_a_busy_one,
    a_host_may_have_used_many_keys,
    a_pending_signal_does_not_survive_exec,
    a_blocking_read_is_restarted,
    a_sample_nests_in_the_hosts_handler,
    the_c_librarys_own_signals_may_arrive,
    no_descriptor_is_kept,
    the_main_thread_may_exit_first,
    the_process_ends_with_the_hosts_last_thread,
    the_samplers_thread_takes_no_signal,
    the_executable_may_be_deleted,
];

fn errno_is_kept() {
    let sampler = external();
    unsafe { *libc::__errno_location() = 12345 };
    raise(libc::SIGPROF);
    walk(
        &unwind_core::Registers::new(errno_is_kept as *const () as u64, 64),
        &mut [Frame::default(); 4],
    )
    .unwrap();
    assert_eq!(io::Error::last_os_error().raw_os_error(), Some(12345));
    assert_eq!(sampler.stop().samples().len(), 1);
}

fn a_late_signal_is_harmless() {
    let sampler = wall(1000);
    mask(libc::SIG_BLOCK, libc::SIGPROF);
    thread::sleep(Duration::from_millis(10));
    raise(libc::SIGPROF);
    drop(sampler);
    mask(libc::SIG_UNBLOCK, libc::SIGPROF);
    raise(libc::SIGPROF);
    // Nor do the programs that it runs inherit an ignored signal.
    let status = Command::new("sh").args(["-c", "kill -s PROF $$"]).status().unwrap();
    assert!(!status.success());
}

fn the_hosts_handler_works_during_and_after() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn host(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        let has_its_mask = is_blocked(libc::SIGHUP) && !is_blocked(libc::SIGINT);
        if has_its_mask && unsafe { (*info).si_signo } == libc::SIGPROF {
            CALLS.fetch_add(1, SeqCst);
        }
    }
    set_handler(libc::SIGPROF, host, 0);
    mask(libc::SIG_BLOCK, libc::SIGHUP);
    let sampler = Sampler::start(Options::new()).unwrap();
    burn(50);
    assert_eq!(CALLS.load(SeqCst), 0, "it gets none of the timers' signals");
    // A signal of a timer that is pending would swallow this one.
    sampler.deselect(ThreadId::current());
    raise(libc::SIGPROF);
    assert_eq!(CALLS.load(SeqCst), 1);
    assert!(!sampler.stop().samples().is_empty());
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    unsafe { libc::sigaction(libc::SIGPROF, ptr::null(), &mut action) };
    assert_eq!(action.sa_sigaction, host as *const () as usize);
}

fn a_host_that_passes_signals_back_does_not_loop() {
    static EARLIER: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn host(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        unsafe { mem::transmute::<usize, Handler>(EARLIER.load(SeqCst))(signal, info, context) };
    }
    drop(external());
    EARLIER.store(unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) }, SeqCst);
    set_handler(libc::SIGPROF, host, 0);
    let sampler = external();
    raise(libc::SIGPROF);
    assert_eq!(sampler.stop().samples().len(), 1);
}

fn a_handler_below_ours_and_one_above_both_keep_working() {
    static OURS: AtomicUsize = AtomicUsize::new(0);
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn below(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        CALLS.fetch_add(1, SeqCst);
    }
    extern "C" fn above(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        CALLS.fetch_add(10, SeqCst);
        unsafe { mem::transmute::<usize, Handler>(OURS.load(SeqCst))(signal, info, context) };
    }
    let calls = || (raise(libc::SIGPROF), CALLS.swap(0, SeqCst)).1;
    set_handler(libc::SIGPROF, below, 0);
    let first = external();
    OURS.store(unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) }, SeqCst);
    set_handler(libc::SIGPROF, above, 0);
    assert_eq!((calls(), first.stop().samples().len(), calls()), (11, 1, 11));
    let second = external();
    assert_eq!((calls(), second.stop().samples().len(), calls()), (11, 1, 11));
}

fn the_hosts_handler_may_end_its_thread() {
    unsafe {
        // The C library's own functions stand in for the host's: the handler gets a signal's number
        // as the thread's result, and the thread starts by sending itself that signal.
        libc::signal(libc::SIGPROF, libc::pthread_exit as *const () as usize);
        let (sampler, mut thread, mut result) = (external(), mem::zeroed(), ptr::null_mut());
        let start = mem::transmute::<*const (), extern "C" fn(_) -> _>(libc::raise as _);
        let signal = ptr::without_provenance_mut(libc::SIGPROF as usize);
        assert_eq!(libc::pthread_create(&mut thread, ptr::null(), start, signal), 0);
        libc::pthread_join(thread, &mut result);
        assert_eq!((result.addr() as c_int, sampler.stop().samples().len()), (libc::SIGPROF, 1));
    }
}

fn a_sleeping_thread_is_not_woken_for_a_busy_one() {
    let sampler = Sampler::start(Options::new()).unwrap();
    let (busy, mut interruptions) = (thread::spawn(|| burn(400)), 0);
    while !busy.is_finished() {
        interruptions += usize::from(unsafe { libc::poll(ptr::null_mut(), 0, 50) } < 0);
    }
    // The thread's own timer can fire as it goes to sleep.
    assert!(interruptions <= 2 && !sampler.stop().samples().is_empty(), "{interruptions}");
}

/// glibc keeps the values of all but the first 32 keys on the heap, where a handler must not look.
fn a_host_may_have_used_many_keys() {
    (0..40).for_each(|_| assert_eq!(unsafe { libc::pthread_key_create(&mut 0, None) }, 0));
    let sampler = external();
    let sample = |name: Option<&'static str>| {
        let work = move || (name.map(register_thread), raise(libc::SIGPROF));
        thread::Builder::new().name("plain".into()).spawn(work).unwrap().join().unwrap();
        let recording = sampler.take();
        assert_complete(recording.samples()[0].stack());
        recording.samples()[0].thread_name().to_owned()
    };
    assert_eq!([Some("registered"), None].map(sample), ["registered", "plain"]);
}

/// `setgid` signals every thread, on its alternate stack, with a signal that `sigfillset` omits.
fn the_c_librarys_own_signals_may_arrive() {
    let sampler = external();
    let work = || descend(500, &mut || (0..300).for_each(|_| raise(libc::SIGPROF)));
    let sampled = thread::spawn(move || alternate_stack_use(work));
    while !sampled.is_finished() {
        assert_eq!(unsafe { libc::setgid(libc::getgid()) }, 0);
    }
    sampler.stop().samples().iter().for_each(|sample| assert_complete(sample.stack()));
}

fn a_pending_signal_does_not_survive_exec() {
    let child = fork(|| {
        let _sampler = wall(1000);
        // Blocked, it is sure to be pending at the `exec`. `Command` would unblock it first.
        mask(libc::SIG_BLOCK, libc::SIGPROF);
        thread::sleep(Duration::from_millis(20));
        let none_pending = c"^SigPnd:[[:space:]]*0*$";
        let words = [c"grep", c"-q", none_pending, c"/proc/self/status"].map(|word| word.as_ptr());
        unsafe { libc::execvp(words[0], [&words[..], &[ptr::null()]].concat().as_ptr()) };
        panic!("cannot run grep");
    });
    wait(child, PATIENCE).unwrap();
    let child = fork(|| {
        let _sampler = wall(2000);
        panic!("{}", Command::new("sleep").arg("0.05").exec());
    });
    wait(child, PATIENCE).unwrap();
}

fn a_blocking_read_is_restarted() {
    let sampler = wall(1000);
    let (mut reader, mut writer) = io::pipe().unwrap();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(50));
        writer.write_all(b"x")
    });
    assert_eq!(reader.read(&mut [0]).unwrap(), 1);
    assert!(weight_of(&sampler.stop(), ThreadId::current()) > Duration::ZERO);
}

fn a_sample_nests_in_the_hosts_handler() {
    let sampler = external();
    alternate_stack_use(|| in_handler(libc::SA_ONSTACK, &mut |_| raise(libc::SIGPROF)));
    let recording = sampler.stop();
    let stack = recording.samples()[0].stack();
    assert_complete(stack);
    assert_order(&names(stack), &["4main", "in_handler", "handler"]);
}

fn no_descriptor_is_kept() {
    let open = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let before = open();
    let sampler = Sampler::start(Options::new()).unwrap();
    burn(50);
    // The sampler's thread may have one open for a moment.
    assert!((0..100).any(|_| (thread::sleep(Duration::from_millis(3)), open() == before).1));
    assert!(!sampler.stop().samples().is_empty());
}

fn the_main_thread_may_exit_first() {
    thread::spawn(|| {
        let check = || {
            let is_zombie =
                || std::fs::read_to_string("/proc/self/status").unwrap().contains("zombie");
            while !is_zombie() {
                thread::sleep(Duration::from_millis(1));
            }
            let sampler = Sampler::start(Options::new()).unwrap();
            burn(60);
            let recording = sampler.stop();
            let stack = recording.samples()[recording.samples().len() / 2].stack();
            assert_complete(stack);
            assert!(has(&names(stack), "the_main_thread_may_exit_first"));
        };
        unsafe { libc::_exit(std::panic::catch_unwind(check).is_err().into()) };
    });
    unsafe { libc::syscall(libc::SYS_exit, 0) };
}

fn the_process_ends_with_the_hosts_last_thread() {
    static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);
    extern "C" fn at_exit() {
        let has_samples = !SAMPLER.lock().unwrap().take().unwrap().stop().samples().is_empty();
        unsafe { libc::_exit(if has_samples && !is_blocked(libc::SIGTERM) { 0 } else { 2 }) };
    }
    // In musl 1.2.3, other threads hang at their exit if a forked child's main thread has gone first.
    if cfg!(target_env = "musl") && !std::env::args().any(|argument| argument == "--no-fork") {
        let mut again = Command::new(std::env::current_exe().unwrap());
        panic!("{}", again.args(["--no-fork", "ends_with_the_hosts_last_thread"]).exec());
    }
    *SAMPLER.lock().unwrap() = Some(Sampler::start(Options::new()).unwrap());
    thread::spawn(|| burn(100));
    unsafe {
        libc::atexit(at_exit);
        // Its unwinding stops at a function without tables, and so never meets Rust's frames.
        long_function(
            ptr::null_mut(),
            mem::transmute::<*const (), Function>(libc::pthread_exit as _),
        );
    }
}

fn the_samplers_thread_takes_no_signal() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn host(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        CALLS.fetch_add(1, SeqCst);
    }
    let signals = [libc::SIGPROF, libc::SIGTERM, libc::SIGCHLD, libc::SIGRTMIN() + 3];
    signals.iter().for_each(|&signal| set_handler(signal, host, 0));
    let _sampler = Sampler::start(Options::new().with_all_threads(false)).unwrap();
    for signal in signals {
        mask(libc::SIG_BLOCK, signal);
        unsafe { libc::kill(libc::getpid(), signal) };
        thread::sleep(Duration::from_millis(50));
        assert_eq!(CALLS.load(SeqCst), 0, "signal {signal} must wait for a thread of the host's");
        mask(libc::SIG_UNBLOCK, signal);
        assert_eq!(CALLS.swap(0, SeqCst), 1);
    }
}

fn the_executable_may_be_deleted() {
    let program = std::env::current_exe().unwrap();
    if std::env::var_os("IS_THE_COPY").is_some() {
        std::fs::remove_file(&program).unwrap();
        std::fs::write(&program, "another file").unwrap();
        let stack = Stack::capture().unwrap();
        std::fs::remove_file(&program).unwrap();
        assert_complete(&stack);
        // An emulator opens the program by its name, so the symbols are lost there.
        assert!(has(&names(&stack), "may_be_deleted") || is_emulated());
        return;
    }
    let copy = format!("{}/copy-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    std::fs::copy(program, &copy).unwrap();
    let runner = target_setting("RUNNER").unwrap_or_default();
    let words: Vec<_> = runner.split_whitespace().chain([&*copy, "may_be_deleted"]).collect();
    let output = Command::new(words[0]).args(&words[1..]).env("IS_THE_COPY", "").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
