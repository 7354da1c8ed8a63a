//! Writes recordings of several named events, in the format of a pipe.

use super::builder::{CALLCHAIN, IP, PERIOD, TID, TIME, USER, padded, pair, record, words};

const READ: u64 = 1 << 4;
const IDENTIFIER: u64 = 1 << 16;
const SAMPLE_ID_ALL: u64 = 1 << 18;
pub(crate) const SWITCH_RECORDS: u64 = 1 << 26;
const ATTR_LEN: u32 = 112;

/// The events have the ids 1, 2 and so on. All threads are of process 7.
pub(crate) struct EventsBuilder {
    pub(crate) attrs: Vec<Vec<u8>>,
    names: Vec<&'static str>,
    pub(crate) records: Vec<u8>,
}

impl EventsBuilder {
    /// With a `read_format`, samples hold counters.
    pub(crate) fn new(names: &[&'static str], flags: u64, read_format: u64) -> Self {
        let fields = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN;
        let fields = fields | if read_format == 0 { 0 } else { READ };
        let mut attr =
            words(&[pair(0, ATTR_LEN), 0, 1, fields, read_format, SAMPLE_ID_ALL | flags]);
        attr.resize(ATTR_LEN as usize, 0);
        Self { attrs: vec![attr; names.len()], names: names.into(), records: Vec::new() }
    }

    /// `rest` is what follows the period: any counters, and the callchain with its length.
    pub(crate) fn sample(
        &mut self,
        id: u64,
        time: u64,
        tid: u32,
        period: u64,
        rest: &[u64],
    ) -> &mut Self {
        let body = [&[id, 0x1000, pair(7, tid), time, period], rest].concat();
        self.records.extend(record(9, USER, &words(&body)));
        self
    }

    pub(crate) fn other(
        &mut self,
        kind: u32,
        misc: u16,
        time: u64,
        tid: u32,
        body: &[u8],
    ) -> &mut Self {
        self.records.extend(record(kind, misc, &[body, &words(&[pair(7, tid), time, 1])].concat()));
        self
    }

    pub(crate) fn map_code(&mut self) -> &mut Self {
        let fields = words(&[pair(7, 7), 0x1000, 0x1000, 0]);
        self.other(1, USER, 0, 7, &[fields, padded(b"//anon")].concat())
    }

    pub(crate) fn pipe(&self) -> Vec<u8> {
        let mut bytes = [&b"PERFILE2"[..], &words(&[16])].concat();
        let mut descriptions = words(&[12, pair(self.names.len() as u32, ATTR_LEN)]);
        for ((attr, name), id) in self.attrs.iter().zip(&self.names).zip(1..) {
            bytes.extend(record(64, 0, &[&attr[..], &words(&[id])].concat()));
            let name = padded(name.as_bytes());
            descriptions.extend([&attr[..], &words(&[pair(0, name.len() as u32)]), &name].concat());
        }
        let machine = [&words(&[6])[..], &8_u32.to_le_bytes(), &padded(b"x86_64")].concat();
        [bytes, record(80, 0, &descriptions), record(80, 0, &machine), self.records.clone()]
            .concat()
    }
}
