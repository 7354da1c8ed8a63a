//! Lists and stops threads.

use std::{mem, ptr, slice};

use mach2::kern_return::KERN_SUCCESS;
use mach2::mach_port::mach_port_deallocate;
use mach2::port::{MACH_PORT_NULL, mach_port_t};
use mach2::task::task_threads;
use mach2::thread_act::{thread_get_state, thread_resume, thread_suspend};
use mach2::traps::mach_task_self;
use mach2::vm::mach_vm_deallocate;

use super::context::{FLAVOR, State, registers};
use super::memory;
use super::thread::{KernelName, stack_of};
use crate::os::interface::{Stopped, Thread};

pub(crate) struct Handle {
    port: mach_port_t,
    id: u32,
    /// The child of a `fork` has none of its parent's ports, and may have others by their names.
    process: u32,
}

impl Handle {
    fn new(port: mach_port_t) -> Option<Self> {
        let mut handle = Self { port, id: 0, process: std::process::id() };
        // SAFETY: the type is that of the flavor.
        let identity: libc::thread_identifier_info =
            unsafe { handle.info(libc::THREAD_IDENTIFIER_INFO) }?;
        handle.id = identity.thread_id as u32;
        // Under Rosetta, stopping the emulator's own threads hangs the process.
        Some(handle).filter(|handle| !handle.name().starts_with(b"com.apple.rosetta."))
    }

    /// # Safety
    ///
    /// `T` must be the structure that belongs to `flavor`.
    unsafe fn info<T>(&self, flavor: i32) -> Option<T> {
        let mut words = (size_of::<T>() / size_of::<libc::natural_t>()) as u32;
        // SAFETY: these structures have only numbers, and the kernel writes no more than `words`.
        unsafe {
            let mut info: T = mem::zeroed();
            let status =
                libc::thread_info(self.port, flavor as u32, (&raw mut info).cast(), &mut words);
            (status == KERN_SUCCESS).then_some(info)
        }
    }
}

/// Whether this process has such a thread.
pub(crate) fn is_alive(tid: u32) -> bool {
    Handle::list().iter().any(|thread| thread.id == tid)
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // SAFETY: this handle owns one right to the port.
            unsafe { mach_port_deallocate(mach_task_self(), self.port) };
        }
    }
}

impl Thread for Handle {
    /// The first call of a function may bind it, and wait for a thread that was stopped inside dyld.
    fn prepare_to_sample() {
        // SAFETY: the kernel refuses the null port. The priority is only this thread's.
        unsafe {
            libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_USER_INTERACTIVE, 0);
            thread_suspend(MACH_PORT_NULL);
            thread_get_state(
                MACH_PORT_NULL,
                FLAVOR,
                ptr::from_mut(&mut State::new()).cast(),
                &mut State::count(),
            );
            thread_resume(MACH_PORT_NULL);
        }
        memory::read(0, &mut [0]);
    }

    fn list() -> Vec<Self> {
        let (mut start, mut count) = (ptr::null_mut(), 0);
        // SAFETY: the kernel maps a new array of `count` ports, with one right to each.
        unsafe {
            if task_threads(mach_task_self(), &mut start, &mut count) != KERN_SUCCESS {
                return Vec::new();
            }
            let ports = slice::from_raw_parts(start, count as usize);
            let (threads, bytes) =
                (ports.iter().copied().filter_map(Self::new).collect(), size_of_val(ports));
            mach_vm_deallocate(mach_task_self(), start.addr() as u64, bytes as u64);
            threads
        }
    }

    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> KernelName {
        // SAFETY: the type is that of the flavor.
        let info = unsafe { self.info::<libc::thread_extended_info>(libc::THREAD_EXTENDED_INFO) };
        info.map_or([0; 64], |info| info.pth_name.map(i8::cast_unsigned))
    }

    fn cpu_time(&self) -> Option<u64> {
        // SAFETY: the type is that of the flavor.
        let info = unsafe { self.info::<libc::thread_basic_info>(libc::THREAD_BASIC_INFO) }?;
        let times = [info.user_time, info.system_time];
        Some(
            times
                .iter()
                .map(|it| it.seconds as u64 * 1_000_000_000 + it.microseconds as u64 * 1000)
                .sum(),
        )
    }

    fn while_stopped<R>(&self, copy: impl FnOnce(&Stopped) -> R) -> Option<R> {
        // These take a lock of the thread library's, so they come first.
        // SAFETY: any port may be asked about.
        let descriptor = unsafe { libc::pthread_from_mach_thread_np(self.port) };
        let (stack, mut state) = ((descriptor != 0).then(|| stack_of(descriptor)), State::new());
        // SAFETY: the state is that of the flavor, and the thread is resumed if it was suspended.
        unsafe {
            (thread_suspend(self.port) == KERN_SUCCESS).then_some(())?;
            let status =
                thread_get_state(self.port, FLAVOR, (&raw mut state).cast(), &mut State::count());
            let registers = registers(&state);
            let stack = stack.filter(|stack| stack.contains(&(registers.sp() as usize)));
            let result =
                (status == KERN_SUCCESS).then(|| copy(&Stopped { registers, descriptor, stack }));
            thread_resume(self.port);
            result
        }
    }
}
