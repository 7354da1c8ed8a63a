//! Steps a native x86-64 program with ptrace. All its threads are stepped at once.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::io;
use std::mem::{MaybeUninit, offset_of};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::stepper::{GuestMemory, Halt, Motion, Stepper, killed_by};
use crate::recording::Machine;

pub(super) struct Ptrace {
    child: ProcessGroup,
    memory: GuestMemory,
    /// The first halt, which `start` had to wait for.
    first: Option<Halt>,
    /// For each thread, whether it runs to a breakpoint rather than steps.
    running: HashMap<i32, bool>,
}

/// The program, which leads a process group. It is killed and reaped when this is dropped.
struct ProcessGroup {
    pid: i32,
    has_ended: bool,
}

/// The kernel's requests that take plain numbers.
#[derive(Clone, Copy)]
enum Request {
    Continue = 7,
    Step = 9,
    WriteUser = 6,
    SetOptions = 0x4200,
}

fn request(request: Request, thread: i32, address: usize, data: u64) -> io::Result<()> {
    // SAFETY: none of these requests reads or writes this process's memory.
    let result = unsafe { libc::ptrace(request as _, thread, address, data) };
    match io::Error::last_os_error() {
        // Another thread may have ended the program meanwhile, which `wait` will report.
        error if result < 0 && error.raw_os_error() != Some(libc::ESRCH) => Err(error),
        _ => Ok(()),
    }
}

/// Hardware breakpoints are used because they belong to one thread and leave the code unchanged.
fn set_debug_register(thread: i32, index: usize, value: u64) -> io::Result<()> {
    let offset = offset_of!(libc::user, u_debugreg) + 8 * index;
    request(Request::WriteUser, thread, offset, value)
}

fn halt(thread: i32, signal: i32) -> Option<Halt> {
    let mut saved = MaybeUninit::<libc::user_regs_struct>::uninit();
    // SAFETY: the kernel fills the whole structure when the request succeeds.
    let r = unsafe {
        let result = libc::ptrace(libc::PTRACE_GETREGS, thread, 0_usize, saved.as_mut_ptr());
        (result == 0).then(|| saved.assume_init())?
    };
    let low = [r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp];
    let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15];
    let cpu = Machine::X86_64.cpu([&low[..], &high, &[r.rip]].concat(), false);
    Some(Halt { thread, cpu, signal })
}

/// The next change of a thread in the program's process group, with its status.
fn wait_for_group(pid: i32) -> io::Result<(i32, i32)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` outlives the call.
        let thread = unsafe { libc::waitpid(-pid, &mut status, libc::__WALL) };
        match io::Error::last_os_error() {
            _ if thread > 0 => return Ok((thread, status)),
            error if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

impl Ptrace {
    pub(super) fn start(command: Command) -> io::Result<Self> {
        Self::adopt(Self::spawn(command)?, GuestMemory::open)
    }

    /// Starts a child that stops before its first instruction, and gives its id.
    fn spawn(mut command: Command) -> io::Result<i32> {
        // SAFETY: the closure makes two system calls and touches no memory.
        unsafe {
            command.process_group(0).pre_exec(|| {
                // A sandbox may refuse this, and then addresses differ between recordings.
                libc::personality(libc::ADDR_NO_RANDOMIZE as _);
                match libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) {
                    0 => Ok(()),
                    _ => Err(io::Error::last_os_error()),
                }
            });
        }
        Ok(command.spawn()?.id() as i32)
    }

    /// Takes charge of a child that has asked to be traced. After an error the child is gone.
    fn adopt(pid: i32, open_memory: fn(u32, u64) -> io::Result<GuestMemory>) -> io::Result<Self> {
        let mut child = ProcessGroup { pid, has_ended: false };
        let (_, status) = wait_for_group(pid)?;
        if !libc::WIFSTOPPED(status) {
            child.has_ended = true;
            return Err(io::Error::other("it ended before its first instruction"));
        }
        let options =
            libc::PTRACE_O_EXITKILL | libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEEXEC;
        request(Request::SetOptions, pid, 0, options as u64)?;
        Ok(Self {
            child,
            memory: open_memory(pid as u32, 0)?,
            first: halt(pid, 0),
            running: HashMap::from([(pid, false)]),
        })
    }

    fn restart(&self, thread: i32, signal: i32) -> io::Result<()> {
        let running = self.running.get(&thread) == Some(&true);
        let how = if running { Request::Continue } else { Request::Step };
        request(how, thread, 0, signal as u64)
    }
}

impl Stepper for Ptrace {
    fn resume(&mut self, halt: &Halt, motion: Motion<'_>) -> io::Result<()> {
        const CONTROL: usize = 7;
        const FIRST_TWO_ON: u64 = 0b0101;
        // Some sandboxes have no hardware breakpoints. The thread is then stepped, which is slower.
        let run = matches!(motion, Motion::RunTo(addresses) if (0..2)
            .all(|index| set_debug_register(halt.thread, index, addresses[index]).is_ok()));
        if self.running.insert(halt.thread, run).unwrap_or(false) != run {
            set_debug_register(halt.thread, CONTROL, if run { FIRST_TWO_ON } else { 0 })?;
        }
        self.restart(halt.thread, halt.signal)
    }

    fn wait(&mut self) -> io::Result<Option<Halt>> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        loop {
            let (thread, status) = wait_for_group(self.child.pid)?;
            if !libc::WIFSTOPPED(status) {
                self.running.remove(&thread);
                self.child.has_ended = thread == self.child.pid;
                if self.child.has_ended && libc::WIFSIGNALED(status) {
                    return Err(killed_by(libc::WTERMSIG(status)));
                } else if self.child.has_ended {
                    return Ok(None);
                }
                continue;
            }
            match status >> 16 {
                libc::PTRACE_EVENT_EXEC => return Ok(None),
                libc::PTRACE_EVENT_CLONE => self.restart(thread, 0)?,
                _ => {
                    // A new thread's first halt comes as a SIGSTOP that nobody sent.
                    let is_new = !self.running.contains_key(&thread);
                    let signal = libc::WSTOPSIG(status);
                    let signal = if is_new || signal == libc::SIGTRAP { 0 } else { signal };
                    if let Some(halt) = halt(thread, signal) {
                        return Ok(Some(halt));
                    }
                }
            }
        }
    }

    fn memory(&self) -> &GuestMemory {
        &self.memory
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if !self.has_ended {
            // SAFETY: a plain system call. The program is not yet reaped, so the id is still its.
            unsafe { libc::kill(-self.pid, libc::SIGKILL) };
            while wait_for_group(self.pid).is_ok() {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_that_fails_leaves_no_child() {
        let pid = Ptrace::spawn(Command::new("true")).unwrap();
        let started = Ptrace::adopt(pid, |_, _| Err(io::ErrorKind::PermissionDenied.into()));
        assert_eq!(started.err().unwrap().kind(), io::ErrorKind::PermissionDenied);
        // A child that is stopped, or dead and not reaped, would still be there to wait for.
        // SAFETY: the status may be null.
        let waited = unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) };
        assert_eq!((waited, io::Error::last_os_error().raw_os_error()), (-1, Some(libc::ECHILD)));
    }
}
