//! Bounds of the main thread, whose stack grows on demand.

use std::hint::black_box;

use stack_bounds::StackBounds;

fn main() {
    let local = 0u8;
    let here = black_box(&raw const local).addr();
    let stack = StackBounds::current().unwrap();
    assert!(stack.readable().contains(&here), "{stack:x?}");
    growth_stays_within(stack);
    #[cfg(unix)]
    {
        seen_from_another_thread(stack);
        the_limit_decides_the_depth();
    }
    println!("main thread: ok");
}

#[inline(never)]
fn growth_stays_within(before: StackBounds) {
    let padding = [0u8; 600 << 10];
    let deep = black_box(&padding).as_ptr().addr();
    assert!(before.contains(deep), "{before:x?} lacks {deep:x}");
    let after = StackBounds::current().unwrap();
    assert_eq!(after.top(), before.top());
    assert!(after.readable().contains(&deep));
    for address in after.readable().step_by(1024) {
        let byte = std::ptr::with_exposed_provenance::<std::mem::MaybeUninit<u8>>(address);
        // SAFETY: that this is readable is the claim under test.
        unsafe { byte.read_volatile() };
    }
}

#[cfg(unix)]
fn seen_from_another_thread(own: StackBounds) {
    // SAFETY: no preconditions.
    let main = unsafe { libc::pthread_self() } as usize;
    // SAFETY: the main thread waits for this one.
    let ask = move || unsafe { StackBounds::of_raw_thread(main as stack_bounds::RawThread) };
    let seen = std::thread::spawn(ask).join().unwrap().unwrap();
    assert_eq!(seen.top(), own.top());
    assert!(seen.readable().len() < 1 << 20, "{seen:x?}");
}

#[cfg(unix)]
fn the_limit_decides_the_depth() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for both calls.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_STACK, &mut limit), 0);
        // Usually unlimited, which makes glibc report terabytes.
        limit.rlim_cur = limit.rlim_max;
        assert_eq!(libc::setrlimit(libc::RLIMIT_STACK, &limit), 0);
    }
    let stack = StackBounds::current().unwrap();
    let depth = stack.top() - stack.bottom();
    if limit.rlim_max == libc::RLIM_INFINITY {
        assert!((1 << 20..=1 << 30).contains(&depth), "{stack:x?}");
    } else {
        assert!(depth as libc::rlim_t <= limit.rlim_max, "{stack:x?}");
    }
}
