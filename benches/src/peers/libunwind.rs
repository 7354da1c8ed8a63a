//! libunwind's local API, from libunwind itself or from our drop-in, with a cache for each thread.

use std::ffi::{CStr, CString, c_int, c_void};
use std::hint::black_box;
use std::mem::{MaybeUninit, transmute_copy};

use super::interface::{MAX_FRAMES, Tracer};

pub(crate) const LIBUNWIND: &str = "libunwind.so.8";

const CACHE_PER_THREAD: c_int = 2;
const INSTRUCTION_POINTER: c_int = 16;

type Context = MaybeUninit<libc::ucontext_t>;
type Cursor = MaybeUninit<[u64; 127]>;

/// The functions of one library.
#[derive(Clone, Copy)]
pub(crate) struct LocalApi {
    backtrace: unsafe extern "C" fn(*mut u64, c_int) -> c_int,
    get_context: unsafe extern "C" fn(&mut Context) -> c_int,
    init_local: unsafe extern "C" fn(&mut Cursor, &mut Context) -> c_int,
    step: unsafe extern "C" fn(&mut Cursor) -> c_int,
    get_register: unsafe extern "C" fn(&mut Cursor, c_int, &mut u64) -> c_int,
}

impl LocalApi {
    pub(crate) fn open(path: &str) -> Option<Self> {
        /// `T` must be a pointer to what the name stands for.
        unsafe fn symbol<T>(library: *mut c_void, name: &CStr) -> Option<T> {
            // SAFETY: the caller's promise.
            unsafe {
                libc::dlsym(library, name.as_ptr()).as_mut().map(|found| transmute_copy(&found))
            }
        }
        // SAFETY: the names and types are those of `libunwind.h`. The library is opened privately,
        // since linking it would replace libgcc's `_Unwind_Backtrace` with its own.
        unsafe {
            let path = CString::new(path).ok()?;
            let library =
                libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL).as_mut()?;
            let set_policy: unsafe extern "C" fn(usize, c_int) -> c_int =
                symbol(library, c"_ULx86_64_set_caching_policy")?;
            set_policy(
                *symbol::<&usize>(library, c"_ULx86_64_local_addr_space")?,
                CACHE_PER_THREAD,
            );
            Some(Self {
                backtrace: symbol(library, c"unw_backtrace")?,
                get_context: symbol(library, c"_Ux86_64_getcontext")?,
                init_local: symbol(library, c"_ULx86_64_init_local")?,
                step: symbol(library, c"_ULx86_64_step")?,
                get_register: symbol(library, c"_ULx86_64_get_reg")?,
            })
        }
    }

    /// `unw_backtrace`, which is libunwind's fastest way.
    pub(crate) fn backtrace(self) -> Box<dyn Tracer> {
        Box::new(Backtrace { api: self, addresses: vec![0; MAX_FRAMES] })
    }

    /// `unw_get_reg` and `unw_step` in turn, as gperftools has it.
    pub(crate) fn step_loop(self) -> Box<dyn Tracer> {
        Box::new(StepLoop { api: self, addresses: vec![0; MAX_FRAMES] })
    }
}

pub(super) fn tracer() -> Result<Box<dyn Tracer>, &'static str> {
    LocalApi::open(LIBUNWIND).map(LocalApi::backtrace).ok_or("needs libunwind.so.8")
}

struct Backtrace {
    api: LocalApi,
    addresses: Vec<u64>,
}

impl Tracer for Backtrace {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        let buffer = self.addresses[..depth].as_mut_ptr();
        // SAFETY: the buffer holds `depth` addresses.
        black_box(unsafe { (self.api.backtrace)(buffer, depth as c_int) }) as usize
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
