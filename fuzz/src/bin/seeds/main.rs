//! Writes each target's first inputs to `corpus`, from the committed recordings.

mod core_file;
#[path = "../../../../unwind-go/tests/table/builder.rs"]
mod go;
mod jit;
mod perf_data;
mod sframe;

use std::path::Path;

// It is built along with the targets, so it needs the runtime of their instrumentation.
use libfuzzer_sys as _;
use unwind_core::{Architecture, for_architecture};
use unwind_fuzz::dwarf::{TAILS, Tail};
use unwind_fuzz::guests::{MACHO_SECTIONS, PE_SECTIONS};
use unwind_fuzz::perf::SYSROOT;
use unwind_fuzz::recorded::{MACHO_PROGRAMS, PE_PROGRAMS, PROGRAMS, Program};
use unwind_fuzz::{HEAD, ehabi};

/// Call frame instructions that the recorded programs lack.
#[rustfmt::skip]
const RARE_INSTRUCTIONS: [&[u8]; 4] = [
    // The CFA of a PLT: rsp + 8 + ((rip & 15) >= 11) << 3
    &[0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22],
    // The CFA loaded from the stack, and registers saved at or equal to expressions.
    &[0x0f, 3, 0x77, 8, 0x06, 0x10, 6, 2, 0x77, 16, 0x16, 3, 2, 0x23, 8],
    // Remembered state, a signed return address, a register kept in another.
    &[0x0a, 0x2d, 0x0e, 48, 0x48, 0x09, 6, 3, 0x48, 0x0b, 0x2e, 16],
    // A loop in an expression.
    &[0x0f, 10, 0x33, 0x31, 0x1c, 0x12, 0x28, 0xfa, 0xff, 0x13, 0x77, 16],
];

struct Seeds {
    count: usize,
    random: u64,
}

impl Seeds {
    fn noise(&mut self, length: usize) -> Vec<u8> {
        let mut next = || {
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (self.random >> 56) as u8
        };
        (0..length).map(|_| next()).collect()
    }

    fn write(&mut self, target: &str, input: &[u8]) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("seed-{}", self.count)), input).unwrap();
        self.count += 1;
    }

    /// Writes `tail` after a few random heads that begin with `choices`.
    fn write_tail(&mut self, target: &str, choices: &[u8], tail: &[u8]) {
        for _ in 0..4 {
            let samples = self.noise(HEAD - choices.len());
            self.write(target, &[choices, &samples, tail].concat());
        }
    }

    fn dwarf(&mut self, index: u8, program: &Program) {
        for (kind, tail) in (0..).zip(TAILS) {
            let tails = match tail {
                Tail::EhFrame | Tail::IndexedEhFrame => vec![program.section(".eh_frame").0],
                Tail::EhFrameHeader => vec![program.section(".eh_frame_hdr").0],
                Tail::DebugFrame => vec![program.section(".debug_frame").0],
                Tail::Instructions | Tail::SignalInstructions => RARE_INSTRUCTIONS.to_vec(),
            };
            for tail in tails.into_iter().filter(|tail| !tail.is_empty()) {
                self.write_tail("dwarf", &[index, kind], tail);
            }
        }
    }

    fn code(&mut self, index: u8, program: &Program) {
        let targets: &[&str] = match program.recording.architecture() {
            Architecture::Aarch64 => &["code_aarch64"],
            Architecture::Arm => &["code_a32", "code_thumb"],
            Architecture::I686 => &["code_i686"],
            Architecture::Riscv64 => &["code_riscv"],
            _ => &["code_x86_64"],
        };
        let (text, _) = program.section(".text");
        for piece in text.chunks(256).chain([text]) {
            targets.iter().for_each(|target| self.write_tail(target, &[], piece));
            // This target takes two bytes before the head.
            let padded = [&[0, 0], piece].concat();
            self.write_tail("frame_pointers", &[index], &padded);
        }
    }

    fn guests(&mut self, programs: &[Program], [tables, files]: [&str; 2], sections: [&str; 2]) {
        for (index, program) in (0..).zip(programs) {
            for (kind, name) in (0..).zip(sections) {
                self.write_tail(tables, &[index, kind], program.section(name).0);
                self.write_tail(files, &[index, kind], program.file());
            }
            if files == "macho" {
                let (cpu, size) = (u32::from(program.file()[4]), program.file().len() as u32);
                let header = [0xcafe_babe, 1, 1 << 24 | cpu, 0, 28, size, 0].map(u32::to_be_bytes);
                self.write_tail(
                    files,
                    &[index, 0],
                    &[header.as_flattened(), program.file()].concat(),
                );
            }
        }
    }

    fn go(&mut self) {
        let special = [
            "systemstack",
            "asmcgocall",
            "cgocallback",
            "morestack",
            "mcall",
            "nanotime1",
            "sigpanic",
            "sigtramp",
            "clone",
            "newstack",
        ];
        let sizes = &[(0, 4), (32, go::SIZE - 4)][..];
        for (magic, name) in go::MAGICS.into_iter().cycle().zip(special) {
            let name = format!("runtime.{name}");
            let functions =
                [name.as_str(), "main.main", "runtime.goexit"].map(|name| (name, sizes));
            self.write_tail("go", &[], &go::segment(magic, &functions));
        }
    }

    fn ehabi(&mut self, index: u8, program: &Program) {
        let (exidx, _) = program.section(".ARM.exidx");
        if exidx.is_empty() {
            return;
        }
        self.write_tail("ehabi", &[index, ehabi::EXIDX], exidx);
        self.write_tail("ehabi", &[index, ehabi::EXTAB], program.section(".ARM.extab").0);
        for (entry, code) in exidx.chunks(8).zip(program.section(".text").0.chunks(128)) {
            let mut opcodes = entry[4..].to_vec();
            opcodes.resize(ehabi::ENTRY_SIZE, 0xb0);
            self.write_tail("ehabi", &[index, ehabi::ENTRY], &[&opcodes, code].concat());
        }
    }
}

fn main() {
    let mut seeds = Seeds { count: 0, random: 1 };
    std::fs::create_dir_all(SYSROOT).unwrap();
    for (index, program) in (0..).zip(PROGRAMS.iter()) {
        seeds.dwarf(index, program);
        seeds.ehabi(index, program);
        seeds.code(index, program);
        seeds.write_tail("elf", &[index], program.file());
        for patches in 0..8 {
            let patches = seeds.noise(3 * patches * patches);
            seeds.write_tail("chain", &[index], &patches);
        }
        let name = format!("/program-{index}");
        std::fs::write(format!("{SYSROOT}{name}"), program.file()).unwrap();
        for input in perf_data::all_forms(program, &name) {
            seeds.write("perf_data", &input);
        }
        let architecture = program.recording.architecture();
        for input in
            for_architecture!(architecture, A => core_file::both_forms::<A>(program, &name))
        {
            seeds.write("core_file", &input);
        }
        let noise = seeds.noise(400);
        seeds.write("merge", &noise);
    }
    seeds.go();
    for section in [2, 3].into_iter().flat_map(sframe::sections) {
        seeds.write_tail("sframe", &[], &section);
    }
    seeds.guests(&PE_PROGRAMS, ["pe_tables", "pe"], PE_SECTIONS);
    seeds.guests(&MACHO_PROGRAMS, ["compact_unwind", "macho"], MACHO_SECTIONS);
    for (target, name, bytes) in
        [("perf_map", "perf-7.map", jit::perf_map()), ("jitdump", "jit-7.dump", jit::dump())]
    {
        seeds.write(target, &bytes);
        std::fs::create_dir_all(format!("{SYSROOT}/tmp")).unwrap();
        std::fs::write(format!("{SYSROOT}/tmp/{name}"), bytes).unwrap();
    }
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Two 32-bit fields, as the word that holds them.
const fn pair(first: u32, second: u32) -> u64 {
    first as u64 | (second as u64) << 32
}
