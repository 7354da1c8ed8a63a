//! Reads that keep clear of guard pages.
//!
//! The first touch of such a page removes its guard. If that was a stack's, the stack can no longer
//! grow, and its thread later dies without an exception.

use std::ops::Range;
use std::{iter, ptr};

use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_GUARD, PAGE_NOACCESS, VirtualQuery,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// Pages of one allocation that are all alike.
pub(super) struct Region(pub(super) MEMORY_BASIC_INFORMATION);

impl Region {
    /// Those from the page of `address` upward, up to the end of the address space.
    pub(super) fn all_from(address: usize) -> impl Iterator<Item = Self> {
        iter::successors(Self::at(address), |region| Self::at(region.range().end))
    }

    /// It starts with the page of `address`.
    pub(super) fn at(address: usize) -> Option<Self> {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the size is that of `region`, and any address may be asked about.
        let written = unsafe {
            VirtualQuery(ptr::without_provenance(address), &mut region, size_of_val(&region))
        };
        (written != 0).then_some(Self(region))
    }

    pub(super) fn range(&self) -> Range<usize> {
        self.0.BaseAddress.addr()..self.0.BaseAddress.addr().saturating_add(self.0.RegionSize)
    }

    pub(super) fn is_readable(&self) -> bool {
        self.0.State == MEM_COMMIT && self.0.Protect & (PAGE_GUARD | PAGE_NOACCESS) == 0
    }
}

/// Fills `buffer` from `address`, and returns how many bytes came before the first unreadable page.
pub(crate) fn read(address: usize, buffer: &mut [u8]) -> usize {
    // SAFETY: no preconditions.
    let (last_error, mut done) = (unsafe { GetLastError() }, 0);
    while let Some(rest) = buffer.get_mut(done..).filter(|rest| !rest.is_empty())
        && let Some(from) = address.checked_add(done)
        && let Some(region) = Region::at(from).filter(Region::is_readable)
    {
        let length = rest.len().min(region.range().end - from);
        let (from, to) = (ptr::without_provenance(from), rest.as_mut_ptr().cast());
        // SAFETY: the system writes only to the start of `rest`. It checks the source, which another
        // thread may have freed by now.
        if unsafe { ReadProcessMemory(GetCurrentProcess(), from, to, length, ptr::null_mut()) } == 0
        {
            break;
        }
        done += length;
    }
    // SAFETY: no preconditions.
    unsafe { SetLastError(last_error) };
    done
}
