//! The kernel's sampling of CPU time, with copies of the stack.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use unwind_core::Architecture;
use unwind_core::os::linux::RegisterLayout;

use super::ring::Ring;

/// How much of a stack the kernel copies. Most fit, and the room for it is taken whether used or not.
const STACK_BYTES: u64 = 32 << 10;
const SOFTWARE: u64 = 1;
const CPU_CLOCK: u64 = 0;
/// The instruction, the thread, the time, the period, the user's registers and the user's stack.
const SAMPLED: u64 = 0x1 | 0x2 | 0x4 | 0x100 | 0x1000 | 0x2000;
const CLOSE_ON_EXEC: libc::c_ulong = 8;
const SET_OUTPUT: u32 = 0x2405;
const SPARE_FILES: usize = 32;

mod flag {
    pub(super) const DISABLED: u64 = 1;
    pub(super) const INHERIT: u64 = 1 << 1;
    pub(super) const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub(super) const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
    pub(super) const ENABLE_ON_EXEC: u64 = 1 << 12;
    /// `mmap`, `comm`, `task`, `mmap_data`, `sample_id_all`, `mmap2` and `comm_exec`.
    pub(super) const REPORT_CHANGES: u64 =
        1 << 8 | 1 << 9 | 1 << 13 | 1 << 17 | 1 << 18 | 1 << 23 | 1 << 24;
    pub(super) const USE_CLOCK_ID: u64 = 1 << 25;
}

/// A `perf_event_attr`.
#[derive(Clone, Copy)]
pub(crate) struct Attributes {
    pub(crate) kernel: Architecture,
    /// In nanoseconds.
    period: u64,
    flags: u64,
}

impl Attributes {
    pub(crate) fn new(kernel: Architecture, period: u64) -> Self {
        let flags =
            flag::INHERIT | flag::EXCLUDE_HYPERVISOR | flag::REPORT_CHANGES | flag::USE_CLOCK_ID;
        Self { kernel, period, flags }
    }

    fn with(self, flags: u64) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub(crate) fn bytes(self) -> Vec<u8> {
        // The vector length of AArch64 comes after the general registers, and not every CPU has one.
        let registers = RegisterLayout::perf_sample(self.kernel, self.kernel).registers();
        let mask =
            registers.filter(|&(bit, _)| bit <= 32).fold(0, |mask, (bit, _)| mask | 1 << bit);
        let mut words = [0; 12];
        words[0] = SOFTWARE | (size_of_val(&words) as u64) << 32;
        (words[1], words[2], words[3], words[5]) = (CPU_CLOCK, self.period, SAMPLED, self.flags);
        (words[10], words[11]) = (mask, STACK_BYTES | (libc::CLOCK_MONOTONIC as u64) << 32);
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// A `tid` of 0 is this thread.
    fn open(self, tid: i32, cpu: i32) -> io::Result<File> {
        let (mut bytes, no_group) = (self.bytes(), -1);
        // SAFETY: the kernel reads as many bytes as the attributes say that they have, and may
        // overwrite that size. The descriptor that it gives is new.
        unsafe {
            match libc::syscall(
                libc::SYS_perf_event_open,
                bytes.as_mut_ptr(),
                tid,
                cpu,
                no_group,
                CLOSE_ON_EXEC,
            ) {
                ..0 => Err(io::Error::last_os_error()),
                descriptor => Ok(File::from_raw_fd(descriptor as RawFd)),
            }
        }
    }

    /// One event for each CPU that is online. Only those can be inherited and have a buffer too.
    fn open_on_each_cpu(self, tid: i32) -> io::Result<Vec<File>> {
        // SAFETY: `sysconf` has no preconditions.
        let count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } as i32;
        // musl counts only those that this process may use. The list reads like `0-3,8-11`.
        let online = std::fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
        let highest = online.trim_end().rsplit([',', '-']).next().and_then(|it| it.parse().ok());
        let cpus = count.max(highest.unwrap_or(0) + 1);
        let is_offline = |event: &io::Result<File>| matches!(event, Err(it) if it.raw_os_error() == Some(libc::ENODEV));
        (0..cpus).map(|cpu| self.open(tid, cpu)).filter(|event| !is_offline(event)).collect()
    }
}

/// The events of some threads, and of all the threads and processes that those start.
pub(crate) struct PerfEvents {
    rings: Vec<Ring>,
    _events: Vec<File>,
}

impl PerfEvents {
    /// For the programs that this thread starts from now on, each from its `exec`.
    pub(crate) fn for_children(attributes: Attributes) -> io::Result<Self> {
        Self::for_threads(attributes.with(flag::DISABLED | flag::ENABLE_ON_EXEC), &[0])
    }

    /// Time in the kernel counts too where that is allowed. It goes to the function that made the call.
    pub(crate) fn for_threads(attributes: Attributes, tids: &[i32]) -> io::Result<Self> {
        Self::open(attributes, tids)
            .or_else(|_| Self::open(attributes.with(flag::EXCLUDE_KERNEL), tids))
    }

    fn open(attributes: Attributes, tids: &[i32]) -> io::Result<Self> {
        let (mut rings, mut events) = (Vec::new(), Vec::<File>::new());
        for &tid in tids {
            let opened = match attributes.open_on_each_cpu(tid) {
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                opened => opened?,
            };
            if events.is_empty() {
                rings = Ring::for_each_of(&opened)?;
            }
            // The first thread's events own the buffers.
            events.iter().zip(&opened).try_for_each(|(owner, event)| share_buffer(owner, event))?;
            events.extend(opened);
        }
        if rings.is_empty() {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        // Binaries and the files of `/proc` must still be opened.
        (0..SPARE_FILES).map(|_| events[0].try_clone()).collect::<io::Result<Vec<_>>>()?;
        Ok(Self { rings, _events: events })
    }

    pub(crate) fn drain(&mut self, mut take: impl FnMut(&[u8], &[u8])) {
        self.rings.iter_mut().for_each(|ring| ring.drain(&mut take));
    }
}

fn share_buffer(owner: &File, event: &File) -> io::Result<()> {
    // SAFETY: this request takes a descriptor, and touches none of our memory.
    match unsafe { libc::ioctl(event.as_raw_fd(), SET_OUTPUT as _, owner.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
