//! Lists and stops threads.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::{mem, ptr, slice};

use windows_sys::Win32::Foundation::{FILETIME, HANDLE, LocalFree, NTSTATUS};
use windows_sys::Win32::System::Diagnostics::Debug::{self, CONTEXT, GetThreadContext};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetThreadId, GetThreadPriorityBoost, GetThreadTimes,
    ResumeThread, SetThreadPriority, SetThreadPriorityBoost, SuspendThread, THREAD_GET_CONTEXT,
    THREAD_PRIORITY_TIME_CRITICAL, THREAD_QUERY_INFORMATION, THREAD_SET_LIMITED_INFORMATION,
    THREAD_SUSPEND_RESUME, THREAD_SYNCHRONIZE,
};

use super::context::registers_from_context;
use super::memory::Region;
use super::thread::{KernelName, has_exited};
use crate::os::interface::{Stopped, Thread};

// The documented way to list threads takes a snapshot of those of every process.
windows_link::link!("ntdll.dll" "system" fn NtGetNextThread(process: HANDLE, after: HANDLE, access: u32, attributes: u32, flags: u32, next: *mut HANDLE) -> NTSTATUS);
windows_link::link!("ntdll.dll" "system" fn RtlAcquirePebLock());
windows_link::link!("ntdll.dll" "system" fn RtlReleasePebLock());
// Windows Server 2016 has this in no other library.
windows_link::link!("kernelbase.dll" "system" fn GetThreadDescription(thread: HANDLE, text: *mut *mut u16) -> i32);

const ACCESS: u32 = THREAD_GET_CONTEXT
    | THREAD_QUERY_INFORMATION
    | THREAD_SET_LIMITED_INFORMATION
    | THREAD_SUSPEND_RESUME
    | THREAD_SYNCHRONIZE;

#[cfg(target_arch = "x86_64")]
const CONTEXT_FULL: u32 = Debug::CONTEXT_FULL_AMD64;
#[cfg(target_arch = "aarch64")]
const CONTEXT_FULL: u32 = Debug::CONTEXT_FULL_ARM64;

/// The bindings lack the alignment that the system demands.
#[repr(C, align(16))]
struct AlignedContext(CONTEXT);

pub(crate) struct Handle {
    open: OwnedHandle,
    id: u32,
}

impl Handle {
    fn raw(&self) -> HANDLE {
        self.open.as_raw_handle()
    }

    /// For a thread that has been asked to stop. Asking for its registers waits until it has.
    fn stopped(&self) -> Option<Stopped> {
        // SAFETY: zeroes are a valid context. The handle is open, and the call fills in the flags' parts.
        let registers = unsafe {
            let mut context =
                AlignedContext(CONTEXT { ContextFlags: CONTEXT_FULL, ..mem::zeroed() });
            (GetThreadContext(self.raw(), &mut context.0) != 0).then_some(())?;
            registers_from_context((&raw const context).cast())
        };
        // Above its guard pages, a stack is one region up to its top. That holds for a fiber's too.
        let sp = registers.sp() as usize;
        let allocation = Region::at(sp).map(|region| region.0.AllocationBase);
        let regions = Region::all_from(sp.saturating_sub(stack_bounds::RED_ZONE)).take(4);
        let mut same = regions.filter(|region| Some(region.0.AllocationBase) == allocation);
        let stack = same.find(|it| it.is_readable() && it.range().end > sp).map(|it| it.range());
        Some(Stopped { registers, descriptor: self.id as usize, stack })
    }

    /// Exact, where the time stamp counter gives the length of a cycle.
    #[cfg(target_arch = "x86_64")]
    fn cpu_time_by_cycles(&self) -> Option<u64> {
        use std::time::{Duration, Instant};

        use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

        static NANOSECONDS_PER_CYCLE: std::sync::OnceLock<f64> = std::sync::OnceLock::new();
        let measure = |_| {
            // SAFETY: every x86-64 processor has the instruction.
            let read = || (Instant::now(), unsafe { std::arch::x86_64::_rdtsc() });
            let (before, (), after) =
                (read(), std::thread::sleep(Duration::from_millis(1)), read());
            (after.0 - before.0).as_nanos() as f64 / after.1.wrapping_sub(before.1) as f64
        };
        let median = || {
            let mut rates = [(); 3].map(measure);
            rates.sort_by(f64::total_cmp);
            rates[1]
        };
        let mut cycles = 0;
        // SAFETY: the handle is open, and `cycles` is valid for the write.
        let is_known = unsafe { QueryThreadCycleTime(self.raw(), &mut cycles) } != 0;
        is_known.then(|| (cycles as f64 * NANOSECONDS_PER_CYCLE.get_or_init(median)) as u64)
    }
}

impl Thread for Handle {
    /// On a busy machine it would otherwise wait for its turn, even while it has a thread stopped.
    fn prepare_to_sample() {
        // SAFETY: no preconditions.
        unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL) };
    }

    fn list() -> Vec<Self> {
        let (mut threads, mut next) = (Vec::<Self>::new(), ptr::null_mut());
        // SAFETY: `next` is null or still open, and each new handle is ours to close.
        unsafe {
            while NtGetNextThread(GetCurrentProcess(), next, ACCESS, 0, 0, &mut next) >= 0 {
                threads
                    .push(Self { open: OwnedHandle::from_raw_handle(next), id: GetThreadId(next) });
            }
        }
        // A thread is listed for as long as anybody has a handle to it.
        threads.retain(|thread| !has_exited(&thread.open));
        threads
    }

    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> KernelName {
        let (mut name, mut wide) = ([0; size_of::<KernelName>()], ptr::null_mut());
        // SAFETY: the handle is open. The string ends with a zero, and is ours to free.
        unsafe {
            if GetThreadDescription(self.raw(), &mut wide) >= 0 {
                let length = (0..).take_while(|&index| *wide.add(index) != 0).count();
                let text = String::from_utf16_lossy(slice::from_raw_parts(wide, length));
                name.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
                LocalFree(wide.cast());
            }
        }
        name
    }

    fn cpu_time(&self) -> Option<u64> {
        #[cfg(target_arch = "x86_64")]
        if let Some(time) = self.cpu_time_by_cycles() {
            return Some(time);
        }
        // These move only at the system's ticks, and are in units of 100 ns.
        let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and the times are valid for the write.
        let is_known =
            unsafe { GetThreadTimes(self.raw(), &mut start, &mut end, &mut kernel, &mut user) }
                != 0;
        let units =
            |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
        is_known.then(|| 100 * (units(kernel) + units(user)))
    }

    fn while_stopped<R>(&self, copy: impl FnOnce(&Stopped) -> R) -> Option<R> {
        let (mut result, mut has_no_boost) = (None, 0);
        // SAFETY: the handle is open. The lock and the thread are each let go as often as they are taken.
        unsafe {
            // `ExitProcess` takes this lock before it ends the other threads. Were this one ended while
            // it has the exiting thread stopped, the process would hang for ever.
            RtlAcquirePebLock();
            // Being resumed would raise the thread's priority, and so change what is being measured.
            GetThreadPriorityBoost(self.raw(), &mut has_no_boost);
            SetThreadPriorityBoost(self.raw(), 1);
            if SuspendThread(self.raw()) != u32::MAX {
                result = self.stopped().map(|stopped| copy(&stopped));
                ResumeThread(self.raw());
            }
            SetThreadPriorityBoost(self.raw(), has_no_boost);
            RtlReleasePebLock();
        }
        result
    }
}
