//! Writes recordings and jitdumps for tests.

use std::ops::Range;

pub(crate) const IP: u64 = 1;
pub(crate) const TID: u64 = 2;
pub(crate) const TIME: u64 = 4;
pub(crate) const CALLCHAIN: u64 = 32;
pub(crate) const PERIOD: u64 = 256;
pub(crate) const USER: u16 = 2;
pub(crate) const CONTEXT_USER: u64 = -512_i64 as u64;
const ATTR_LEN: u64 = 112;
const HEADER_LEN: u64 = 104;

pub(crate) fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub(crate) fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub(crate) fn padded(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    bytes
}

pub(crate) fn record(kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
    let size = u16::try_from(8 + body.len()).unwrap();
    [&kind.to_le_bytes()[..], &misc.to_le_bytes(), &size.to_le_bytes(), body].concat()
}

/// A recording of `cpu-clock` with the kernel's callchains, on the monotonic clock.
#[derive(Clone)]
pub(crate) struct Builder {
    pub(crate) machine: &'static str,
    pub(crate) fields: u64,
    pub(crate) read_format: u64,
    pub(crate) register_mask: u64,
    pub(crate) records: Vec<u8>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        let fields = IP | TID | TIME | CALLCHAIN | PERIOD;
        Self { machine: "x86_64", fields, read_format: 0, register_mask: 0, records: Vec::new() }
    }

    pub(crate) fn raw(&mut self, kind: u32, misc: u16, body: &[u8]) -> &mut Self {
        self.records.extend(record(kind, misc, body));
        self
    }

    pub(crate) fn timed(&mut self, time: u64, kind: u32, misc: u16, body: &[u8]) -> &mut Self {
        self.raw(kind, misc, &[body, &words(&[0, time])].concat())
    }

    pub(crate) fn exec(&mut self, time: u64, pid: u32, name: &[u8]) -> &mut Self {
        self.timed(time, 3, 1 << 13, &[words(&[pair(pid, pid)]), padded(name)].concat())
    }

    pub(crate) fn fork(&mut self, time: u64, parent: u32, pid: u32, tid: u32) -> &mut Self {
        self.timed(time, 7, 0, &words(&[pair(pid, parent), pair(tid, parent), time]))
    }

    pub(crate) fn exit(&mut self, time: u64, pid: u32, tid: u32) -> &mut Self {
        self.timed(time, 4, 0, &words(&[pair(pid, 1), pair(tid, 1), time]))
    }

    /// Maps a page of code.
    pub(crate) fn map(&mut self, time: u64, pid: u32, start: u64, path: &str) -> &mut Self {
        self.map_as(time, pid, start, path, 5)
    }

    pub(crate) fn map_as(
        &mut self,
        time: u64,
        pid: u32,
        start: u64,
        path: &str,
        protection: u32,
    ) -> &mut Self {
        self.map_range(time, pid, start..start + 0x1000, path, protection)
    }

    pub(crate) fn map_range(
        &mut self,
        time: u64,
        pid: u32,
        range: Range<u64>,
        path: &str,
        protection: u32,
    ) -> &mut Self {
        let (start, len) = (range.start, range.end - range.start);
        let fields = words(&[pair(pid, pid), start, len, 0, 0, 0, 0, pair(protection, 2)]);
        self.timed(time, 10, USER, &[fields, padded(path.as_bytes())].concat())
    }

    /// A sample of weight 10, with its addresses leaf first.
    pub(crate) fn sample(&mut self, time: u64, pid: u32, tid: u32, stack: &[u64]) -> &mut Self {
        let fields = [stack[0], pair(pid, tid), time, 10, stack.len() as u64 + 1, CONTEXT_USER];
        self.raw(9, USER, &[words(&fields), words(stack)].concat())
    }

    pub(crate) fn round(&mut self) -> &mut Self {
        self.raw(68, 0, &[])
    }

    pub(crate) fn attr(&self) -> Vec<u8> {
        let (sample_id_all, use_clockid, monotonic) = (1 << 18, 1 << 25, 1);
        let front = [
            pair(1, ATTR_LEN as u32),
            0,
            10,
            self.fields,
            self.read_format,
            sample_id_all | use_clockid,
        ];
        words(
            &[&front[..], &[0, 0, 0, 0, self.register_mask, pair(8192, monotonic), 0, 0]].concat(),
        )
    }

    fn machine(&self) -> Vec<u8> {
        let name = padded(self.machine.as_bytes());
        [&(name.len() as u32).to_le_bytes()[..], &name].concat()
    }

    pub(crate) const DATA_START: usize = (HEADER_LEN + ATTR_LEN + 16) as usize;

    pub(crate) fn file(&self) -> Vec<u8> {
        let (start, len, machine) =
            (Self::DATA_START as u64, self.records.len() as u64, self.machine());
        let header = [
            HEADER_LEN,
            ATTR_LEN + 16,
            HEADER_LEN,
            ATTR_LEN + 16,
            start,
            len,
            0,
            0,
            1 << 6,
            0,
            0,
            0,
        ];
        let trailer = words(&[start + len + 16, machine.len() as u64]);
        [
            &b"PERFILE2"[..],
            &words(&header),
            &self.attr(),
            &[0; 16],
            &self.records,
            &trailer,
            &machine,
        ]
        .concat()
    }

    pub(crate) fn pipe(&self) -> Vec<u8> {
        let machine = record(80, 0, &[words(&[6]), self.machine()].concat());
        [&b"PERFILE2"[..], &words(&[16]), &record(64, 0, &self.attr()), &machine, &self.records]
            .concat()
    }
}

pub(crate) struct JitDump(pub(crate) Vec<u8>);

impl JitDump {
    pub(crate) fn new() -> Self {
        Self(words(&[pair(0x4a69_5444, 1), pair(40, 62), 0, 0, 0]))
    }

    pub(crate) fn add(mut self, kind: u32, time: u64, body: &[u8]) -> Self {
        self.0.extend(words(&[pair(kind, 16 + body.len() as u32), time]));
        self.0.extend(body);
        self
    }

    pub(crate) fn load(self, time: u64, start: u64, name: &str, code: &[u8]) -> Self {
        let fields = words(&[0, start, start, code.len() as u64, 0]);
        self.add(0, time, &[&fields, name.as_bytes(), &[0], code].concat())
    }

    pub(crate) fn relocate(self, time: u64, from: u64, to: u64) -> Self {
        self.add(1, time, &words(&[0, to, from, to, 0, 0]))
    }
}
