//! Bounds of spawned threads and alternate stacks.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;

use stack_bounds::StackBounds;

const SIZE: usize = 4 << 20;

fn read_every_page(stack: StackBounds) {
    assert!(!stack.readable().is_empty());
    for address in stack.readable().step_by(1024).chain([stack.top() - 1]) {
        let byte = std::ptr::with_exposed_provenance::<std::mem::MaybeUninit<u8>>(address);
        // SAFETY: that this is readable is the claim under test.
        unsafe { byte.read_volatile() };
    }
}

#[test]
fn a_thread_has_the_size_that_it_asked_for() {
    let run = || {
        let local = 0u8;
        let here = black_box(&raw const local).addr();
        let stack = StackBounds::current().unwrap();
        assert!(stack.readable().contains(&here));
        assert!(stack.top() - here < 128 << 10, "{stack:x?}");
        assert!((stack.top() - stack.bottom()).abs_diff(SIZE) < 256 << 10);
        read_every_page(stack);
    };
    let thread = thread::Builder::new().stack_size(SIZE).spawn(run);
    thread.unwrap().join().unwrap();
}

#[test]
fn another_thread_is_seen_as_it_sees_itself() {
    let (tell, told) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        tell.send(StackBounds::current().unwrap()).unwrap();
        let _ = released.recv();
    });
    let own = told.recv().unwrap();
    let seen = StackBounds::of_thread(&thread).unwrap();
    assert_eq!((seen.bottom(), seen.top()), (own.bottom(), own.top()));
    assert!(!StackBounds::current().unwrap().contains(seen.top() - 1));
    read_every_page(seen);
    drop(release);
    thread.join().unwrap();
}

#[test]
fn the_system_comes_before_a_registered_top() {
    let before = StackBounds::current().unwrap();
    stack_bounds::register_top();
    assert_eq!(StackBounds::current().unwrap().top(), before.top());
}

#[cfg(unix)]
#[test]
fn a_handler_finds_itself_on_the_alternate_stack() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    static FOUND: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: libc::c_int) {
        let local = 0u8;
        let here = black_box(&raw const local).addr();
        let found = StackBounds::alternate().is_some_and(|stack| stack.contains(here));
        FOUND.store(found, SeqCst);
    }

    let mut memory = vec![0u8; 256 << 10];
    let mut stack =
        libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: `memory` outlives its use as a stack, and the handler is async-signal-safe.
    let while_set = unsafe {
        assert_eq!(libc::sigaltstack(&stack, std::ptr::null_mut()), 0);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut());
        libc::raise(libc::SIGUSR1);
        let while_set = StackBounds::alternate();
        stack.ss_flags = libc::SS_DISABLE;
        assert_eq!(libc::sigaltstack(&stack, std::ptr::null_mut()), 0);
        while_set
    };
    assert!(FOUND.load(SeqCst));
    let start = memory.as_ptr().addr();
    assert_eq!(while_set.unwrap().readable(), start..start + memory.len());
    assert_eq!(StackBounds::alternate(), None);
}
