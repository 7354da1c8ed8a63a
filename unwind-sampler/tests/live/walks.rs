//! The layer for those who have their own sampler.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{ptr, thread};

use unwind_core::{Answer, Arch, Cause, FrameKind, Method, Registers, Step, Unwinder, WalkOptions};
use unwind_process::Workspace;
use unwind_sampler::*;

use crate::codegen::{Function, Style};
use crate::support::*;

crate::cases![
    a_backtrace_begins_at_its_caller,
    tables_alone_give_the_same_callers,
    a_full_buffer_is_the_cause_and_a_capture_grows,
    a_callback_gets_the_frames_that_a_buffer_gets,
    a_small_stack_is_enough_to_start,
    a_backtrace_crosses_a_signal_frame,
    a_context_and_its_copy_give_the_same_frames,
    junk_registers_never_fault,
    nothing_is_allocated_from_the_first_walk_on,
    nested_walks_end_when_the_pool_is_empty,
    a_walk_in_a_handler_takes_little_stack,
];

fn a_backtrace_begins_at_its_caller() {
    #[inline(never)]
    fn innermost(buffer: &mut [Frame]) -> (Vec<Frame>, Stop) {
        backtrace(buffer).map(|(frames, stop)| (frames.to_vec(), stop)).unwrap()
    }
    assert_eq!(backtrace(&mut []).unwrap_err(), Unavailable::NotInitialized);
    init();
    on_main_and_other_threads(|| {
        descend(9, &mut || {
            let (frames, stop) = innermost(&mut [Frame::default(); 128]);
            let names = symbols(&frames);
            assert_eq!(stop, Stop::Complete, "{names:#?}");
            assert!(names.last().unwrap().contains("innermost"), "{names:#?}");
            assert!(frames.iter().all(|frame| frame.kind() == FrameKind::Return));
            assert_eq!(names.iter().filter(|name| name.contains("7descend")).count(), 10);
        })
    });
}

fn tables_alone_give_the_same_callers() {
    init();
    on_main_and_other_threads(|| {
        let mut walker = TableWalker::new();
        for depth in [9, 9, 40] {
            descend(depth, &mut || {
                let [mut one, mut other] = [[Frame::default(); 128]; 2];
                let (by_tables, stop) = walker.backtrace(&mut one);
                let (by_all, _) = backtrace(&mut other).unwrap();
                // The two calls have return addresses of their own.
                assert_eq!(by_tables[1..], by_all[1..by_tables.len()]);
                // Where the C library lacks tables, only analysis finds the last frames.
                let has_tables = cfg!(not(any(
                    target_env = "musl",
                    target_arch = "arm",
                    target_arch = "riscv64"
                )));
                assert!(by_tables.len() > depth && (stop.is_complete() || !has_tables), "{stop}");
            });
        }
    });
}

fn a_full_buffer_is_the_cause_and_a_capture_grows() {
    init();
    descend(3000, &mut || {
        let mut buffer = [Frame::default(); 5];
        let (frames, stop) = backtrace(&mut buffer).unwrap();
        assert_eq!((frames.len(), stop), (5, Stop::Short(Cause::BufferFull)));
        let (mut small, mut large) = (Capture::new(), Capture::with_capacity(4000));
        assert_eq!(small.here(), Ok(Stop::Short(Cause::BufferFull)));
        assert_eq!(small.frames().len(), 1024);
        let text = "x".repeat(2000);
        label!("long", text: &text);
        assert_eq!(large.here(), Ok(Stop::Complete));
        assert!(has(&names(&large.to_stack()), &text));
    });
}

fn a_callback_gets_the_frames_that_a_buffer_gets() {
    fn check(context: *mut libc::c_void) {
        let registers = unsafe { registers_from_context(context) };
        let (mut buffer, mut visited) = ([Frame::default(); 256], Vec::with_capacity(256));
        let mut keep = |room: usize, frame| {
            if visited.len() == room {
                ControlFlow::Break(())
            } else {
                visited.push(frame);
                ControlFlow::Continue(())
            }
        };
        let few = Walker::new().for_each_frame_here(|frame| keep(3, frame));
        let all = Walker::new().for_each_frame_at(&registers, |frame| keep(256, frame));
        assert_eq!((few, all), (Ok(Stop::Short(Cause::BufferFull)), Ok(Stop::Complete)));
        assert!(has(&symbols(&visited[..1]), "5check"));
        assert_eq!(&visited[3..], walk(&registers, &mut buffer).unwrap().0);
    }
    init();
    on_main_and_other_threads(|| {
        descend(100, &mut || in_handler(0, &mut black_box(check as fn(_))))
    });
}

fn a_small_stack_is_enough_to_start() {
    let small = thread::Builder::new().stack_size(128 << 10).spawn(Stack::capture);
    assert_complete(&small.unwrap().join().unwrap().unwrap());
}

fn a_backtrace_crosses_a_signal_frame() {
    init();
    on_main_and_other_threads(|| {
        for flags in [0, libc::SA_ONSTACK] {
            let mut capture = Capture::new();
            label!("interrupted");
            let work = || in_handler(flags, &mut |_| _ = capture.here().unwrap());
            assert_eq!(alternate_stack_use(work) > 0, flags != 0);
            let stack = capture.to_stack();
            assert_complete(&stack);
            assert_order(&names(&stack), &["interrupted", "in_handler", "handler"]);
            let interrupted = stack.frames().iter().filter(|f| f.kind() == FrameKind::Instruction);
            assert!(interrupted.map(Frame::method).eq([Method::SignalFrame]));
        }
    });
}

fn a_context_and_its_copy_give_the_same_frames() {
    init();
    on_main_and_other_threads(|| {
        let (mut live, mut bytes) = ([Frame::default(); 128], vec![0; 256 << 10]);
        let (space, mut workspace) = (address_space(), Workspace::new());
        let options = WalkOptions::new();
        // Nothing else can hold a lock here, so this handler may allocate.
        in_handler(0, &mut |context| {
            let registers = unsafe { registers_from_context(context) };
            let (live, stop) = walk(&registers, &mut live).unwrap();
            assert_eq!((stop, live[0].kind()), (Stop::Complete, FrameKind::Instruction));
            assert!(has(&symbols(live), "in_handler"));

            let copy = copy_stack(&registers, &mut bytes);
            assert_eq!(copy.start(), registers.sp() - Native::RED_ZONE);
            assert!(copy.bytes().len() < 128 << 10, "it ends at the top");
            let memory = copy.memory();
            let later = space.walk(&memory, &registers, &mut workspace).with_options(options);
            assert_eq!(later.collect::<Vec<_>>(), live);

            let memory = LiveStack::new(&registers, &mut []);
            assert_eq!(space.walk(&memory, &registers, &mut workspace).collect::<Vec<_>>(), live);

            let mut few = [0; 256];
            let memory = copy_stack(&registers, &mut few).memory();
            let mut short = space.walk(&memory, &registers, &mut workspace);
            assert_eq!(
                short.fill(&mut [Frame::default(); 128]).1.cause(),
                Some(Cause::StackCopyEnded)
            );
        });
    });
}

fn junk_registers_never_fault() {
    static FLICKERING: AtomicUsize = AtomicUsize::new(0);
    const SIZE: usize = 64 << 10;
    fn try_junk() {
        let real = Stack::capture().unwrap();
        let bounds = stack_bounds::StackBounds::current().unwrap();
        let edges = [0, bounds.top(), bounds.bottom(), FLICKERING.load(Relaxed), usize::MAX];
        let mut near: Vec<_> = edges.map(|address| address as u64).into();
        near.extend(
            real.frames().iter().flat_map(|f| [f.address(), f.sp().lower_bound().unwrap()]),
        );
        near.extend(address_space().mappings().flat_map(|m| [m.range().start, m.range().end]));
        let mut seed = 0x2545_f491_4f6c_dd1d_u64;
        let mut junk = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let base = near[(seed >> 40) as usize % near.len()];
            match seed >> 61 {
                0 => seed,
                1..4 => base,
                4 => base.wrapping_add((seed >> 20) % 64).wrapping_sub(32),
                _ => base.wrapping_add((seed >> 20) % 0x8000).wrapping_sub(0x4000) & !3,
            }
        };
        let (mut buffer, mut copy, mut went_on) = ([Frame::default(); 64], [0; 512], 0);
        let rounds = if is_slow() { 1500 } else { 50_000 };
        for _ in 0..rounds {
            let mut registers = Registers::<Native>::new(junk(), junk());
            let others = Native::CALLEE_SAVED.iter().copied().chain(Native::LR);
            others.for_each(|register| registers.set(register, junk()));
            went_on += usize::from(walk(&registers, &mut buffer).unwrap().0.len() > 1);
            black_box(copy_stack(&registers, &mut copy));
        }
        assert!(went_on > 0, "the junk must be good enough to be followed");
    }

    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let page = unsafe { libc::mmap(ptr::null_mut(), SIZE, libc::PROT_NONE, flags, -1, 0) };
    FLICKERING.store(page.expose_provenance(), Relaxed);
    // Memory that goes away during a read is safe only where the kernel copies, so not emulated.
    if !is_emulated() {
        thread::spawn(|| {
            for access in [libc::PROT_READ, libc::PROT_NONE].into_iter().cycle() {
                let page = ptr::with_exposed_provenance_mut(FLICKERING.load(Relaxed));
                unsafe { libc::mprotect(page, SIZE, access) };
            }
        });
    }
    on_main_and_other_threads(try_junk);
}

fn nothing_is_allocated_from_the_first_walk_on() {
    init();
    on_main_and_other_threads(|| {
        let (mut capture, mut buffer, mut copy) =
            (Capture::new(), [Frame::default(); 64], [0; 4096]);
        label!("labelled");
        for round in 0..3 {
            // The capture then holds the only reference to an old world, outside the library.
            register_jit(JitRange::new(round + 16..round + 17, "changes the world"));
            let mut work = |context: *mut libc::c_void| {
                let registers = unsafe { registers_from_context(context) };
                backtrace(&mut buffer).unwrap();
                walk(&registers, &mut buffer).unwrap();
                copy_stack(&registers, &mut copy);
                assert_eq!(capture.at(&registers), Ok(Stop::Complete));
            };
            assert_eq!(allocator_calls(|| descend(300, &mut || in_handler(0, &mut work))), 0);
        }
    });
}

fn nested_walks_end_when_the_pool_is_empty() {
    struct Nesting(AtomicUsize, AtomicBool);
    fn walk_in_it() -> Result<(), Unavailable> {
        walk(&Registers::new(0x1000, 0x1000), &mut [Frame::default(); 2]).map(|_| ())
    }
    impl Unwinder<Native> for Nesting {
        type Scratch = ();

        fn step(&self, _: &mut Step<'_, Native>, _: &mut ()) -> Answer {
            self.0.fetch_add(1, Relaxed);
            if walk_in_it() == Err(Unavailable::Busy) && !self.1.swap(true, Relaxed) {
                // A walk on a spare stack has blocked it.
                mask(libc::SIG_UNBLOCK, libc::SIGPROF);
                raise(libc::SIGPROF);
            }
            Answer::Root
        }
    }
    let sampler = external();
    let nesting = Arc::new(Nesting(0.into(), false.into()));
    // SAFETY: only this test's own walks, outside any handler, come to that address.
    register_jit(unsafe { JitRange::new(0x1000..0x1010, "nests").with_unwinder(nesting.clone()) });
    let deep = thread::Builder::new().stack_size(64 << 20).spawn(walk_in_it);
    deep.unwrap().join().unwrap().unwrap();
    assert!(nesting.0.load(Relaxed) > 48 && nesting.1.load(Relaxed));
    assert_complete(&Stack::capture().unwrap());
    assert_eq!(sampler.stop().losses().busy(), 1);

    unregister_jit(0x1000..0x1001);
    assert_eq!(Arc::strong_count(&nesting), 1, "the unwinder has been dropped");
}

fn a_walk_in_a_handler_takes_little_stack() {
    init();
    let function = Function::compile(Style::Bare);
    register_jit(JitRange::new(function.range(), "analysed").with_bytes(function.code));
    let (space, mut capture) = (address_space(), Capture::new());
    let stride = if is_slow() { 20_004 } else { 204 };
    // Besides the true stack, a leaf at many addresses of all the code takes every slow path.
    let mut work = |context: *mut libc::c_void| {
        let mut registers = unsafe { registers_from_context(context) };
        capture.here().unwrap();
        for range in space.mappings().map(|mapping| mapping.range()).chain([function.range()]) {
            for address in range.step_by(stride) {
                registers.set(Native::PC, address);
                capture.at(&registers).unwrap();
            }
        }
    };
    let mut extra = |measure: fn(&mut dyn FnMut()) -> usize, flags| {
        let empty = measure(&mut || in_handler(flags, &mut |_| ()));
        measure(&mut || in_handler(flags, &mut work)) - empty
    };
    let alternate = extra(|work| alternate_stack_use(work), libc::SA_ONSTACK);
    let own = extra(own_stack_use, 0);
    println!("  a handler that walks uses {alternate} more bytes of an alternate stack");
    println!("  or {own} more of the thread's own");
    assert!(alternate <= 4096 && own <= 8192);
}

/// How far below this frame `work` writes.
#[inline(never)]
fn own_stack_use(work: &mut dyn FnMut()) -> usize {
    #[inline(never)]
    fn paint() -> usize {
        black_box(&mut [0xa5u8; 128 << 10]).as_ptr().expose_provenance()
    }
    let painted = paint() + 4096;
    work();
    let is_paint = |at| unsafe { ptr::with_exposed_provenance::<u8>(at).read_volatile() } == 0xa5;
    (painted..painted + (124 << 10)).skip_while(|&at| is_paint(at)).count()
}
