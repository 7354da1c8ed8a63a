//! Small perf.data files of a recorded program: as a file and as a pipe, plain and compressed.

use unwind_core::os::linux::RegisterLayout;
use unwind_core::{Arch, Architecture, Register, for_architecture};
use unwind_fuzz::perf::JIT_START;
use unwind_fuzz::recorded::Program;
use unwind_truth::Sample;

use crate::{pair, words};

const FEATURE_BUILD_ID: u64 = 2;
const FEATURE_ARCH: u64 = 6;
const PROCESS: u64 = pair(7, 7);

pub(crate) fn all_forms(program: &Program, path: &str) -> Vec<Vec<u8>> {
    let architecture = program.recording.architecture();
    let name = match architecture {
        Architecture::Aarch64 => "aarch64",
        Architecture::Arm => "armv7l",
        _ => "x86_64",
    };
    // The registers that perf numbers without a gap are enough to unwind by.
    let layout = RegisterLayout::perf_sample(architecture, architecture);
    let registers: Vec<_> = (0..).map_while(|bit| layout.register_at(bit)).collect();
    let count = registers.len() as u32;
    let records = for_architecture!(architecture, A => records::<A>(program, path, &registers));
    let mut packed = vec![0; records.len() + 512];
    let length = zstd_safe::compress(&mut packed[..], &records, 1).unwrap();
    let (first, second) = packed[..length].split_at(length / 2);
    let compressed =
        [record(81, 0, &[first]), record(83, 0, &[&words(&[second.len() as u64]), second])]
            .concat();

    let (event, name) = (event(count), [&16_u32.to_le_bytes()[..], &text(name, 16)].concat());
    let build_id = record(67, 2, &[&[0xff; 4], &[0; 24], &text(path, 36)]);
    let both = |records: &Vec<u8>| {
        [file(&event, [&build_id, &name], records), pipe(&event, [&build_id, &name], records)]
    };
    [records, compressed].iter().flat_map(both).collect()
}

fn event(registers: u32) -> Vec<u8> {
    // IP, TID, TIME, CALLCHAIN, PERIOD, REGS_USER and STACK_USER.
    const SAMPLE_TYPE: u64 = 0x3127;
    const SAMPLE_ID_ALL: u64 = 1 << 18;
    const USE_CLOCK_ID: u64 = 1 << 25;
    let flags = SAMPLE_ID_ALL | USE_CLOCK_ID;
    words(&[
        pair(1, 128),
        0,
        1000,
        SAMPLE_TYPE,
        0,
        flags,
        0,
        0,
        0,
        0,
        (1 << registers) - 1,
        pair(512, 1),
        0,
        0,
        0,
        0,
    ])
}

fn file(event: &[u8], [build_id, name]: [&[u8]; 2], records: &[u8]) -> Vec<u8> {
    const HEADER: u64 = 104;
    let [event_size, records_size, id_size, name_size] =
        [event.len() + 16, records.len(), build_id.len(), name.len()].map(|size| size as u64);
    let features = HEADER + event_size + records_size + 32;
    let header = [HEADER, event_size, HEADER, event_size, HEADER + event_size, records_size, 0, 0];
    let present = [1 << FEATURE_BUILD_ID | 1 << FEATURE_ARCH, 0, 0, 0];
    let table = [features, id_size, features + id_size, name_size];
    [
        b"PERFILE2",
        &words(&header)[..],
        &words(&present),
        event,
        &[0; 16],
        records,
        &words(&table),
        build_id,
        name,
    ]
    .concat()
}

fn pipe(event: &[u8], [build_id, name]: [&[u8]; 2], records: &[u8]) -> Vec<u8> {
    let (event, name) =
        (record(64, 0, &[event, &words(&[1])]), record(80, 0, &[&words(&[FEATURE_ARCH]), name]));
    [b"PERFILE2", &words(&[16])[..], &event, &name, build_id, records].concat()
}

fn records<A: Arch>(program: &Program, path: &str, registers: &[Register]) -> Vec<u8> {
    const EXEC: u16 = 1 << 13;
    let timed = |kind, misc, time, body: &[&[u8]]| {
        record(kind, misc, &[&body.concat(), &words(&[PROCESS, time])])
    };
    let map = |start, length, offset, path| {
        timed(
            10,
            2,
            2,
            &[&words(&[PROCESS, start, length, offset, 0, 0, 0, pair(5, 2)]), &text(path, 24)],
        )
    };
    let (code, offset) = program.recording.images()[0].mappings().next().unwrap();
    let small = program
        .samples::<A>()
        .iter()
        .filter(|sample| sample.stacks().all(|(_, bytes)| bytes.len() < 300));
    let mut all = vec![
        timed(3, EXEC, 1, &[&words(&[PROCESS]), &text("program", 8)]),
        map(code.start, code.end - code.start, offset, path),
        map(JIT_START, 0x1000, 0, "//anon"),
        map(0x9000, 0x1000, 0, "/tmp/jit-7.dump"),
        timed(
            1,
            1,
            2,
            &[&words(&[pair(!0, 0), !0xffff, 0x1000, 0]), &text("[kernel.kallsyms]_text", 24)],
        ),
        timed(7, 0, 3, &[&words(&[pair(8, 7), pair(8, 7), 3])]),
        timed(2, 0, 3, &[&words(&[1, 5])]),
        record(68, 0, &[]),
    ];
    all.extend((4..7).zip(small.step_by(50)).map(|(time, one)| sample(one, registers, time)));
    all.push(timed(4, 0, 9, &[&words(&[pair(8, 7), pair(8, 7), 9])]));
    all.concat()
}

fn sample<A: Arch>(sample: &Sample<A>, order: &[Register], time: u64) -> Vec<u8> {
    const KERNEL: u64 = -128_i64 as u64;
    let registers = sample.registers();
    let values: Vec<_> = order.iter().map(|&register| registers.get(register).unwrap()).collect();
    let (_, stack) = sample.stacks().next().unwrap();
    let stack = &stack[..stack.len() / 8 * 8];
    let fields = words(&[registers.pc(), PROCESS, time, 1000, 2, KERNEL, !0xff00, A::WORD / 4]);
    let size = words(&[stack.len() as u64]);
    record(9, 2, &[&fields, &words(&values), &size, stack, &size])
}

fn record(kind: u32, misc: u16, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    let size = 8 + body.len() as u32;
    [words(&[pair(kind, u32::from(misc) | size << 16)]), body].concat()
}

fn text(text: &str, room: usize) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(room, 0);
    bytes
}
