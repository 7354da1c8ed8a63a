use std::fmt;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use unwind_core::FileAddress;

use crate::error::{LoadError, LoadErrorKind, hex};
use crate::image::elf::headers::Elf;
use crate::image::file;
use crate::locate::SearchPaths;
use crate::os::linux::vdso;
use crate::tables::Tables;

/// An executable or a library, of any architecture, wherever it is loaded.
///
/// A clone is the same module: it is cheap, and only clones compare equal. The file is mapped and
/// not read, so a module costs microseconds however large it is, unless its tables lack an index.
/// **The file must not be truncated or rewritten in place while the module lives.** Deleting it, or
/// renaming another over it, is harmless.
#[derive(Clone)]
pub struct Module(Arc<Contents>);

struct Contents {
    path: PathBuf,
    elf: Elf,
    /// Where the ELF file starts in the file at `path`, which may be an archive.
    start: u64,
    tables: Tables,
    search: Arc<SearchPaths>,
    /// Walks never touch this: what they need of it is in `tables`.
    debug_file: OnceLock<Option<Elf>>,
}

impl Module {
    /// Opens an ELF file. See [`Loader`](crate::Loader) for a file that another machine ran.
    ///
    /// # Errors
    ///
    /// If it cannot be read or is not ELF. Damaged tables are no error here; steps in them fail.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::parse(path.as_ref(), file::open(path.as_ref()))
    }

    /// Takes an ELF file that is already open, and calls it `path`.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_file(path: impl AsRef<Path>, file: &File) -> Result<Self, LoadError> {
        Self::parse(path.as_ref(), file::map(file))
    }

    /// Takes the bytes of an ELF file, and calls it `path`. They need not hold section headers.
    ///
    /// # Errors
    ///
    /// If they are not ELF.
    pub fn from_bytes(
        path: impl AsRef<Path>,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self, LoadError> {
        Self::parse(path.as_ref(), Ok(Bytes::from_owner(bytes)))
    }

    /// This process's vDSO, if it has one.
    pub fn vdso() -> Option<Self> {
        Self::from_bytes(vdso::NAME, vdso::image()?).ok()
    }

    /// Stands for a file that could not be loaded: its mappings are code, with no bytes or tables.
    /// Its file addresses are file offsets.
    pub fn missing(path: impl AsRef<Path>, build_id: Option<&[u8]>) -> Self {
        let elf = Elf { build_id: build_id.map(Bytes::copy_from_slice), ..Elf::default() };
        Self::new(path.as_ref(), elf, 0, Arc::default())
    }

    fn parse(path: &Path, bytes: io::Result<Bytes>) -> Result<Self, LoadError> {
        let elf = bytes.map_err(LoadErrorKind::from).and_then(Elf::parse);
        Ok(Self::new(path, elf.map_err(|kind| LoadError::new(path, kind))?, 0, Arc::default()))
    }

    pub(crate) fn new(path: &Path, elf: Elf, start: u64, search: Arc<SearchPaths>) -> Self {
        let debug_file = OnceLock::new();
        let tables =
            Tables::new(&elf, || debug_file.get_or_init(|| search.debug_file(path, &elf)).as_ref());
        Self(Arc::new(Contents { path: path.to_owned(), elf, start, tables, search, debug_file }))
    }

    /// The path as the process knew it.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The GNU build id.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.0.elf.build_id.as_deref()
    }

    /// The ELF file's bytes, unless the module is [missing](Self::missing).
    pub fn bytes(&self) -> Option<&[u8]> {
        Some(&self.0.elf.bytes[..]).filter(|bytes| !bytes.is_empty())
    }

    /// The bytes of the separate debug file, found by build id or `.gnu_debuglink`.
    ///
    /// The first call may search the disk, so it is not for a signal handler.
    pub fn debug_bytes(&self) -> Option<&[u8]> {
        let Contents { path, elf, search, debug_file, .. } = &*self.0;
        Some(&debug_file.get_or_init(|| search.debug_file(path, elf)).as_ref()?.bytes)
    }

    /// The address of the first loadable segment, from which profile formats measure addresses.
    pub fn base_address(&self) -> FileAddress {
        FileAddress::new(self.0.elf.segments.first().map_or(0, |segment| segment.address))
    }

    #[inline]
    pub(crate) fn elf(&self) -> &Elf {
        &self.0.elf
    }

    #[inline]
    pub(crate) fn tables(&self) -> &Tables {
        &self.0.tables
    }

    pub(crate) fn start_in_file(&self) -> u64 {
        self.0.start
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Module {}

impl Hash for Module {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("path", &self.path())
            .field("build_id", &self.build_id().map(hex))
            .finish_non_exhaustive()
    }
}
