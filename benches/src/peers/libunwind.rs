//! libunwind's local API: from libunwind itself or our drop-in, with a cache for each thread, or from LLVM.

use std::ffi::c_int;
use std::hint::black_box;
use std::mem::MaybeUninit;

use super::interface::{MAX_FRAMES, Tracer};
use super::library::SharedLibrary;

pub(crate) const LIBUNWIND: &str = "libunwind.so.8";

const CACHE_PER_THREAD: c_int = 2;
const INSTRUCTION_POINTER: c_int = 16;

type WholeStack = unsafe extern "C" fn(*mut u64, c_int) -> c_int;
type Context = MaybeUninit<libc::ucontext_t>;
type Cursor = MaybeUninit<[u64; 127]>;

/// The functions of one library.
#[derive(Clone, Copy)]
pub(crate) struct LocalApi {
    backtrace: Option<WholeStack>,
    get_context: unsafe extern "C" fn(&mut Context) -> c_int,
    init_local: unsafe extern "C" fn(&mut Cursor, &mut Context) -> c_int,
    step: unsafe extern "C" fn(&mut Cursor) -> c_int,
    get_register: unsafe extern "C" fn(&mut Cursor, c_int, &mut u64) -> c_int,
}

impl LocalApi {
    pub(crate) fn open(path: &str) -> Option<Self> {
        let library = SharedLibrary::open(path)?;
        // SAFETY: the names and types are those of `libunwind.h`.
        unsafe {
            let set_policy: unsafe extern "C" fn(usize, c_int) -> c_int =
                library.symbol(c"_ULx86_64_set_caching_policy")?;
            set_policy(*library.symbol::<&usize>(c"_ULx86_64_local_addr_space")?, CACHE_PER_THREAD);
            Some(Self {
                backtrace: Some(library.symbol(c"unw_backtrace")?),
                get_context: library.symbol(c"_Ux86_64_getcontext")?,
                init_local: library.symbol(c"_ULx86_64_init_local")?,
                step: library.symbol(c"_ULx86_64_step")?,
                get_register: library.symbol(c"_ULx86_64_get_reg")?,
            })
        }
    }

    /// `unw_backtrace`, which is libunwind's fastest way.
    pub(crate) fn backtrace(self) -> Box<dyn Tracer> {
        Box::new(Backtrace { backtrace: self.backtrace.unwrap(), addresses: vec![0; MAX_FRAMES] })
    }

    /// `unw_get_reg` and `unw_step` in turn, as gperftools has it.
    pub(crate) fn step_loop(self) -> Box<dyn Tracer> {
        Box::new(StepLoop { api: self, addresses: vec![0; MAX_FRAMES] })
    }
}

/// LLVM's libunwind has no cache of rules, and no faster way than this loop.
pub(super) fn llvm_tracer() -> Result<Box<dyn Tracer>, &'static str> {
    let open = |library: SharedLibrary| {
        // SAFETY: the names and types are those of LLVM's `libunwind.h`, whose context and cursor are
        // no larger than these.
        unsafe {
            Some(LocalApi {
                backtrace: None,
                get_context: library.symbol(c"unw_getcontext")?,
                init_local: library.symbol(c"unw_init_local")?,
                step: library.symbol(c"unw_step")?,
                get_register: library.symbol(c"unw_get_reg")?,
            })
        }
    };
    let api = SharedLibrary::open("libunwind.so.1").and_then(open);
    api.map(LocalApi::step_loop).ok_or("needs LLVM's libunwind.so.1")
}

/// glibc's `backtrace`, which has the signature of `unw_backtrace`.
pub(super) fn glibc_tracer() -> Result<Box<dyn Tracer>, &'static str> {
    // SAFETY: that is its type in `execinfo.h`.
    let backtrace =
        SharedLibrary::open("libc.so.6").and_then(|it| unsafe { it.symbol(c"backtrace") });
    Ok(Box::new(Backtrace {
        backtrace: backtrace.ok_or("needs glibc")?,
        addresses: vec![0; MAX_FRAMES],
    }))
}

pub(super) fn tracer() -> Result<Box<dyn Tracer>, &'static str> {
    LocalApi::open(LIBUNWIND).map(LocalApi::backtrace).ok_or("needs libunwind.so.8")
}

struct Backtrace {
    backtrace: WholeStack,
    addresses: Vec<u64>,
}

impl Tracer for Backtrace {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        let buffer = self.addresses[..depth].as_mut_ptr();
        // SAFETY: the buffer holds `depth` addresses.
        black_box(unsafe { (self.backtrace)(buffer, depth as c_int) }) as usize
    }

    fn address(&self, index: usize) -> u64 {
        self.addresses[index]
    }
}

struct StepLoop {
    api: LocalApi,
    addresses: Vec<u64>,
}

impl Tracer for StepLoop {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        let (mut context, mut cursor) = (Context::uninit(), Cursor::uninit());
        let mut count = 0;
        // SAFETY: each call fills in what the next one reads.
        unsafe {
            (self.api.get_context)(&mut context);
            (self.api.init_local)(&mut cursor, &mut context);
            loop {
                (self.api.get_register)(
                    &mut cursor,
                    INSTRUCTION_POINTER,
                    &mut self.addresses[count],
                );
                count += 1;
                if count == depth || (self.api.step)(&mut cursor) <= 0 {
                    return count;
                }
            }
        }
    }

    fn address(&self, index: usize) -> u64 {
        self.addresses[index]
    }
}
