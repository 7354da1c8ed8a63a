//! A core file as a whole.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use bytes::Bytes;
use object::elf;
use unwind_core::os::linux::pointer_auth_mask;
use unwind_core::{Arch, Architecture, WalkOptions, for_architecture};
use unwind_process::linux::MappingName;
use unwind_process::{Loader, Module};

use super::link_map;
use super::modules::Modules;
use super::notes::{Notes, aux};
use super::program_headers::Headers;
use super::segments::Segments;
use crate::thread::architecture_of;
use crate::walker::Walker;
use crate::{Error, Options, Stack, Thread, Warning};

/// An ELF core file of Linux, as the kernel, gcore or qemu-user writes it.
///
/// The file is mapped, and only the pages that a walk needs are read. One that is cut short gives
/// what it holds.
pub struct Core {
    architecture: Architecture,
    segments: Segments,
    notes: Notes,
    is_cut_short: bool,
    executable: Option<PathBuf>,
    /// The folder that holds the file. A program is often started from where its core ends up.
    folder: PathBuf,
}

impl Core {
    /// Opens a core file, which nobody may change while it is open.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is no core file of a supported architecture, or holds no thread.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        // Opening a FIFO could block for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file").into());
        }
        // SAFETY: the mapping is read-only, and every read of it is checked. That nobody changes
        // the file meanwhile is the caller's documented duty.
        #[allow(unsafe_code)]
        let mapping = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
        Ok(Self { folder: path.parent().unwrap_or(path).to_owned(), ..Self::from_bytes(mapping)? })
    }

    /// Takes the bytes of a core file.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Error> {
        let file = Bytes::from_owner(bytes);
        let headers = Headers::parse(&file).ok_or(Error::BadCore(why_not_elf(&file)))?;
        if headers.file_kind != elf::ET_CORE {
            return Err(Error::BadCore("it is a program or a library"));
        }
        let architecture = architecture_of(&file)?;
        let (mut notes, word) = (Notes::default(), for_architecture!(architecture, A => A::WORD));
        // Writers make one such segment. Many could all lead to the same bytes.
        for header in headers.of_kind(elf::PT_NOTE).take(4) {
            notes.add(&file[header.place_in(file.len())], architecture, word as usize);
        }
        let is_cut_short = headers
            .segments
            .iter()
            .any(|it| it.place_in(file.len()).len() as u64 != it.size_in_file);
        if notes.threads.is_empty() {
            let cut = "it is cut short before its first thread's registers";
            return Err(Error::BadCore(if is_cut_short { cut } else { "it holds no thread" }));
        }
        notes.threads.iter_mut().for_each(|thread| thread.name.clone_from(&notes.name));
        let segments = Segments::new(&file, &headers);
        Ok(Self {
            architecture,
            segments,
            notes,
            is_cut_short,
            executable: None,
            folder: PathBuf::new(),
        })
    }

    /// Takes the program from this path, which lies below no sysroot, and not from where it ran.
    #[must_use]
    pub fn with_executable(mut self, path: impl Into<PathBuf>) -> Self {
        self.executable = Some(path.into());
        self
    }

    /// The architecture of the process.
    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    /// The id that the process had.
    pub fn pid(&self) -> i32 {
        self.notes.pid.unwrap_or(self.notes.threads[0].tid)
    }

    /// The number of the signal that the first thread had received, if any.
    pub fn signal(&self) -> Option<i32> {
        self.notes.signal
    }

    /// The threads. There is at least one, and the one that crashed comes first.
    pub fn threads(&self) -> &[Thread] {
        &self.notes.threads
    }

    /// Fills `buffer` with the memory from `address` on, and says how much of it the core holds.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let mut count = 0;
        while let rest @ [_, ..] = &mut buffer[count..]
            && let bytes @ [_, ..] = self.segments.bytes_from(address.saturating_add(count as u64))
        {
            let length = rest.len().min(bytes.len());
            rest[..length].copy_from_slice(&bytes[..length]);
            count += length;
        }
        count
    }

    /// Visits the stack of each of the [`threads`](Self::threads). `options` say where binaries are
    /// looked for. One of another build than that which ran is not used.
    pub fn for_each_stack(
        &self,
        options: &Options,
        mut visit: impl FnMut(&Stack<'_>),
    ) -> Vec<Warning> {
        for_architecture!(self.architecture, A => self.visit_stacks::<A>(&options.loader(), &mut visit))
    }

    fn visit_stacks<A: Arch>(
        &self,
        loader: &Loader,
        visit: &mut dyn FnMut(&Stack<'_>),
    ) -> Vec<Warning> {
        let mut warnings = Vec::from_iter(self.is_cut_short.then_some(Warning::CoreCutShort));
        let mut modules = Modules::<A>::new(&self.segments, &self.notes);
        warnings.extend(self.map_binaries(&mut modules, loader).err());
        let highest_address = self.segments.0.iter().map(|it| it.range.end).max().unwrap_or(0);
        let mask = pointer_auth_mask(A::ID, highest_address);
        let options =
            mask.into_iter().fold(WalkOptions::new(), WalkOptions::with_pointer_auth_mask);
        let mut walker = Walker::new();
        for thread in self.threads() {
            let stop = walker.walk(
                &modules.space,
                &modules.space,
                &self.segments,
                thread.registers().as_ref(),
                options,
            );
            warnings.extend(modules.take_warnings(&walker.frames));
            visit(&Stack {
                pid: self.pid(),
                tid: thread.tid,
                thread_name: &thread.name,
                time: 0,
                weight: 1,
                frames: &walker.frames,
                stop,
                space: &modules.space,
                jit_symbols: None,
            });
        }
        warnings
    }

    fn map_binaries<A: Arch>(
        &self,
        modules: &mut Modules<A>,
        loader: &Loader,
    ) -> Result<(), Warning> {
        let (segments, notes) = (&self.segments, &self.notes);
        if notes.files.is_empty() {
            return link_map::map_all(
                modules,
                (segments, notes),
                &self.find_program(loader)?,
                loader,
            );
        }
        let in_program = notes.aux(aux::PROGRAM_HEADERS).unwrap_or(0);
        modules.map_files(segments, &notes.files, |mappings, build_id| match &self.executable {
            Some(path) if mappings.iter().any(|it| it.range.contains(&in_program)) => {
                load_own(path, build_id, loader)
            }
            _ => Ok(loader.load(
                MappingName::new(&mappings[0].path).to_path(),
                mappings[0].offset,
                build_id,
            )?),
        });
        Ok(())
    }

    /// The program of a core that lists no files. Its stack holds the path that was run.
    fn find_program(&self, loader: &Loader) -> Result<Module, Warning> {
        if let Some(path) = &self.executable {
            return load_own(path, None, loader);
        }
        let path =
            self.notes.aux(aux::PROGRAM_PATH).and_then(|address| self.segments.path(address));
        let path = MappingName::new(path.ok_or(Warning::UnknownProgram)?).to_path();
        let in_sysroot = path.has_root().then(|| loader.load(&path, 0, None).ok()).flatten();
        in_sysroot.map_or_else(|| load_own(&self.folder.join(path), None, loader), Ok)
    }
}

/// Loads a file of this machine, which lies below no sysroot.
fn load_own(path: &Path, build_id: Option<&[u8]>, loader: &Loader) -> Result<Module, Warning> {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    Ok(loader.clone().with_sysroot("/").load(path, 0, build_id)?)
}

fn why_not_elf(file: &[u8]) -> &'static str {
    match file {
        [] => "it is empty",
        [0x7f, b'E', b'L', b'F', _, 2, ..] => "it is big-endian",
        [0x7f, b'E', b'L', b'F', ..] => "its headers are damaged or cut short",
        [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0x04, 0x22, 0x4d, 0x18, ..]
        | [0xfd, b'7', b'z', ..]
        | [0x1f, 0x8b, ..] => "it is compressed; unpack it first, as `coredumpctl dump` does",
        _ => "it is no ELF file",
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Core");
        fields.field("architecture", &self.architecture).field("pid", &self.pid());
        fields.field("signal", &self.signal()).finish_non_exhaustive()
    }
}
