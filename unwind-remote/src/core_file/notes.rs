//! What the notes of a core file say of its process.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader32};
use object::read::elf::NoteIterator;
use unwind_core::Architecture;

use crate::thread::{State, Thread, word_at};

/// The entries of the auxiliary vector that matter here.
pub(super) mod aux {
    pub(crate) const PROGRAM_HEADERS: u64 = 3;
    pub(crate) const LOADER_BIAS: u64 = 7;
    pub(crate) const ENTRY_POINT: u64 = 9;
    pub(crate) const PROGRAM_PATH: u64 = 31;
    pub(crate) const VDSO: u64 = 33;
}

const SIGNAL_OFFSET: usize = 12;
/// `pr_fname` and `pr_psargs` end the process's note, and four ids come just before them.
const NAME_BYTES: usize = 16;
const ARGUMENTS_BYTES: usize = 80;
const IDS_BYTES: usize = 16;
/// Limits for what a damaged file may claim.
const MOST_REGISTER_BYTES: usize = 512;
const MOST_PATH_BYTES: usize = 4096;
const MOST_AUXILIARY_ENTRIES: usize = 256;

pub(super) struct FileMapping {
    pub(super) range: Range<u64>,
    pub(super) offset: u64,
    pub(super) path: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub(super) pid: Option<i32>,
    pub(super) name: String,
    /// That of the first thread, which is the one that received it.
    pub(super) signal: Option<i32>,
    pub(super) threads: Vec<Thread>,
    pub(super) files: Vec<FileMapping>,
    auxiliary_vector: Vec<(u64, u64)>,
}

impl Notes {
    /// Takes in the notes of one segment, up to the first that is damaged. `word` is a pointer's size.
    pub(super) fn add(&mut self, segment: &[u8], architecture: Architecture, word: usize) {
        // The notes of a core have the same header and alignment with either word size.
        let Ok(mut notes) = NoteIterator::<FileHeader32<LE>>::new(LE, 4, segment) else { return };
        while let Ok(Some(note)) = notes.next() {
            let _ = match (note.name(), note.n_type(LE)) {
                (elf::ELF_NOTE_CORE, elf::NT_PRSTATUS) => {
                    self.add_thread(note.desc(), architecture, word)
                }
                (elf::ELF_NOTE_CORE, elf::NT_PRPSINFO) => self.add_process(note.desc()),
                (elf::ELF_NOTE_CORE, elf::NT_FILE) => self.add_files(note.desc(), word),
                (elf::ELF_NOTE_CORE, elf::NT_AUXV) => self.add_auxiliary_vector(note.desc(), word),
                _ => None,
            };
        }
    }

    pub(super) fn aux(&self, key: u64) -> Option<u64> {
        self.auxiliary_vector.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    /// The signal and two sets of signals come first, then four ids, four times and the registers.
    fn add_thread(&mut self, note: &[u8], architecture: Architecture, word: usize) -> Option<()> {
        let ids = 16 + 2 * word;
        let (tid, registers) =
            (word_at(note, ids, 4)? as i32, note.get(ids + IDS_BYTES + 8 * word..)?);
        if self.threads.is_empty() {
            self.signal = word_at(note, SIGNAL_OFFSET, 2).map(|it| it as i32).filter(|&it| it != 0);
        }
        let state = State::Stopped(registers.iter().copied().take(MOST_REGISTER_BYTES).collect());
        self.threads.push(Thread { tid, name: String::new(), architecture, state });
        Some(())
    }

    fn add_process(&mut self, note: &[u8]) -> Option<()> {
        let name = note.len().checked_sub(NAME_BYTES + ARGUMENTS_BYTES)?;
        self.pid = word_at(note, name.checked_sub(IDS_BYTES)?, 4).map(|pid| pid as i32);
        let name = note[name..name + NAME_BYTES].split(|&byte| byte == 0).next()?;
        self.name = String::from_utf8_lossy(name).into_owned();
        Some(())
    }

    /// A count and a page size come first, then three words for each mapping, and then their paths.
    fn add_files(&mut self, note: &[u8], word: usize) -> Option<()> {
        let field = |index: usize| word_at(note, index * word, word);
        let (count, page_size) = (usize::try_from(field(0)?).ok()?, field(1)?);
        let paths = note.get(count.checked_mul(3 * word)?.checked_add(2 * word)?..)?;
        for (first, path) in (2..).step_by(3).zip(paths.split(|&byte| byte == 0)).take(count) {
            let (range, page) = (field(first)?..field(first + 1)?, field(first + 2)?);
            self.files.push(FileMapping {
                range,
                offset: page.checked_mul(page_size)?,
                path: path[..path.len().min(MOST_PATH_BYTES)].into(),
            });
        }
        Some(())
    }

    fn add_auxiliary_vector(&mut self, note: &[u8], word: usize) -> Option<()> {
        let entry = |pair| Some((word_at(pair, 0, word)?, word_at(pair, word, word)?));
        self.auxiliary_vector = note
            .chunks_exact(2 * word)
            .take(MOST_AUXILIARY_ENTRIES)
            .map(entry)
            .collect::<Option<_>>()?;
        Some(())
    }
}
