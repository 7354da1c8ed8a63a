//! The loaded images. They are found in the address space, so the loader's lock is not needed.

use std::ffi::{OsString, c_void};
use std::ops::Range;
use std::os::windows::ffi::OsStringExt;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use windows_sys::Win32::Foundation::NTSTATUS;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Memory::{
    MEM_IMAGE, PAGE_EXECUTE, PAGE_EXECUTE_READ, PAGE_EXECUTE_READWRITE, PAGE_EXECUTE_WRITECOPY,
};
use windows_sys::Win32::System::ProcessStatus::K32GetModuleFileNameExW;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::memory::Region;
use crate::os::interface::{Image, LoadedCode};
use crate::os::memory;

type Notice = extern "system" fn(reason: u32, data: *const c_void, context: *mut c_void);
windows_link::link!("ntdll.dll" "system" fn LdrRegisterDllNotification(flags: u32, notice: Notice, context: *mut c_void, cookie: *mut *mut c_void) -> NTSTATUS);

/// Where the DOS header gives the offset of the PE header, and where that gives the image's size.
const PE_OFFSET: usize = 0x3c;
const SIZE_OF_IMAGE: usize = 0x50;
const LONGEST_PATH: usize = 32_768;

static GENERATION: AtomicU64 = AtomicU64::new(1);

pub(crate) struct Process;

impl LoadedCode for Process {
    #[inline]
    fn generation() -> u64 {
        GENERATION.load(SeqCst)
    }

    fn images() -> Vec<Image> {
        ask_for_notices();
        let system = std::env::var("SystemRoot").map(|folder| folder.to_lowercase());
        let mut buffer = vec![0; LONGEST_PATH];
        let image = |Region(header)| {
            let (start, room) = (header.BaseAddress.addr(), buffer.as_mut_ptr());
            // SAFETY: the buffer has that size. This fails for an image that is only mapped, not loaded.
            let length = unsafe {
                K32GetModuleFileNameExW(
                    GetCurrentProcess(),
                    header.BaseAddress,
                    room,
                    LONGEST_PATH as u32,
                )
            };
            let path = OsString::from_wide(buffer.get(..length as usize).filter(|_| length > 0)?);
            let word = |address| memory::read_array(address).map(u32::from_le_bytes);
            let mark = start + word(start + PE_OFFSET)? as usize;
            let range = start as u64..start as u64 + u64::from(word(mark + SIZE_OF_IMAGE)?);
            let is_systems = system
                .as_ref()
                .is_ok_and(|it| path.to_string_lossy().to_lowercase().starts_with(it));
            Some(Image { range, mark, path: path.into(), is_systems })
        };
        let is_header =
            |Region(it): &Region| it.Type == MEM_IMAGE && it.BaseAddress == it.AllocationBase;
        Region::all_from(0).filter(is_header).filter_map(image).collect()
    }

    fn executable_memory() -> Vec<Range<u64>> {
        let any =
            PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
        let code = Region::all_from(0)
            .filter(|region| region.is_readable() && region.0.Protect & any != 0);
        code.map(|region| region.range().start as u64..region.range().end as u64).collect()
    }
}

fn ask_for_notices() {
    extern "system" fn notice(_: u32, _: *const c_void, _: *mut c_void) {
        GENERATION.fetch_add(1, SeqCst);
    }
    static HAS_ASKED: AtomicBool = AtomicBool::new(false);
    if !HAS_ASKED.swap(true, SeqCst) {
        let pin = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: the function stays for good, since the image that holds it is pinned first.
        unsafe {
            GetModuleHandleExW(pin, notice as *const u16, &mut ptr::null_mut());
            LdrRegisterDllNotification(0, notice, ptr::null_mut(), &mut ptr::null_mut());
        }
    }
}
