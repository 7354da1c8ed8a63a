//! A program under a debugger's control.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::machine::Cpu;

/// A thread that has come to a halt.
pub(super) struct Halt {
    pub(super) thread: i32,
    pub(super) cpu: Cpu,
    /// A signal that waits for delivery, or 0.
    pub(super) signal: i32,
}

/// How a halted thread goes on.
pub(super) enum Motion<'a> {
    /// One instruction. `resumes` holds where the thread's open calls and signals will return to.
    Step { resumes: &'a [u64] },
    /// At full speed, up to either address. It may halt before.
    RunTo([u64; 2]),
}

pub(super) trait Stepper {
    /// Lets a thread go on from `halt`, with the signal that was waiting there.
    fn resume(&mut self, halt: &Halt, motion: Motion<'_>) -> io::Result<()>;

    /// The next halt of any thread, a new one included. `None` once the program has ended.
    fn wait(&mut self) -> io::Result<Option<Halt>>;

    fn memory(&self) -> &GuestMemory;
}

/// The error for a program that crashed, which would otherwise pass for a short recording.
pub(super) fn killed_by(signal: i32) -> io::Error {
    io::Error::other(format!("it was killed by signal {signal}"))
}

/// The program's memory, inside the process that runs or emulates it.
pub(super) struct GuestMemory {
    pid: u32,
    file: File,
    /// Where the program's address 0 lies in that process.
    base: u64,
}

/// A line of `/proc/PID/maps`.
pub(super) struct HostMapping {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) offset: u64,
    pub(super) name: String,
}

impl GuestMemory {
    pub(super) fn open(pid: u32, base: u64) -> io::Result<Self> {
        let file = File::open(format!("/proc/{pid}/mem"))?;
        Ok(Self { pid, file, base })
    }

    /// Up to `length` bytes: fewer where the mapping ends.
    pub(super) fn read(&self, address: u64, length: u64) -> Vec<u8> {
        let mut bytes = vec![0; length as usize];
        let read = self.file.read_at(&mut bytes, self.base.wrapping_add(address));
        bytes.truncate(read.unwrap_or(0));
        bytes
    }

    pub(super) fn instruction(&self, address: u64) -> [u8; 8] {
        let mut code = self.read(address, 8);
        code.resize(8, 0);
        code.try_into().unwrap_or_default()
    }

    pub(super) fn mapping(&self, address: u64) -> io::Result<HostMapping> {
        let parse = |line: &str| {
            let hex = |text| u64::from_str_radix(text, 16).ok();
            let mut fields = line.splitn(6, ' ');
            let (start, end) = fields.next()?.split_once('-')?;
            Some(HostMapping {
                start: hex(start)?.saturating_sub(self.base),
                end: hex(end)?.saturating_sub(self.base),
                offset: hex(fields.nth(1)?)?,
                name: fields.nth(2).unwrap_or("").trim_start().to_owned(),
            })
        };
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/maps", self.pid))?)
            .lines()
            .filter_map(parse)
            .find(|mapping| (mapping.start..mapping.end).contains(&address))
            .ok_or_else(|| io::Error::other(format!("code at {address:#x} is not mapped")))
    }
}
