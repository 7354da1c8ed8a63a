//! A perf map and a jitdump, of process 7.

use unwind_fuzz::perf::JIT_START;

use crate::{pair, words};

pub(crate) fn perf_map() -> Vec<u8> {
    let (second, third) = (JIT_START + 0x40, JIT_START + 0x60);
    format!("{JIT_START:x} 80 JS:~first a.js:1\r\n\n0x{second:x} 0x100 over it\n{third:x} 8 torn")
        .into_bytes()
}

pub(crate) fn dump() -> Vec<u8> {
    let record = |kind, time, body: &[&[u8]]| {
        let body = body.concat();
        [words(&[pair(kind, 16 + body.len() as u32), time]), body].concat()
    };
    let load = |time, address, index| {
        // push rbp; mov rbp, rsp; pop rbp; ret
        let code = b"\x55\x48\x89\xe5\x5d\xc3".repeat(8);
        let fields = words(&[pair(7, 7), address, address, code.len() as u64, index]);
        record(0, time, &[&fields, b"JS:*hot a.js:3\0", &code])
    };
    [
        words(&[pair(0x4a69_5444, 1), pair(40, 62), pair(0, 7), 0, 0]),
        record(2, 1, &[&words(&[JIT_START, 1, JIT_START, pair(3, 0)]), b"a.js\0"]),
        record(4, 1, &[&words(&[8, 4, 0, 0])]),
        load(2, JIT_START, 1),
        load(4, JIT_START + 24, 2),
        record(
            1,
            6,
            &[&words(&[pair(7, 7), JIT_START + 0x100, JIT_START + 24, JIT_START + 0x100, 48, 2])],
        ),
        record(3, 8, &[]),
    ]
    .concat()
}
