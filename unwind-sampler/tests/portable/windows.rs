//! What only Windows has.

use std::cell::Cell;
use std::ffi::c_void;
use std::hint::black_box;
use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, mem, ptr, thread};

use unwind_sampler::unwind_core::{Method, Registers};
use unwind_sampler::*;
use windows_sys::Win32::Foundation::{FreeLibrary, HMODULE};
use windows_sys::Win32::System::Diagnostics::Debug::{
    RtlAddFunctionTable, RtlCaptureStackBackTrace,
};
use windows_sys::Win32::System::LibraryLoader::{GetProcAddress, LoadLibraryW};
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::{ConvertThreadToFiber, CreateFiber, SwitchToFiber};

use super::codegen::{Function, make_executable};
use super::support::*;

pub(super) struct Library(HMODULE);

impl Library {
    pub(super) fn path() -> PathBuf {
        env::var_os("TEST_LIBRARY").expect("the path of library.c's DLL").into()
    }

    pub(super) fn load(path: &Path) -> Self {
        let wide: Vec<_> = path.as_os_str().encode_wide().chain([0]).collect();
        Self(unsafe { LoadLibraryW(wide.as_ptr()) })
    }

    pub(super) fn call(&self, callback: fn()) {
        thread_local!(static CALLBACK: Cell<fn()> = const { Cell::new(|| ()) });
        extern "C" fn called_back() {
            CALLBACK.get()();
            black_box(());
        }
        CALLBACK.set(callback);
        let function = unsafe { GetProcAddress(self.0, c"in_the_library".as_ptr().cast()) };
        let function: extern "C" fn(extern "C" fn()) = unsafe { mem::transmute(function.unwrap()) };
        function(called_back);
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        assert_ne!(unsafe { FreeLibrary(self.0) }, 0);
    }
}

/// The callers of the function that calls this. Wine goes on past the root, with a null.
#[inline(never)]
fn callers_by_the_system() -> Vec<u64> {
    let mut addresses = [ptr::null_mut(); 128];
    unsafe { RtlCaptureStackBackTrace(2, 128, addresses.as_mut_ptr(), ptr::null_mut()) };
    addresses.iter().map(|it| it.addr() as u64).take_while(|&address| address != 0).collect()
}

#[inline(never)]
fn compare_with_the_system() {
    let mut buffer = [Frame::default(); 128];
    init();
    let (frames, stop) = backtrace(&mut buffer).unwrap();
    let ours: Vec<_> = frames[1..].iter().map(Frame::address).collect();
    assert_eq!((ours, stop), (callers_by_the_system(), Stop::Complete));
}

#[test]
#[ignore = "needs TEST_LIBRARY"]
fn a_backtrace_is_that_of_the_system() {
    compare_with_the_system();
    Library::load(&Library::path()).call(compare_with_the_system);
    [1, 2].sort_by(|one: &i32, other| {
        compare_with_the_system();
        one.cmp(other)
    });
}

#[test]
fn a_sample_at_a_call_has_the_callers_that_the_system_gives() {
    #[inline(never)]
    fn wait_here(callers: &std::sync::Mutex<Vec<u64>>) {
        *callers.lock().unwrap() = callers_by_the_system();
        thread::sleep(Duration::from_millis(50));
        black_box(());
    }
    let (_turn, callers) = (take_turn(), Default::default());
    let samples = samples_of(Clock::Wall, 200, || wait_here(&callers));
    let callers = callers.into_inner().unwrap();
    let within = samples
        .iter()
        .map(Sample::stack)
        .filter(|it| names(it).iter().any(|name| name.ends_with("wait_here")));
    let addresses: Vec<Vec<_>> =
        within.map(|stack| stack.frames().iter().map(Frame::address).collect()).collect();
    assert!(
        addresses.len() > 100 && addresses.iter().all(|it| it.ends_with(&callers)),
        "{callers:x?} {addresses:x?}"
    );
}

#[test]
#[ignore = "needs TEST_LIBRARY"]
fn a_library_is_found_at_once_and_its_file_is_let_go() {
    let (_turn, path) =
        (take_turn(), env::temp_dir().join(format!("library-{}.dll", std::process::id())));
    fs::copy(Library::path(), &path).unwrap();
    let samples = samples_of(Clock::Wall, 300, || Library::load(&path).call(|| spin(100_000_000)));
    fs::remove_file(&path).unwrap();
    let within = samples
        .iter()
        .map(Sample::stack)
        .filter(|it| names(it).iter().any(|name| name.ends_with("spin")));
    let depths: Vec<_> =
        within.map(|stack| depth_in(&["in_the_library", "called_back"], stack)).collect();
    assert!(depths.len() > 50 && depths.iter().all(|&depth| depth == 2), "{depths:?}");
}

#[test]
fn a_function_table_leads_through_code_that_never_shows_a_return() {
    extern "C" fn called_by_it(count: usize) -> usize {
        spin(count);
        black_box(0)
    }
    #[rustfmt::skip]
    let image = make_executable(&[
        0x53, 0x48, 0x83, 0xec, 48,             // push rbx; sub rsp, 48
        0x48, 0x8d, 0x1d, 4, 0, 0, 0,           // lea rbx, the epilogue
        0xff, 0xd2, 0xff, 0xe3,                 // call rdx; jmp rbx
        0x48, 0x83, 0xc4, 48, 0x5b, 0xc3, 0, 0, // add rsp, 48; pop rbx; ret
        1, 5, 2, 0, 5, 0x52, 1, 0x30,           // The unwind record
        0, 0, 0, 0, 22, 0, 0, 0, 24, 0, 0, 0,   // The table
    ]);
    assert!(unsafe {
        RtlAddFunctionTable(image[32..].as_ptr().cast(), 1, image.as_ptr().addr() as u64)
    });
    let (_turn, function) = (take_turn(), Function { code: &image[..22] });
    for name in ["[jit code]", "registered"] {
        let samples = samples_of(Clock::Wall, 200, || {
            (0..1000).for_each(|_| _ = black_box(function.call(1, called_by_it)))
        });
        let mut steps = 0;
        for stack in samples.iter().map(Sample::stack) {
            depth_in(&[name, "called_by_it"], stack);
            for pair in
                stack.frames().windows(2).filter(|it| function.range().contains(&it[0].address()))
            {
                assert_eq!((pair[1].method(), pair[1].is_guessed()), (Method::Pe, false));
                steps += 1;
            }
        }
        assert!(steps > 20, "{steps}");
        register_jit(JitRange::new(function.range(), "registered"));
    }
}

fn protection(address: *const c_void) -> u32 {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    unsafe { VirtualQuery(address, &mut region, size_of_val(&region)) };
    region.Protect
}

#[test]
fn a_walk_leaves_a_guard_page_alone() {
    let page = unsafe { VirtualAlloc(ptr::null(), 4096, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD) };
    init();
    let registers = Registers::new(registers_here().pc(), page.addr() as u64 + 64);
    assert!(!walk(&registers, &mut [Frame::default(); 8]).unwrap().1.is_complete());
    assert!(copy_stack(&registers, &mut [0; 256]).bytes().is_empty());
    assert_eq!(protection(page), PAGE_READWRITE | PAGE_GUARD);
}

#[test]
fn a_stack_pointer_in_a_guard_page_is_sampled() {
    let (_turn, size) = (take_turn(), 16 << 10);
    let stack = unsafe { VirtualAlloc(ptr::null(), size, MEM_COMMIT, PAGE_READWRITE) };
    assert_ne!(
        unsafe {
            VirtualProtect(
                stack.byte_add(size - 4096 * 2),
                4096,
                PAGE_READWRITE | PAGE_GUARD,
                &mut 0,
            )
        },
        0
    );
    // mov rax, rsp; mov rsp, rdx; 1: dec rcx; jnz 1b; mov rsp, rax; ret
    let code = make_executable(&[
        0x48, 0x89, 0xe0, 0x48, 0x89, 0xd4, 0x48, 0xff, 0xc9, 0x75, 0xfb, 0x48, 0x89, 0xc4, 0xc3,
    ]);
    let spin_at: extern "C" fn(usize, usize) = unsafe { mem::transmute(code.as_ptr()) };
    let sp = stack.addr() + size - 4096 - 64;
    let samples = samples_of(Clock::Wall, 50, || spin_at(10_000_000, sp));
    assert!(samples.iter().any(|it| it.stack().frames()[0].sp().exact() == Some(sp as u64)));
    assert_eq!(protection(stack.with_addr(sp)), PAGE_READWRITE | PAGE_GUARD);
}

#[test]
fn a_fiber_has_a_root() {
    unsafe extern "system" fn in_the_fiber(resumer: *mut c_void) {
        loop {
            spin(100_000);
            unsafe { SwitchToFiber(resumer) };
        }
    }
    thread_local!(static FIBER: usize = unsafe { CreateFiber(0, Some(in_the_fiber), ConvertThreadToFiber(ptr::null())) }.expose_provenance());
    let _turn = take_turn();
    let samples = samples_of(Clock::Wall, 100, || unsafe {
        SwitchToFiber(ptr::with_exposed_provenance(FIBER.with(|it| *it)))
    });
    let within = samples
        .iter()
        .map(Sample::stack)
        .filter(|it| names(it).iter().any(|name| name.ends_with("spin")));
    let depths: Vec<_> = within.map(|stack| depth_in(&["in_the_fiber"], stack)).collect();
    assert!(depths.len() > 50 && !depths.contains(&0));
}

#[test]
fn the_process_can_exit_while_it_is_sampled() {
    if env::var_os("EXIT_WHILE_SAMPLED").is_some() {
        let sampler = start(Clock::Wall);
        sampler.select(ThreadId::current()).unwrap();
        gather(&sampler, 1, |_| true);
        std::process::exit(7);
    }
    let _turn = take_turn();
    for _ in 0..5 {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--quiet", "can_exit"]).env("EXIT_WHILE_SAMPLED", "1");
        let (began, mut child) =
            (Instant::now(), command.stdout(std::process::Stdio::null()).spawn().unwrap());
        while child.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(10));
        }
        let _ = child.kill();
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn there_is_no_external_clock() {
    let refusal = Sampler::start(Options::new().with_clock(Clock::External)).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "cannot sample by an external clock: that needs the signals of Linux"
    );
}

#[test]
fn a_walk_that_reads_code_takes_a_bounded_part_of_the_stack() {
    const ROOM: usize = 2 << 20;
    const PAINT: u8 = 0xa5;
    #[inline(never)]
    fn paint() -> usize {
        black_box(&mut [PAINT; ROOM]).as_ptr().expose_provenance()
    }
    extern "C" fn walk_here(_: usize) -> usize {
        assert!(backtrace(&mut [Frame::default(); 32]).unwrap().1.is_complete());
        black_box(0)
    }
    let measure = || {
        let function = Function::compile(super::codegen::Style::Bare);
        init();
        let bottom = paint();
        function.call(1, walk_here);
        let is_painted = |at: &usize| unsafe { ptr::with_exposed_provenance::<u8>(*at).read_volatile() } == PAINT;
        ROOM - (bottom..bottom + ROOM).take_while(is_painted).count()
    };
    let used = thread::Builder::new().stack_size(2 * ROOM).spawn(measure).unwrap().join().unwrap();
    println!("{} KiB", used >> 10);
    assert!(used < if cfg!(debug_assertions) { 512 << 10 } else { 64 << 10 }, "{used}");
}
