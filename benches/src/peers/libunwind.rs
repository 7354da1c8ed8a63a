//! libunwind's `unw_backtrace`, its fastest way, with a cache for each thread.

use std::ffi::{CStr, c_int, c_void};
use std::hint::black_box;
use std::mem::transmute;

use super::interface::{MAX_FRAMES, Tracer};

type Backtrace = unsafe extern "C" fn(*mut u64, c_int) -> c_int;
type SetCachingPolicy = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;
const CACHE_PER_THREAD: c_int = 2;

struct Libunwind {
    backtrace: Backtrace,
    addresses: Vec<u64>,
}

pub(super) fn tracer() -> Result<Box<dyn Tracer>, &'static str> {
    const MISSING: &str = "needs libunwind.so.8";
    // SAFETY: the names and types are those of `libunwind.h`. The library is opened privately,
    // since linking it would replace libgcc's `_Unwind_Backtrace` with its own.
    unsafe {
        let library = libc::dlopen(c"libunwind.so.8".as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if library.is_null() {
            return Err(MISSING);
        }
        let symbol = |name: &CStr| {
            Some(libc::dlsym(library, name.as_ptr())).filter(|s| !s.is_null()).ok_or(MISSING)
        };
        let set_policy =
            transmute::<*mut c_void, SetCachingPolicy>(symbol(c"_ULx86_64_set_caching_policy")?);
        set_policy(*symbol(c"_ULx86_64_local_addr_space")?.cast(), CACHE_PER_THREAD);
        let backtrace = transmute::<*mut c_void, Backtrace>(symbol(c"unw_backtrace")?);
        Ok(Box::new(Libunwind { backtrace, addresses: vec![0; MAX_FRAMES] }))
    }
}

impl Tracer for Libunwind {
    #[inline(never)]
    fn trace(&mut self, depth: usize) -> usize {
        // SAFETY: the buffer holds `depth` addresses.
        black_box(unsafe { (self.backtrace)(self.addresses[..depth].as_mut_ptr(), depth as c_int) })
            as usize
    }

    fn address(&self, index: usize) -> u64 {
        self.addresses[index]
    }
}
