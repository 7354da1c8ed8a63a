//! What a recording says about itself, in a file's header and trailer or at the start of a pipe.

use bytes::Bytes;

use super::build_ids::BuildIds;
use super::event::{Event, Events};
use super::input::{Input, Storage};
use super::record::{HEADER_LEN, RecordHeader, kind};
use super::stream::RecordStream;
use crate::cursor::Cursor;
use crate::{Error, Warning};

/// The magic and the header's size, which is all of a pipe's header.
pub(crate) const PREFIX_LEN: u64 = 16;
const FILE_HEADER_LEN: u64 = 104;
const SECTION_LEN: u64 = 16;
const FEATURE_BUILD_ID: u64 = 2;
const FEATURE_HOSTNAME: u64 = 3;
const FEATURE_ARCH: u64 = 6;
const FEATURE_EVENT_DESC: u64 = 12;

#[derive(Default)]
pub(crate) struct Header {
    pub(crate) events: Events,
    /// As `uname -m` gives it.
    pub(crate) machine: Option<String>,
    pub(crate) hostname: Option<String>,
    pub(crate) build_ids: BuildIds,
    pub(crate) damage: Option<Warning>,
}

/// Checks the magic, and says whether the recording was written by `perf record -o -`.
pub(crate) fn is_pipe_format(prefix: &[u8]) -> Result<bool, Error> {
    let mut prefix = Cursor::new(prefix);
    match prefix.take(8) {
        Some(b"PERFILE2") => {
            Ok(prefix.u64().ok_or(Error::Header("it is cut short"))? == PREFIX_LEN)
        }
        Some(b"2ELIFREP") => Err(Error::UnsupportedArchitecture("a big-endian machine".into())),
        None if prefix.rest().is_empty() => Err(Error::Empty),
        _ => Err(Error::NotPerfData),
    }
}

impl Header {
    pub(crate) fn read_file(storage: Storage) -> Result<(Self, RecordStream), Error> {
        let bytes = storage.read(0, FILE_HEADER_LEN)?;
        let word =
            |offset| Cursor::at(&bytes, offset).u64().ok_or(Error::Header("it is cut short"));
        let (attr_len, data_start, data_len, features) =
            (word(16)?, word(40)?, word(48)?, word(72)?);
        let mut header = Self::default();
        header.read_events(&storage, &storage.read(word(24)?, word(32)?)?, attr_len)?;

        let mut data_end = data_start.saturating_add(data_len);
        if data_len == 0 {
            // perf writes the length, and then the trailer, when it exits.
            header.damage = Some(Warning::Unfinished);
            data_end = u64::MAX;
        } else if !header.read_trailer(&storage, data_end, features)? || data_end > storage.len() {
            header.damage = Some(Warning::CutShort);
        }
        Ok((header, RecordStream::new(Input::stored(storage, data_start..data_end))))
    }

    fn read_events(
        &mut self,
        storage: &Storage,
        table: &[u8],
        entry_len: u64,
    ) -> Result<(), Error> {
        let mut table = Cursor::new(table);
        let mut id_bytes_left = storage.len();
        while !table.rest().is_empty() {
            let entry = table.take(entry_len).and_then(Event::parse);
            let (event, rest) =
                entry.ok_or(Error::Header("an event's description is cut short"))?;
            let ids = section(storage, rest)?.unwrap_or_default();
            id_bytes_left = id_bytes_left
                .checked_sub(ids.len() as u64)
                .ok_or(Error::Header("its event ids overlap"))?;
            self.events.add(event, &ids).map_err(Error::Header)?;
        }
        Ok(())
    }

    /// Says whether it was all there.
    fn read_trailer(
        &mut self,
        storage: &Storage,
        start: u64,
        features: u64,
    ) -> Result<bool, Error> {
        let table = storage.read(start, SECTION_LEN * u64::from(features.count_ones()))?;
        let mut table = Cursor::new(&table);
        for feature in (0..64).filter(|feature| features >> feature & 1 != 0) {
            let entry = table.take(SECTION_LEN).unwrap_or_default();
            let Some(bytes) = section(storage, entry)? else { return Ok(false) };
            self.read_feature(feature, &bytes);
        }
        Ok(true)
    }

    /// Consumes the records that stand in for a header.
    pub(crate) fn read_pipe(input: Input) -> Result<(Self, RecordStream), Error> {
        let mut header = Self::default();
        let mut records = RecordStream::new(input);
        while let Some(record) = records.next()? {
            match record.kind {
                kind::ATTR => {
                    let parsed = Event::parse(&record.body);
                    let (event, ids) =
                        parsed.ok_or(Error::Header("an event's description is cut short"))?;
                    header.events.add(event, ids).map_err(Error::Header)?;
                }
                kind::FEATURE => {
                    if let Some(feature) = Cursor::new(&record.body).u64() {
                        header.read_feature(feature, &record.body.slice(8..));
                    }
                }
                kind::BUILD_ID => header.build_ids.add(&record),
                other if other >= kind::FIRST_SYNTHETIC => {}
                _ => {
                    records.put_back(record);
                    break;
                }
            }
        }
        Ok((header, records))
    }

    /// Each feature is optional, so one that is damaged counts as far as it goes.
    fn read_feature(&mut self, feature: u64, bytes: &Bytes) -> Option<()> {
        let mut cursor = Cursor::new(bytes);
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match feature {
            FEATURE_HOSTNAME => self.hostname = Some(text(cursor.sized_string()?)),
            FEATURE_ARCH => self.machine = Some(text(cursor.sized_string()?)),
            FEATURE_BUILD_ID => loop {
                let header = RecordHeader::parse(cursor.take(HEADER_LEN.into())?)?;
                let body = cursor.take(header.body_len().ok()?.into())?;
                self.build_ids.add(&header.with_body(bytes.slice_ref(body)));
            },
            FEATURE_EVENT_DESC => {
                let (count, attr_len) = (cursor.u32()?, cursor.u32()?);
                for event in self.events.list.iter_mut().take(count as usize) {
                    cursor.take(attr_len.into())?;
                    let id_count = cursor.u32()?;
                    event.name = text(cursor.sized_string()?);
                    cursor.words(id_count.into())?;
                }
            }
            _ => {}
        }
        Some(())
    }
}

/// The bytes that an offset and a length point to, if they are all there.
fn section(storage: &Storage, entry: &[u8]) -> Result<Option<Bytes>, Error> {
    let mut entry = Cursor::new(entry);
    let (Some(offset), Some(len)) = (entry.u64(), entry.u64()) else { return Ok(None) };
    Ok(Some(storage.read(offset, len)?).filter(|bytes| bytes.len() as u64 == len))
}
