//! Stacks that are freed, protected or very deep.

use std::ffi::c_void;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::{mem, ptr, thread};

use unwind_core::{Arch, Memory, Registers};
use unwind_sampler::*;

use crate::assembly::{map_memory, on_fiber, protect};
use crate::support::*;

crate::cases![
    a_freed_fiber_next_to_the_stack_is_not_read,
    the_protected_part_of_the_own_stack_is_not_read,
    a_thread_inherits_nothing_from_a_dead_one,
    the_own_stack_is_read_without_system_calls,
    a_table_walker_follows_the_main_stack_as_it_grows,
    a_deep_stack_is_complete,
    a_huge_frame_is_passed,
];

const SIZE: usize = 256 << 10;

/// Runs `work` on a thread whose stack has no guard.
fn on_thread_at(stack: usize, size: usize, mut work: &mut (dyn FnMut() + Send)) {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        unsafe { (*work.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }
    unsafe {
        let (mut attributes, mut thread) = (mem::zeroed(), mem::zeroed());
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstack(&mut attributes, ptr::with_exposed_provenance_mut(stack), size);
        assert_eq!(libc::pthread_create(&mut thread, &attributes, run, (&raw mut work).cast()), 0);
        libc::pthread_join(thread, ptr::null_mut());
    }
}

/// Walks in every way, often enough for whatever can be learned about the stack.
fn look() {
    for _ in 0..70 {
        backtrace(&mut [Frame::default(); 64]).unwrap();
        raise(libc::SIGPROF);
    }
}

/// Leads every kind of read to an address that cannot be read.
fn point_at(address: usize) {
    let registers = Registers::<Native>::at_return(
        Stack::capture().unwrap().frames()[0].address(),
        address as u64,
    )
    .with(Native::FP, address as u64);
    let mut buffer = [Frame::default(); 8];
    let (frames, stop) = walk(&registers, &mut buffer).unwrap();
    assert!(frames.len() == 1 && !stop.is_complete());
    assert!(copy_stack(&registers, &mut [0; 256]).bytes().is_empty());
    assert_eq!(LiveStack::new(&registers, &mut []).read_u32(address as u64), None);
}

fn a_freed_fiber_next_to_the_stack_is_not_read() {
    let _sampler = external();
    for is_registered in [false, true] {
        let lower = map_memory(3 * SIZE);
        let (upper, own) = (lower + SIZE, lower + 2 * SIZE);
        on_thread_at(own, SIZE, &mut || {
            if is_registered {
                register_thread("registered");
            }
            look();
            [upper, lower].into_iter().for_each(|fiber| on_fiber(fiber + SIZE, 0, &mut look));
            protect(upper, SIZE, libc::PROT_NONE);
            let stale = upper + SIZE / 2;
            on_fiber(lower + SIZE, stale, &mut || (look(), point_at(stale)).1);
            point_at(stale);
        });
    }
}

/// Calls `then` with the address of a local, below `count` frames of at least `BYTES` each.
#[inline(never)]
fn below_frames<const BYTES: usize>(count: usize, then: &mut dyn FnMut(usize)) {
    let mut padding = MaybeUninit::<[u8; BYTES]>::uninit();
    let address = black_box(padding.as_mut_ptr()).addr();
    if count > 1 {
        below_frames::<BYTES>(count - 1, then)
    } else {
        then(address)
    }
    black_box(&mut padding);
}

fn the_protected_part_of_the_own_stack_is_not_read() {
    init();
    drop(external());
    on_main_and_other_threads(|| {
        let mut deep = 0;
        below_frames::<8192>(100, &mut |address| (look(), deep = address).1);
        let closed = deep.next_multiple_of(64 << 10);
        protect(closed, 64 << 10, libc::PROT_NONE);
        point_at(closed + 4096);
        protect(closed, 64 << 10, libc::PROT_READ | libc::PROT_WRITE);
    });
}

fn a_thread_inherits_nothing_from_a_dead_one() {
    let _sampler = external();
    let start = map_memory(4 * SIZE);
    let top = start + 4 * SIZE;
    let mut large = || (register_thread("dead"), below_frames::<8192>(110, &mut |_| look())).1;
    on_thread_at(start, 4 * SIZE, &mut large);
    // The next thread has the same descriptor, and a fiber where the first one's stack was.
    protect(top - 2 * SIZE, SIZE, libc::PROT_NONE);
    let hole = top - SIZE - 4096;
    let mut small = || on_fiber(top - 2 * SIZE, hole, &mut || (look(), point_at(hole)).1);
    on_thread_at(top - SIZE, SIZE, &mut small);
}

fn the_own_stack_is_read_without_system_calls() {
    init();
    on_main_and_other_threads(|| {
        descend(500, &mut || {
            let local = black_box(0u64);
            let address = (&raw const local).addr() as u64;
            let memory = LiveStack::new(&Registers::new(0, address), &mut []);
            assert!(memory.quick_part().read_u64(address).is_some(), "{memory:?}");
        })
    });
}

fn a_table_walker_follows_the_main_stack_as_it_grows() {
    // Too short to reach the C library, which may have no tables, and so no cached rules.
    let (mut walker, mut buffer) = (TableWalker::new(), [Frame::default(); 6]);
    below_frames::<{ 64 << 10 }>(8, &mut |_| {
        // An unrolled loop would have a new call site in each round.
        for round in 0..black_box(3) {
            // qemu has no seccomp.
            if round == black_box(2) && !is_emulated() {
                die_if_the_kernel_copies_memory();
            }
            assert_eq!(walker.backtrace(&mut buffer).0.len(), 6);
        }
    });
}

fn die_if_the_kernel_copies_memory() {
    use libc::*;
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, SYS_process_vm_readv as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_KILL_PROCESS),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ];
    let program = sock_fprog { len: 4, filter: steps.as_mut_ptr() };
    // SAFETY: the program is valid, and each case has a process of its own.
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
        assert_eq!(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER as usize, &program), 0);
    }
}

fn assert_complete_below<const BYTES: usize>(count: usize) {
    const ROOM: usize = 64 << 20;
    let sampler = external();
    let check = |is_registered| {
        if is_registered {
            register_thread("registered");
        }
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
        limit.rlim_cur = ROOM as _;
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_STACK, &limit) }, 0);
        below_frames::<BYTES>(count, &mut |_| {
            assert_complete(&Stack::capture().unwrap());
            assert_complete(&settled_sample(&sampler, || raise(libc::SIGPROF)));
        });
    };
    for is_registered in [true, false] {
        // An emulator's main stack cannot grow.
        if !is_emulated() {
            check(is_registered);
            unregister_thread();
        }
        let large = thread::Builder::new().stack_size(ROOM);
        thread::scope(|scope| _ = large.spawn_scoped(scope, || check(is_registered)).unwrap());
    }
}

fn a_deep_stack_is_complete() {
    assert_complete_below::<{ 256 << 10 }>(160);
}

fn a_huge_frame_is_passed() {
    assert_complete_below::<{ 20 << 20 }>(1);
}
