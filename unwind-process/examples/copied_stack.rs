//! Copies the stack of another process, and unwinds the copy after that process has gone.
//!
//! `copied_stack [COMMAND...]` starts the command (by default `sleep 10`) and lets it run for a
//! moment. It needs Linux on x86-64 or AArch64.

use std::error::Error;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn main() -> Result<(), Box<dyn Error>> {
    use std::process::Command;
    use std::time::Duration;

    use unwind_core::{Frame, StackSlice};
    use unwind_process::{AddressSpace, Loader, Workspace};

    let mut words: Vec<String> = std::env::args().skip(1).collect();
    if words.is_empty() {
        words = vec!["sleep".into(), "10".into()];
    }
    let mut child = Command::new(&words[0]).args(&words[1..]).spawn()?;
    std::thread::sleep(Duration::from_millis(300));
    let snapshot = capture::snapshot(child.id() as libc::pid_t);
    child.kill()?;
    child.wait()?;
    let snapshot = snapshot?;

    let mut space = AddressSpace::new();
    for problem in space.map_proc_maps(&snapshot.maps, &Loader::new()) {
        eprintln!("warning: {problem}");
    }
    let stack = StackSlice::new(snapshot.registers.sp(), &snapshot.stack);
    let mut workspace = Workspace::new();
    let mut buffer = [Frame::default(); 256];
    let (frames, stop) = space.walk(&stack, &snapshot.registers, &mut workspace).fill(&mut buffer);

    for frame in frames {
        let place = space.mapping_at(frame.lookup_address()).map(|mapping| {
            format!(
                "{}+{:#x}",
                mapping.module().path().display(),
                mapping.file_address(frame.address())
            )
        });
        println!("{:#014x} {:<13} {}", frame.address(), frame.method(), place.unwrap_or_default());
    }
    println!("{stop}");
    Ok(())
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod capture {
    use std::fs::{self, File};
    use std::os::unix::fs::FileExt;
    use std::{io, ptr};

    #[cfg(target_arch = "aarch64")]
    use unwind_core::Aarch64 as Native;
    #[cfg(target_arch = "x86_64")]
    use unwind_core::X86_64 as Native;
    use unwind_core::{Register, Registers};

    /// Where the kernel's register set has each register, in the order of their DWARF numbers.
    #[cfg(target_arch = "x86_64")]
    fn slots() -> impl Iterator<Item = usize> {
        [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16].into_iter()
    }

    #[cfg(target_arch = "aarch64")]
    fn slots() -> impl Iterator<Item = usize> {
        0..=32
    }

    /// All that unwinding needs of a thread. It could as well be written to a file.
    pub(crate) struct Snapshot {
        pub(crate) registers: Registers<Native>,
        pub(crate) stack: Vec<u8>,
        pub(crate) maps: Vec<u8>,
    }

    /// Stops a process, and leaves it stopped.
    pub(crate) fn snapshot(pid: libc::pid_t) -> io::Result<Snapshot> {
        let mut words = [0_u64; 34];
        let mut set =
            libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
        // SAFETY: the kernel writes only to `set`, and to the words that it describes.
        let failed = unsafe {
            libc::ptrace(libc::PTRACE_ATTACH, pid, 0_usize, 0_usize) < 0
                || libc::waitpid(pid, ptr::null_mut(), 0) < 0
                || libc::ptrace(
                    libc::PTRACE_GETREGSET,
                    pid,
                    libc::NT_PRSTATUS as usize,
                    &raw mut set,
                ) < 0
        };
        if failed {
            return Err(io::Error::last_os_error());
        }
        let mut registers = Registers::new(0, 0);
        for (number, slot) in (0..).zip(slots()) {
            registers.set(Register::new(number), words[slot]);
        }

        // The read ends early at the top of the stack.
        let mut stack = vec![0; 1 << 20];
        let length = File::open(format!("/proc/{pid}/mem"))?.read_at(&mut stack, registers.sp())?;
        stack.truncate(length);
        let maps = fs::read(format!("/proc/{pid}/maps"))?;
        Ok(Snapshot { registers, stack, maps })
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn main() -> Result<(), Box<dyn Error>> {
    Err("this example needs Linux on x86-64 or AArch64".into())
}
