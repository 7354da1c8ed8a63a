//! The loaded images. They are found in the address space, so the loader's lock is not needed.

use std::ffi::{OsString, c_void};
use std::ops::Range;
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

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

/// The start of `LDR_DLL_NOTIFICATION_DATA`.
#[repr(C)]
struct NoticeData {
    flags: u32,
    names: [*const c_void; 2],
    start: usize,
}

const UNLOADED: u32 = 2;

type Notice = extern "system" fn(reason: u32, data: &NoticeData, context: *mut c_void);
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

    fn images() -> Option<Vec<Image>> {
        ask_for_notices();
        let image = |Region(header)| {
            let word = |address| memory::read_array(address).map(u32::from_le_bytes);
            let start = header.BaseAddress.addr();
            let mark = start + word(start + PE_OFFSET)? as usize;
            let range = start as u64..start as u64 + u64::from(word(mark + SIZE_OF_IMAGE)?);
            (last_unloaded(start).load(SeqCst) != start).then_some(Image {
                range,
                mark,
                handle: start,
            })
        };
        let is_header =
            |Region(it): &Region| it.Type == MEM_IMAGE && it.BaseAddress == it.AllocationBase;
        Some(Region::all_from(0).filter(is_header).filter_map(image).collect())
    }

    /// There is none for an image that is only mapped, or whose loading has only just begun.
    fn path_of(image: &Image) -> Option<PathBuf> {
        let (mut path, module) = (vec![0; LONGEST_PATH], ptr::without_provenance_mut(image.handle));
        // SAFETY: the buffer has that size, and any module may be asked about.
        let length = unsafe {
            K32GetModuleFileNameExW(
                GetCurrentProcess(),
                module,
                path.as_mut_ptr(),
                LONGEST_PATH as u32,
            )
        };
        path.truncate(length as usize);
        (length > 0).then(|| OsString::from_wide(&path).into())
    }

    fn is_systems(path: &Path) -> bool {
        let folder = std::env::var("SystemRoot").map(|folder| folder.to_lowercase());
        folder.is_ok_and(|folder| {
            Path::new(&path.to_string_lossy().to_lowercase()).starts_with(folder)
        })
    }

    fn executable_memory() -> Vec<Range<u64>> {
        let any =
            PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
        let code = Region::all_from(0).filter(|region| {
            region.is_readable() && region.0.Protect & any != 0 && region.0.Type != MEM_IMAGE
        });
        code.map(|region| region.range().start as u64..region.range().end as u64).collect()
    }
}

/// The notice of an unloading comes while the image is still mapped, and no other follows. So its
/// address is kept, in a place that it shares with few others, until an image is loaded there again.
fn last_unloaded(start: usize) -> &'static AtomicUsize {
    static PLACES: [AtomicUsize; 61] = [const { AtomicUsize::new(0) }; 61];
    &PLACES[start % PLACES.len()]
}

fn ask_for_notices() {
    extern "system" fn notice(reason: u32, &NoticeData { start, .. }: &NoticeData, _: *mut c_void) {
        if reason == UNLOADED {
            last_unloaded(start).store(start, SeqCst);
        } else {
            let _ = last_unloaded(start).compare_exchange(start, 0, SeqCst, SeqCst);
        }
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
