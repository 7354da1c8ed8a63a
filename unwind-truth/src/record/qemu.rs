//! Steps a program of another architecture through the gdb stub of qemu-user.
//!
//! The stub cannot halt two threads at once. So a thread that starts another runs free while the
//! new one is stepped, and is taken up again once that one has exited.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use super::gdb::{Connection, from_hex, unexpected};
use super::machine::{self, Cpu, SystemCall};
use super::stepper::{GuestMemory, Halt, Motion, Stepper, killed_by};
use crate::recording::Machine;

/// How long the emulator may take to start, or the program to reach its next halt.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Keeps a 32-bit program's memory at a known place, clear of the emulator's own.
const NARROW_BASE: u64 = 1 << 40;
const SIGTRAP: i32 = 5;

pub(super) struct Qemu {
    machine: Machine,
    stub: Connection,
    memory: GuestMemory,
    breakpoints: Vec<u64>,
    /// The thread that was resumed last, unless the next halt is to be another's.
    followed: Option<i32>,
    /// For each thread that runs free, where its open calls will return to.
    parents: Vec<Vec<u64>>,
    _emulator: Emulator,
}

struct Emulator(Child);

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Emulator {
    fn connect(&mut self, socket: &Path) -> io::Result<UnixStream> {
        let start = Instant::now();
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Err(io::Error::other(format!("the emulator did not start it ({status})")));
            }
            match UnixStream::connect(socket) {
                Err(_) if start.elapsed() < TIMEOUT => std::thread::sleep(Duration::from_millis(5)),
                result => return result,
            }
        }
    }
}

impl Qemu {
    /// The emulator's command line, up to the program. The stub will listen at `socket`.
    pub(super) fn command(machine: Machine, sysroot: Option<&Path>, socket: &Path) -> Command {
        let (emulator, debian_sysroot, options) = match machine {
            Machine::Arm => ("qemu-arm", "/usr/arm-linux-gnueabihf", format!("-B {NARROW_BASE}")),
            Machine::I686 => ("qemu-i386", "/usr/i686-linux-gnu", format!("-B {NARROW_BASE}")),
            Machine::Riscv64 => ("qemu-riscv64", "/usr/riscv64-linux-gnu", "-cpu rv64".to_owned()),
            Machine::Riscv32 => {
                ("qemu-riscv32", "/usr/riscv32-linux-gnu", format!("-B {NARROW_BASE}"))
            }
            // Pointer authentication is on, with a cipher that is quick to emulate.
            _ => (
                "qemu-aarch64",
                "/usr/aarch64-linux-gnu",
                "-cpu max,sve=off,pauth-impdef=on".to_owned(),
            ),
        };
        // The program gets an empty environment, so the search must happen here.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let found = std::env::split_paths(&path)
            .map(|folder| folder.join(emulator))
            .find(|file| file.is_file());
        let mut command = Command::new(found.unwrap_or_else(|| emulator.into()));
        command.args(options.split(' ')).arg("-g").arg(socket);
        command.arg("-L").arg(sysroot.unwrap_or(Path::new(debian_sysroot)));
        command
    }

    pub(super) fn start(machine: Machine, mut command: Command, socket: &Path) -> io::Result<Self> {
        let mut emulator = Emulator(command.spawn().map_err(|error| {
            let name = command.get_program().display();
            io::Error::new(error.kind(), format!("cannot run {name} (install qemu-user): {error}"))
        })?);
        let socket = emulator.connect(socket)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let mut stub = Connection::new(socket);
        stub.send("?")?;
        let base = if machine.word_size() == 4 { NARROW_BASE } else { 0 };
        Ok(Self {
            machine,
            stub,
            memory: GuestMemory::open(emulator.0.id(), base)?,
            breakpoints: Vec::new(),
            followed: None,
            parents: Vec::new(),
            _emulator: emulator,
        })
    }

    fn cpu(&mut self) -> io::Result<Cpu> {
        let reply = self.stub.ask("g")?;
        let (count, _) = self.machine.register_count_and_sp();
        let bytes = from_hex(&reply).unwrap_or_default();
        let registers =
            bytes.get(..count * self.machine.word_size()).ok_or_else(|| unexpected(&reply))?;
        // The status register comes last.
        let thumb = self.machine == Machine::Arm && bytes[bytes.len() - 4] & 0x20 != 0;
        Ok(self.machine.cpu(self.machine.words(registers), thumb))
    }

    fn run_to(&mut self, mut addresses: Vec<u64>, signal: i32) -> io::Result<()> {
        addresses.sort_unstable();
        addresses.dedup();
        for address in &addresses {
            self.stub.order(&format!("Z0,{address:x},2"))?;
        }
        self.breakpoints = addresses;
        match signal {
            0 => self.stub.send("c"),
            _ => self.stub.send(&format!("C{signal:02x}")),
        }
    }

    /// The first instruction after `clone` that the new thread reaches and its parent does not.
    /// Both ways are tried out on the parent, up to their fork, and its registers are put back.
    fn child_path(&mut self, after_call: u64) -> io::Result<u64> {
        const INSTRUCTIONS_TO_FORK: usize = 8;
        let size = self.machine.word_size() * 2;
        let pc_at = size * (self.machine.register_count_and_sp().0 - 1);
        let result_at = size * self.machine.result_register();
        let hex = |value: u64| format!("{:016x}", value.swap_bytes())[..size].to_owned();
        let saved = self.stub.ask("g")?;
        let mut states = [0, 1].map(|result| {
            let mut state = saved.clone();
            state.replace_range(result_at..result_at + size, &hex(result));
            state.replace_range(pc_at..pc_at + size, &hex(after_call));
            state
        });
        for _ in 0..INSTRUCTIONS_TO_FORK {
            let mut reached = [0; 2];
            for (state, pc) in states.iter_mut().zip(&mut reached) {
                self.stub.order(&format!("G{state}"))?;
                self.stub.ask("s")?;
                *pc = self.cpu()?.pc;
                *state = self.stub.ask("g")?;
            }
            if reached[0] != reached[1] {
                self.stub.order(&format!("G{saved}"))?;
                return Ok(reached[0]);
            }
        }
        Err(io::Error::other("cannot tell where a new thread parts from its parent"))
    }
}

impl Stepper for Qemu {
    fn resume(&mut self, halt: &Halt, motion: Motion<'_>) -> io::Result<()> {
        self.followed = Some(halt.thread);
        let (cpu, signal) = (&halt.cpu, halt.signal);
        let resumes = match motion {
            // A breakpoint under the thread would halt it again at once.
            Motion::RunTo(addresses) if !addresses.contains(&cpu.pc) => {
                return self.run_to(addresses.to_vec(), signal);
            }
            Motion::RunTo(_) => &[],
            Motion::Step { resumes } => resumes,
        };
        if signal != 0 {
            return self.stub.send(&format!("vCont;S{signal:02x}:{:x}", halt.thread));
        }
        let code = self.memory.instruction(cpu.pc);
        let next = cpu.pc + self.machine.instruction_length(code, cpu);
        // The stub's step over a system call would run the next instruction too.
        let stops = match self.machine.system_call(code, cpu) {
            Some(SystemCall::Other) => Some(vec![next]),
            Some(SystemCall::SignalReturn) => Some(resumes.to_vec()),
            Some(SystemCall::StartThread) => {
                self.followed = None;
                self.parents.push(resumes.to_vec());
                Some(vec![self.child_path(next)?])
            }
            Some(SystemCall::ExitThread) => {
                self.followed = None;
                Some(self.parents.pop().unwrap_or_default())
            }
            None if self.machine == Machine::Aarch64 => {
                machine::exclusive_sequence_exits(cpu.pc, &self.memory.read(cpu.pc, 64))
            }
            None => None,
        };
        match stops {
            Some(stops) => self.run_to(stops, 0),
            None => self.stub.send("s"),
        }
    }

    fn wait(&mut self) -> io::Result<Option<Halt>> {
        let reply = self.stub.receive().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => {
                io::Error::other(format!("it did not halt within {TIMEOUT:?}"))
            }
            _ => io::Error::other(format!("lost the emulator: {error}")),
        })?;
        let hex = |text| i32::from_str_radix(text, 16).ok();
        if reply.starts_with('W') {
            return Ok(None);
        } else if let Some(signal) = reply.strip_prefix('X').and_then(hex) {
            return Err(killed_by(signal));
        }
        let (signal, thread) = reply
            .strip_prefix('T')
            .and_then(|rest| rest.split_once("thread:"))
            .and_then(|(signal, rest)| {
                Some((hex(signal.get(..2)?)?, hex(rest.split(';').next()?)?))
            })
            .ok_or_else(|| unexpected(&reply))?;
        if self.followed.is_some_and(|followed| followed != thread) {
            return Err(io::Error::other(
                "under qemu, a thread must wait for the one that it starts",
            ));
        }
        for address in std::mem::take(&mut self.breakpoints) {
            self.stub.order(&format!("z0,{address:x},2"))?;
        }
        let signal = if signal == SIGTRAP { 0 } else { signal };
        Ok(Some(Halt { thread, cpu: self.cpu()?, signal }))
    }

    fn memory(&self) -> &GuestMemory {
        &self.memory
    }
}
