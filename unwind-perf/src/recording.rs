//! Opens a recording, in any of the forms that perf writes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use unwind_core::Architecture;

use crate::files::Origin;
use crate::format::header::{Header, PREFIX_LEN, is_pipe_format};
use crate::format::input::{Input, Storage};
use crate::format::order::OrderedRecords;
use crate::format::record::kind;
use crate::format::sample::{RawSample, RegisterWidth};
use crate::format::stream::RecordStream;
use crate::format::time_order::EventRecord;
use crate::registers::{kernel_architecture, narrow_guest};
use crate::{Error, Event, Warning};

/// How many records may pass before the first sample tells a 32-bit process from its 64-bit kernel.
const MAX_LOOKAHEAD: usize = 4096;

/// A perf.data whose header has been read.
pub struct Recording {
    pub(crate) header: Header,
    pub(crate) records: OrderedRecords,
    /// The records that were read to find the first sample, and are still to be replayed.
    lookahead: VecDeque<EventRecord>,
    pub(crate) kernel_architecture: Architecture,
    pub(crate) origin: Origin,
    architecture: Architecture,
    len: Option<u64>,
}

impl Recording {
    /// Opens a file, a named pipe, or the directory that `perf record --threads` makes.
    ///
    /// A file is mapped into memory, so it must not be truncated while it is in use.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not a recording, has no call graphs or is of another architecture.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (mut recording, main_file) = if path.is_dir() {
            (Self::from_directory(path)?, path.join("data"))
        } else {
            (Self::from_file(File::open(path)?)?, path.to_owned())
        };
        recording.origin.directory = path.parent().map(Path::to_owned);
        let stored = main_file.metadata().ok().filter(|file| file.is_file());
        recording.origin.ended = stored.and_then(|file| file.modified().ok());
        Ok(recording)
    }

    /// Reads a recording as it arrives, as from `perf record -o -`.
    ///
    /// A recording that was written to a file has its build ids at the end, so one of those is
    /// first copied to a temporary file.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_reader(mut reader: impl Read + Send + 'static) -> Result<Self, Error> {
        let mut prefix = Vec::new();
        reader.by_ref().take(PREFIX_LEN).read_to_end(&mut prefix)?;
        if is_pipe_format(&prefix)? {
            let (header, records) = Header::read_pipe(Input::pipe(reader, PREFIX_LEN))?;
            return Self::new(header, vec![records], None);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut prefix.as_slice().chain(reader), &mut copy)?;
        Self::from_storage(Storage::from_file(copy)?, Vec::new())
    }

    /// Reads a recording that is in memory.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Error> {
        Self::from_storage(Storage::Memory(bytes.into()), Vec::new())
    }

    fn from_file(file: File) -> Result<Self, Error> {
        if file.metadata()?.is_file() {
            Self::from_storage(Storage::from_file(file)?, Vec::new())
        } else {
            Self::from_reader(file)
        }
    }

    fn from_directory(directory: &Path) -> Result<Self, Error> {
        let open = |path| Storage::from_file(File::open(path)?);
        let main =
            Some(directory.join("data")).filter(|path| path.is_file()).ok_or(Error::NotPerfData)?;
        let parts = (0..).map(|index| directory.join(format!("data.{index}")));
        let parts = parts.take_while(|path| path.is_file()).map(open).collect::<io::Result<_>>()?;
        Self::from_storage(open(main)?, parts)
    }

    /// `parts` hold records and nothing else.
    fn from_storage(main: Storage, parts: Vec<Storage>) -> Result<Self, Error> {
        let len = main.len() + parts.iter().map(Storage::len).sum::<u64>();
        let (header, records) = if is_pipe_format(&main.read(0, PREFIX_LEN)?)? {
            Header::read_pipe(Input::stored(main, PREFIX_LEN..u64::MAX))?
        } else {
            Header::read_file(main)?
        };
        let parts =
            parts.into_iter().map(|part| RecordStream::new(Input::stored(part, 0..u64::MAX)));
        Self::new(header, [records].into_iter().chain(parts).collect(), Some(len))
    }

    fn new(
        mut header: Header,
        streams: Vec<RecordStream>,
        len: Option<u64>,
    ) -> Result<Self, Error> {
        header.events.mark_off_cpu();
        let events = &header.events.list;
        if events.is_empty() {
            return Err(Error::Header("it describes no event"));
        }
        let architecture = kernel_architecture(&header)?;
        if events.iter().any(Event::uses_branch_records) {
            return Err(Error::BranchRecords);
        }
        if !events.iter().any(Event::has_call_graph) {
            return Err(Error::NoCallGraphs);
        }
        let (records, lookahead) = (OrderedRecords::new(streams), VecDeque::new());
        let mut recording = Self {
            origin: Origin { hostname: header.hostname.take(), ..Origin::default() },
            header,
            records,
            lookahead,
            kernel_architecture: architecture,
            architecture,
            len,
        };
        // Programs that ask for x86-64 by name rely on getting it, whichever process comes first.
        if architecture != Architecture::X86_64
            && let Some(guest) = narrow_guest(architecture)
            && recording.first_register_width()? == RegisterWidth::Bits32
        {
            recording.architecture = guest;
        }
        Ok(recording)
    }

    fn first_register_width(&mut self) -> Result<RegisterWidth, Error> {
        let events = &self.header.events;
        while self.lookahead.len() < MAX_LOOKAHEAD {
            let Some(next) = self.records.next(events)? else { break };
            let event = next.event.filter(|_| next.record.kind == kind::SAMPLE);
            let sample =
                event.and_then(|index| RawSample::parse(&events.list[index], &next.record.body));
            let register_width = sample.map_or(RegisterWidth::None, |sample| sample.register_width);
            self.lookahead.push_back(next);
            if register_width != RegisterWidth::None {
                return Ok(register_width);
            }
        }
        Ok(RegisterWidth::None)
    }

    /// The architecture of its processes. Under an AArch64 or riscv64 kernel, that of the first one sampled.
    ///
    /// Those of the [other word size](crate::Sample::in_other_word_size) are unwound too.
    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    /// Its events, in the order of perf's command line.
    pub fn events(&self) -> &[Event] {
        &self.header.events.list
    }

    /// Its size in bytes, unless it comes through a pipe.
    pub fn size(&self) -> Option<u64> {
        self.len
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<EventRecord>, Error> {
        match self.lookahead.pop_front() {
            None => self.records.next(&self.header.events),
            read_before => Ok(read_before),
        }
    }

    /// What was wrong with the header and with the records, once they have ended.
    pub(crate) fn take_damage(&mut self) -> impl Iterator<Item = Warning> + use<> {
        let damage = match (self.header.damage.take(), self.records.take_damage()) {
            // The header's warning already says why the records end early.
            (Some(of_header), Some(Warning::CutShort)) => [Some(of_header), None],
            (of_header, of_records) => [of_header, of_records],
        };
        damage.into_iter().flatten()
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recording")
            .field("architecture", &self.architecture)
            .field("events", &self.events())
            .finish_non_exhaustive()
    }
}
