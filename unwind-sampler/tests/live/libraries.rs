//! Libraries that come and go, and the threads and fibers of C code.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::ops::ControlFlow;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, mem, ptr};

use unwind_core::{Cause, CodeMap, Method, Registers};
use unwind_sampler::*;

use crate::soak_workload;
use crate::soak_workload::finds_new_libraries;
use crate::support::*;

crate::cases![
    a_library_loaded_while_sampling_is_found,
    another_library_in_the_same_place_is_not_taken_for_the_old,
    a_new_library_is_walked_with_no_call_from_the_user,
    a_library_in_another_namespace_counts,
    a_library_with_no_file_has_its_exported_names,
    a_table_walker_notices_another_library,
    a_table_walker_meets_more_libraries_than_it_can_list,
    a_library_may_be_deleted_or_overwritten,
    threads_of_c_code_are_sampled,
    a_fiber_on_the_heap_is_walked,
    a_late_signal_is_harmless_after_dlclose,
    soak,
    soak_inside_a_library,
];

type Callback = extern "C" fn();

/// A build of the fixture, removed when dropped.
struct Fixture(PathBuf);

impl Fixture {
    /// Builds are kept, so that a machine with no compiler can be given those of an earlier run.
    fn build(variant: u32, flags: &[&str]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let key =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((include_str!("fixture.c"), flags));
        let kept = folder.join(format!("kept-fixture-{key:x}-{variant}.so"));
        let path = folder.join(format!("fixture-{}-{variant}.so", std::process::id()));
        if !kept.exists() {
            let status = Command::new(target_setting("LINKER").unwrap_or("cc".into()))
                .args(["-O2", "-shared", "-fPIC", "-pthread", &format!("-DVARIANT={variant}")])
                .args(flags)
                .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/fixture.c"))
                .arg("-o")
                .arg(&path)
                .status();
            assert!(status.expect("a C compiler").success());
            fs::rename(&path, &kept).unwrap();
        }
        fs::copy(kept, &path).unwrap();
        Self(path)
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_encoded_bytes()).unwrap()
}

struct Library(*mut c_void);

impl Library {
    fn open(path: &Path) -> Self {
        let handle = unsafe { libc::dlopen(c_path(path).as_ptr(), libc::RTLD_LAZY) };
        assert!(!handle.is_null(), "cannot load {}", path.display());
        Self(handle)
    }

    fn function<F>(&self, name: &str) -> F {
        let address = unsafe { libc::dlsym(self.0, CString::new(name).unwrap().as_ptr()) };
        assert!(!address.is_null());
        unsafe { mem::transmute_copy(&address) }
    }

    fn call_back(&self, callback: Callback) {
        self.function::<extern "C" fn(Callback)>("call_back")(callback);
    }

    fn call_on(&self, what: &str, stack: &mut [u128], callback: Callback) {
        let start = if stack.is_empty() { ptr::null_mut() } else { stack.as_mut_ptr() };
        let call: extern "C" fn(Callback, *mut u128, usize) =
            self.function(&format!("call_on_{what}"));
        call(callback, start, size_of_val(stack));
    }

    /// The stack in a call from the library, with the libraries as they were last noticed.
    fn stack(&self) -> Stack {
        thread_local!(static CAPTURE: RefCell<Capture> = RefCell::default());
        extern "C" fn capture() {
            CAPTURE.with_borrow_mut(|capture| capture.here().unwrap());
        }
        self.call_back(capture);
        CAPTURE.with_borrow(Capture::to_stack)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        unsafe { libc::dlclose(self.0) };
    }
}

#[inline(never)]
extern "C" fn burn_a_while() {
    burn(150);
    std::hint::black_box(());
}

fn last_burning(recording: &Recording) -> &Stack {
    let mut stacks = recording.samples().iter().map(Sample::stack);
    stacks.rfind(|stack| has(&names(stack), "burn_a_while")).expect("a sample")
}

fn a_library_loaded_while_sampling_is_found() {
    let fixture = Fixture::build(1, &[]);
    let sampler = Sampler::start(Options::new()).unwrap();
    Library::open(&fixture.0).call_back(burn_a_while);
    drop(fixture);
    // It is named although the library has gone.
    let recording = sampler.stop();
    assert_complete(last_burning(&recording));
    assert_order(&names(last_burning(&recording)), &["4main", "call_back", "burn_a_while"]);
}

fn another_library_in_the_same_place_is_not_taken_for_the_old() {
    let [old, new] = [1, 2].map(|variant| Fixture::build(variant, &["-Wl,--build-id"]));
    init();
    let library = Library::open(&old.0);
    let address: usize = library.function("call_back");
    init();
    assert_complete(&library.stack());
    drop(library);
    let mut buffer = [Frame::default(); 4];
    let in_the_gone = walk(&Registers::new(address as u64, 0), &mut buffer).unwrap();
    assert_eq!((in_the_gone.0.len(), in_the_gone.1), (0, Stop::Short(Cause::ModuleChanged)));

    for fixture in [&new, &old, &new] {
        let library = Library::open(&fixture.0);
        if !finds_new_libraries() {
            assert!(!library.stack().stop().is_complete());
            init();
        }
        let stack = library.stack();
        assert_complete(&stack);
        let path_of =
            |frame: &Frame| Some(stack.mapping_at(frame.lookup_address())?.module().path());
        assert!(
            stack
                .frames()
                .iter()
                .any(|frame| path_of(frame).unwrap().file_name() == fixture.0.file_name())
        );
    }
}

/// How many frames one `TableWalker` finds in a call from the library.
fn depth_by_tables(library: &Library) -> usize {
    thread_local!(static TAKEN: RefCell<(TableWalker, usize)> = RefCell::default());
    extern "C" fn take() {
        TAKEN.with_borrow_mut(|(walker, depth)| {
            let mut buffer = [Frame::default(); 64];
            assert_eq!(allocator_calls(|| *depth = walker.backtrace(&mut buffer).0.len()), 0);
        });
    }
    if !finds_new_libraries() {
        TAKEN.take();
    }
    library.call_back(take);
    TAKEN.with_borrow(|(_, depth)| *depth)
}

fn a_table_walker_notices_another_library() {
    let [old, new] =
        [1, 2].map(|variant| Fixture::build(variant, &["-funwind-tables", "-Wl,--build-id"]));
    let stacks = [&old, &new, &old].map(|fixture| depth_by_tables(&Library::open(&fixture.0)));
    // The two builds have frames of different sizes, so a stale rule would lose the rest.
    assert!(stacks[0] > 8 && stacks.iter().all(|&depth| depth == stacks[0]), "{stacks:?}");
}

fn a_table_walker_meets_more_libraries_than_it_can_list() {
    let original = Fixture::build(1, &["-funwind-tables", "-Wl,--build-id"]);
    let load_copy = |number: u32| {
        let copy = Fixture(original.0.with_extension(format!("{number}.so")));
        fs::copy(&original.0, &copy.0).unwrap();
        (Library::open(&copy.0), copy)
    };
    let copies: Vec<_> = (0..140).map(load_copy).collect();
    let stacks: Vec<_> = copies.iter().map(|(library, _)| depth_by_tables(library)).collect();
    assert!(stacks[0] > 8 && stacks.iter().all(|&depth| depth == stacks[0]), "{stacks:?}");
}

fn a_new_library_is_walked_with_no_call_from_the_user() {
    thread_local!(static TAKEN: RefCell<(Capture, Vec<Frame>)> = (Capture::new(), Vec::with_capacity(256)).into());
    extern "C" fn take() {
        TAKEN.with_borrow_mut(|(capture, frames)| {
            frames.clear();
            let calls = allocator_calls(|| {
                Walker::new()
                    .for_each_frame_here(|frame| {
                        frames.push(frame);
                        ControlFlow::Continue(())
                    })
                    .unwrap();
                capture.here().unwrap();
            });
            assert_eq!(calls, 0);
        });
    }
    let without_tables =
        ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,--build-id=none"];
    let fixtures = [Fixture::build(1, &["-funwind-tables"]), Fixture::build(2, &without_tables)];
    init();
    for fixture in &fixtures {
        let library = Library::open(&fixture.0);
        library.call_back(take);
        let (stack, frames) =
            TAKEN.with_borrow(|(capture, frames)| (capture.to_stack(), frames.clone()));
        assert_eq!(stack.stop().is_complete(), finds_new_libraries(), "{stack:?}");
        if finds_new_libraries() {
            assert_order(&names(&stack), &["4main", "no_call_from_the_user", "call_back", "4take"]);
            assert_eq!(frames.last(), stack.frames().last());
            assert!(stack.frames().iter().all(|frame| frame.method() != Method::FramePointer));
        }
    }
}

fn a_library_in_another_namespace_counts() {
    let fixture = Fixture::build(1, &[]);
    let handle =
        unsafe { libc::dlmopen(libc::LM_ID_NEWLM, c_path(&fixture.0).as_ptr(), libc::RTLD_NOW) };
    let library = Library(handle);
    let address: usize = library.function("call_back");
    assert!(address_space().mapping_at(address as u64).is_some());
    assert_complete(&library.stack());
    assert!(has(&names(&library.stack()), "call_back"));
}

fn a_library_with_no_file_has_its_exported_names() {
    let [deleted, copied] = [1, 2].map(|variant| Fixture::build(variant, &[]));
    let mut memory = unsafe { fs::File::from_raw_fd(libc::memfd_create(c"library".as_ptr(), 0)) };
    memory.write_all(&fs::read(&copied.0).unwrap()).unwrap();
    let in_memory = PathBuf::from(format!("/proc/self/fd/{}", memory.as_raw_fd()));
    let libraries = [Library::open(&deleted.0), Library::open(&in_memory)];
    drop((deleted, memory));
    for library in &libraries {
        let start =
            library.function::<usize>("call_back") as u64 & !u64::from(cfg!(target_arch = "arm"));
        assert_eq!(address_space().function_at(start).map(|function| function.start), Some(start));
        assert_complete(&library.stack());
        #[cfg(feature = "profile")]
        assert!(
            library
                .stack()
                .names(&mut unwind_profile::Symbolizer::new())
                .contains(&"call_back".into())
        );
    }
}

fn a_library_may_be_deleted_or_overwritten() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let [first, other] = [1, 3].map(|variant| Fixture::build(variant, &[build_id]));
        let library = Library::open(&first.0);
        fs::rename(&other.0, &first.0).unwrap();
        init();
        assert_complete(&library.stack());
        drop(library);
        init();
    }
    let fixture = Fixture::build(2, &[]);
    let library = Library::open(&fixture.0);
    init();
    let (stack, address) = (library.stack(), library.function::<usize>("spin"));
    drop(library);
    fs::write(&fixture.0, "").unwrap();
    walk(&Registers::new(address as u64, 0), &mut [Frame::default(); 4]).unwrap();
    assert!(has(&names(&stack), "call_back"));
}

fn threads_of_c_code_are_sampled() {
    let library = Library::open(&Fixture::build(1, &[]).0);
    let sampler = Sampler::start(Options::new()).unwrap();
    for stack in [&mut [][..], &mut vec![0; 32 << 10]] {
        library.call_on("thread", stack, burn_a_while);
        assert_complete(last_burning(&sampler.take()));
    }
}

fn a_fiber_on_the_heap_is_walked() {
    extern "C" fn fiber() {
        descend(100, &mut || burn_a_while());
    }
    let library = Library::open(&Fixture::build(1, &[]).0);
    let sampler = Sampler::start(Options::new()).unwrap();
    library.call_on("fiber", &mut vec![u128::MAX / 3; 16 << 10], fiber);
    let recording = sampler.stop();
    let names = names(last_burning(&recording));
    assert_eq!(names.iter().filter(|name| name.contains("7descend")).count(), 101, "{names:#?}");
    assert!(!has(&names, "4main"), "{names:#?}");
}

fn soak() {
    assert!(soak_workload::run(Some(&c_path(&Fixture::build(1, &[]).0))));
}

fn soak_library() -> Library {
    let path = std::env::current_exe().unwrap().with_file_name("../examples/libsoak_library.so");
    assert!(path.exists(), "run `cargo test` without `--test`, which builds {}", path.display());
    Library::open(&path)
}

fn soak_inside_a_library() {
    let (library, fixture) = (soak_library(), Fixture::build(1, &[]));
    let soak: extern "C" fn(*const c_char) -> bool = library.function("soak");
    assert!(soak(c_path(&fixture.0).as_ptr()));
}

fn a_late_signal_is_harmless_after_dlclose() {
    soak_library().function::<extern "C" fn()>("start_and_stop")();
    raise(libc::SIGPROF);
}
