//! Windows: the thread information block, and the reservation around it.

use std::ffi::c_void;
use std::ops::Range;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::thread::JoinHandle;
use std::{io, ptr};

use windows_sys::Wdk::System::Threading::{NtQueryInformationThread, ThreadBasicInformation};
use windows_sys::Win32::Foundation::{RtlNtStatusToDosError, STILL_ACTIVE};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_GUARD, PAGE_READWRITE, VirtualQuery,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetCurrentThreadStackLimits};

use crate::StackBounds;

/// The system's name for a thread: a handle, or a `pthread_t` on Unix.
pub type RawThread = RawHandle;

/// `THREAD_BASIC_INFORMATION`, which the SDK does not declare.
#[repr(C)]
#[derive(Default)]
struct BasicInformation {
    exit_status: i32,
    information_block: usize,
    client_id: [usize; 2],
    affinity: usize,
    priorities: [i32; 2],
}

pub(crate) fn raw_thread<T>(thread: &JoinHandle<T>) -> RawThread {
    thread.as_raw_handle()
}

pub(crate) fn current() -> io::Result<StackBounds> {
    let (mut bottom, mut top) = (0, 0);
    // SAFETY: both pointers are valid for the write.
    unsafe { GetCurrentThreadStackLimits(&mut bottom, &mut top) };
    Ok(with_committed_part(bottom, top))
}

pub(crate) unsafe fn of_thread(thread: RawThread) -> io::Result<StackBounds> {
    let mut basic = BasicInformation::default();
    // SAFETY: the caller vouches for `thread`, and the size is that of `basic`.
    let status = unsafe {
        NtQueryInformationThread(
            thread,
            ThreadBasicInformation,
            (&raw mut basic).cast(),
            size_of::<BasicInformation>() as u32,
            ptr::null_mut(),
        )
    };
    if status < 0 {
        // SAFETY: this only translates a number.
        let code = unsafe { RtlNtStatusToDosError(status) };
        return Err(io::Error::from_raw_os_error(code as i32));
    }
    let finished = || io::Error::other("the thread has no stack any more");
    if basic.exit_status != STILL_ACTIVE {
        return Err(finished());
    }
    // `StackBase` is the block's second word. The block is freed when its thread exits, so the
    // system does the reading.
    let stack_base: *const c_void =
        ptr::without_provenance(basic.information_block + size_of::<usize>());
    let mut top = 0usize;
    // SAFETY: the destination is valid for the size given, and the system checks the source.
    let read = unsafe {
        ReadProcessMemory(
            GetCurrentProcess(),
            stack_base,
            (&raw mut top).cast(),
            size_of::<usize>(),
            ptr::null_mut(),
        )
    };
    if read == 0 || top == 0 {
        return Err(finished());
    }
    let reservation = region(top - 1).filter(is_open).ok_or_else(finished)?;
    Ok(with_committed_part(reservation.AllocationBase.addr(), top))
}

/// From the bottom up, a stack is reserved pages, guard pages, then committed ones.
fn with_committed_part(bottom: usize, top: usize) -> StackBounds {
    let (mut address, mut readable_from) = (bottom, bottom);
    while address < top {
        let Some(region) = region(address) else {
            return StackBounds::new(bottom, top, top);
        };
        address = region.BaseAddress.addr() + region.RegionSize;
        if !is_open(&region) {
            readable_from = address;
        }
    }
    StackBounds::new(bottom, readable_from, top)
}

fn region(address: usize) -> Option<MEMORY_BASIC_INFORMATION> {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    let pointer = ptr::without_provenance(address);
    // SAFETY: the size is that of `region`, and any address may be asked about.
    let written = unsafe { VirtualQuery(pointer, &mut region, size_of_val(&region)) };
    (written != 0).then_some(region)
}

fn is_open(region: &MEMORY_BASIC_INFORMATION) -> bool {
    region.State == MEM_COMMIT && region.Protect & (PAGE_READWRITE | PAGE_GUARD) == PAGE_READWRITE
}

pub(crate) fn alternate() -> Option<StackBounds> {
    None
}

pub(crate) fn is_readable(range: Range<usize>) -> bool {
    with_committed_part(range.start, range.end).readable() == range
}
