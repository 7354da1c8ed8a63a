//! elfutils' libdw, driven as perf drives it: one `Dwfl` for the process, and callbacks for a sample.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr::{self, null_mut};

use unwind_core::{Register, X86_64};

use super::interface::{Library, MAX_FRAMES, Replayer};
use super::library::SharedLibrary;
use crate::recordings::Sample;

pub(super) const LIBDW: &str = "libdw.so.1";

type Handle = *mut c_void;
type EachFrame = unsafe extern "C" fn(frame: Handle, state: *mut State) -> c_int;

/// `Dwfl_Callbacks` that find no further file.
static FILE_CALLBACKS: [Option<extern "C" fn() -> c_int>; 4] = [None, Some(no_file), None, None];

extern "C" fn no_file() -> c_int {
    -1
}

/// `Dwfl_Thread_Callbacks`
#[repr(C)]
struct ThreadCallbacks {
    next_thread: extern "C" fn() -> c_int,
    get_thread: unsafe extern "C" fn(Handle, c_int, *mut State, &mut *mut State) -> bool,
    read: unsafe extern "C" fn(Handle, u64, &mut u64, *mut State) -> bool,
    set_registers: unsafe extern "C" fn(Handle, *mut State) -> bool,
    detach: [usize; 2],
}

static THREAD_CALLBACKS: ThreadCallbacks =
    ThreadCallbacks { next_thread: no_file, get_thread, read, set_registers, detach: [0; 2] };

/// The functions of `libdwfl.h`.
struct Api {
    begin: unsafe extern "C" fn(*const c_void) -> Handle,
    end: unsafe extern "C" fn(Handle),
    report_elf:
        unsafe extern "C" fn(Handle, *const c_char, *const c_char, c_int, u64, bool) -> Handle,
    report_end: unsafe extern "C" fn(Handle, Handle, Handle) -> c_int,
    attach: unsafe extern "C" fn(Handle, Handle, c_int, &ThreadCallbacks, *mut State) -> bool,
    frames: unsafe extern "C" fn(Handle, c_int, EachFrame, *mut State) -> c_int,
    registers: unsafe extern "C" fn(Handle, c_int, c_uint, *const u64) -> bool,
    frame_pc: unsafe extern "C" fn(Handle, &mut u64, *mut bool) -> bool,
}

/// What the callbacks get.
struct State {
    api: Api,
    sample: *const Sample<X86_64>,
    addresses: Vec<u64>,
}

struct Libdw {
    dwfl: Handle,
    /// A leaked box, since libdw keeps its address.
    state: *mut State,
    libraries: Vec<Library>,
}

pub(super) fn replayer(libraries: &[Library]) -> Box<dyn Replayer<X86_64>> {
    let library = SharedLibrary::open(LIBDW).unwrap();
    // SAFETY: the names and types are those of `libdwfl.h`.
    let api = unsafe {
        Api {
            begin: library.symbol(c"dwfl_begin").unwrap(),
            end: library.symbol(c"dwfl_end").unwrap(),
            report_elf: library.symbol(c"dwfl_report_elf").unwrap(),
            report_end: library.symbol(c"dwfl_report_end").unwrap(),
            attach: library.symbol(c"dwfl_attach_state").unwrap(),
            frames: library.symbol(c"dwfl_getthread_frames").unwrap(),
            registers: library.symbol(c"dwfl_thread_state_registers").unwrap(),
            frame_pc: library.symbol(c"dwfl_frame_pc").unwrap(),
        }
    };
    let state = State { api, sample: ptr::null(), addresses: Vec::with_capacity(MAX_FRAMES) };
    let state = Box::into_raw(Box::new(state));
    let mut libdw = Libdw { dwfl: null_mut(), state, libraries: libraries.to_vec() };
    libdw.reset();
    Box::new(libdw)
}

impl Replayer<X86_64> for Libdw {
    fn reset(&mut self) {
        // SAFETY: the calls are in the order that `libdwfl.h` asks for. `dwfl_end` accepts null.
        unsafe {
            let api = &(*self.state).api;
            (api.end)(self.dwfl);
            self.dwfl = (api.begin)(FILE_CALLBACKS.as_ptr().cast());
            for (path, bias) in &self.libraries {
                let path = CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
                (api.report_elf)(self.dwfl, path.as_ptr(), path.as_ptr(), -1, *bias, true);
            }
            (api.report_end)(self.dwfl, null_mut(), null_mut());
            assert!((api.attach)(self.dwfl, null_mut(), 1, &THREAD_CALLBACKS, self.state));
        }
    }

    fn unwind(&mut self, sample: &Sample<X86_64>) -> usize {
        // SAFETY: the sample outlives the call, and only the callbacks use the state meanwhile.
        unsafe {
            let state = &mut *self.state;
            state.sample = sample;
            state.addresses.clear();
            (state.api.frames)(self.dwfl, 1, each_frame, self.state);
            (*self.state).addresses.len()
        }
    }

    fn address(&self, index: usize) -> u64 {
        // SAFETY: no walk is under way.
        unsafe { &*self.state }.addresses[index]
    }
}

unsafe extern "C" fn get_thread(
    _: Handle,
    _: c_int,
    state: *mut State,
    of_thread: &mut *mut State,
) -> bool {
    *of_thread = state;
    true
}

unsafe extern "C" fn read(_: Handle, address: u64, value: &mut u64, state: *mut State) -> bool {
    // SAFETY: `unwind` has set the sample.
    let Sample { registers, stack } = unsafe { &*(*state).sample };
    let word =
        stack.get(address.wrapping_sub(registers.sp()) as usize..).and_then(<[u8]>::first_chunk);
    word.map(|word| *value = u64::from_le_bytes(*word)).is_some()
}

unsafe extern "C" fn set_registers(thread: Handle, state: *mut State) -> bool {
    // SAFETY: `unwind` has set the sample, and the array has as many values as are claimed.
    unsafe {
        let registers = &(*(*state).sample).registers;
        let values: [u64; 17] =
            std::array::from_fn(|it| registers.get(Register::new(it as u16)).unwrap_or(0));
        ((*state).api.registers)(thread, 0, 17, values.as_ptr())
    }
}

unsafe extern "C" fn each_frame(frame: Handle, state: *mut State) -> c_int {
    // SAFETY: libdw passes its own frame, and the state that `unwind` gave it.
    let (mut address, state) = (0, unsafe { &mut *state });
    // SAFETY: as above. Without the last argument, libdw does not unwind a frame ahead.
    let is_known = unsafe { (state.api.frame_pc)(frame, &mut address, null_mut()) };
    state.addresses.extend(is_known.then_some(address));
    c_int::from(!is_known || state.addresses.len() == MAX_FRAMES)
}
