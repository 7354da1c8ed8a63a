//! An executable or a library, with all that walks need of it made ready.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use unwind_core::{Architecture, Code, FileAddress, Row, for_architecture};

use crate::error::{LoadError, LoadErrorKind, hex};
use crate::image::{self, Image, SectionKind, Wanted, file};
use crate::locate::SearchPaths;
use crate::os::linux::vdso;
use crate::runtimes::Runtime;
use crate::symbol_index::SymbolIndex;
use crate::tables::{Tables, has_sparse_eh_frame};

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
    image: Image,
    /// Where the image starts in the file at `path`, which may be an archive.
    start_in_file: u64,
    tables: Tables,
    symbols: SymbolIndex,
    search: Arc<SearchPaths>,
    /// Walks never touch this: what they need of it is in `tables` and `symbols`.
    debug_file: OnceLock<Option<Image>>,
    /// The rows of the code that has no table. Walks never touch these either.
    analysed_rows: OnceLock<Vec<Row>>,
    /// Only a process with generated code needs this.
    runtime: OnceLock<Option<Runtime>>,
}

impl Module {
    /// Opens an ELF, PE or Mach-O file. Of a fat file it takes the host's architecture, if that is
    /// there. See [`Loader`](crate::Loader) for another, and for a file that another machine ran.
    ///
    /// # Errors
    ///
    /// If it cannot be read or is of no such format. Damaged tables are no error here; steps in them
    /// fail.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::from_image(path.as_ref(), image::open(path.as_ref(), &Wanted::default()))
    }

    /// Takes a file that is already open, and calls it `path`.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_file(path: impl AsRef<Path>, file: &File) -> Result<Self, LoadError> {
        let bytes = file::map(file).map_err(LoadErrorKind::from);
        Self::from_image(path.as_ref(), bytes.and_then(|it| image::parse(it, &Wanted::default())))
    }

    /// Takes the bytes of a file, and calls it `path`. Those of ELF need not hold section headers.
    ///
    /// # Errors
    ///
    /// If they are not ELF, PE or Mach-O.
    pub fn from_bytes(
        path: impl AsRef<Path>,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self, LoadError> {
        Self::from_image(path.as_ref(), image::parse(Bytes::from_owner(bytes), &Wanted::default()))
    }

    /// Takes a PE or Mach-O image as its system has loaded it, and calls it `path`.
    ///
    /// `bytes` are its memory from the header on, with zeroes for pages that cannot be read. They
    /// may end early, as long as they hold the code and the tables. A Mach-O image has its symbols
    /// last, and one in the shared cache has them far away.
    ///
    /// # Errors
    ///
    /// If they are not PE or Mach-O. For ELF, use [`from_bytes`](Self::from_bytes).
    pub fn from_loaded_image(
        path: impl AsRef<Path>,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self, LoadError> {
        let image = image::parse_loaded(Bytes::from_owner(bytes));
        Self::from_image(path.as_ref(), image.map(|image| (image, 0)))
    }

    /// This process's vDSO, if it has one.
    pub fn vdso() -> Option<Self> {
        Self::from_bytes(vdso::NAME, vdso::image()?).ok()
    }

    /// Stands for a file that could not be loaded: its mappings are code, with no bytes or tables.
    /// Its file addresses are file offsets.
    pub fn missing(path: impl AsRef<Path>, build_id: Option<&[u8]>) -> Self {
        Self::new(path.as_ref(), Image::missing(build_id), 0, Arc::default())
    }

    fn from_image(
        path: &Path,
        parsed: Result<(Image, u64), LoadErrorKind>,
    ) -> Result<Self, LoadError> {
        let (image, start_in_file) = parsed.map_err(|kind| LoadError::new(path, kind))?;
        Ok(Self::new(path, image, start_in_file, Arc::default()))
    }

    pub(crate) fn new(
        path: &Path,
        image: Image,
        start_in_file: u64,
        search: Arc<SearchPaths>,
    ) -> Self {
        let needs_analysis = needs_code_analysis(&image);
        let early_debug_file = debug_file_may_help(&image, needs_analysis).then(|| {
            // Most modules are in no stack, so the store is spared unless walks depend on it.
            let is_bare = needs_analysis && image.symbols.is_none();
            let stored = || is_bare.then(|| search.stored_debug_file(path, &image))?;
            search.debug_file(path, &image).or_else(stored)
        });
        let early_debug_file = early_debug_file.flatten();
        let debug_image = early_debug_file.as_ref();
        let mut tables = Tables::load(&image, debug_image);
        let all_symbols = image.symbols.as_ref().or_else(|| debug_image?.symbols.as_ref());
        let symbols = match all_symbols.or(image.exported_symbols.as_ref()) {
            Some(table) if needs_analysis => SymbolIndex::sorted(&**table),
            Some(table) => SymbolIndex::scanned(table, &image, &tables),
            None => SymbolIndex::Empty,
        };
        let function_at = |&start: &u64| {
            let entry = || tables.entry_at(FileAddress::new(start));
            symbols.function_at(start).or_else(|| entry().map(|it| it.start.get()..it.end.get()))
        };
        tables.roots = image.roots.iter().filter_map(function_at).collect();
        let path = path.to_owned();
        let debug_file = early_debug_file.map_or_else(OnceLock::new, |file| Some(file).into());
        let analysed_rows = OnceLock::new();
        Self(Arc::new(Contents {
            path,
            image,
            start_in_file,
            tables,
            symbols,
            search,
            debug_file,
            analysed_rows,
            runtime: OnceLock::new(),
        }))
    }

    /// The path as the process knew it.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Where on this machine its bytes came from, unless they were given as bytes or an open file.
    pub fn local_path(&self) -> Option<&Path> {
        self.0.image.location.as_deref()
    }

    /// The architecture of its code, unless that is none of ours or the module is missing.
    pub fn architecture(&self) -> Option<Architecture> {
        self.0.image.architecture
    }

    /// Whether its headers describe more than it holds. What is left is used, but symbols come
    /// last in a file and are the first to be lost.
    pub fn is_cut_short(&self) -> bool {
        self.0.image.is_cut_short
    }

    /// The GNU build id, Mach-O's UUID, or the GUID and then the age of a PE file's PDB. Those two
    /// are big-endian, so that the bytes read as the GUID is printed.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.0.image.build_id.as_deref()
    }

    /// The id by which symbol servers and Breakpad know its debug file: a GUID and an age.
    pub fn debug_id(&self) -> Option<String> {
        self.0.image.debug_id()
    }

    /// The id by which they know the binary itself. For PE that is its time stamp and its size, and
    /// otherwise the build id.
    pub fn code_id(&self) -> Option<String> {
        self.0.image.code_id()
    }

    /// The path of a PE file's PDB, as the linker wrote it.
    pub fn pdb_path(&self) -> Option<&str> {
        self.0.image.pdb_path()
    }

    /// Where on this machine that PDB may be, likeliest first. The caller must check each one's id.
    ///
    /// Later versions may look in more places.
    pub fn pdb_candidates(&self) -> Vec<PathBuf> {
        let (Some(pdb), Some(id)) = (self.pdb_path(), self.debug_id()) else { return Vec::new() };
        self.0.search.pdb_files(self.path(), pdb, &id)
    }

    /// The names that it and its debug file have for addresses in its code, in no order.
    ///
    /// They are mangled, but lack the underscore that Mach-O puts first. A Mach-O stub is called
    /// `target@stub`. This decodes whole tables and may search the disk.
    pub fn symbol_names(&self) -> impl Iterator<Item = (FileAddress, Cow<'_, [u8]>)> {
        let own = &self.0.image;
        let images = [own].into_iter().chain(self.debug_file());
        let tables = images.flat_map(|image| [&image.symbols, &image.exported_symbols]).flatten();
        let is_code = |address| own.segment_at(address).is_some_and(|segment| segment.executable);
        (tables.flat_map(|table| table.names()))
            .filter(move |(address, name)| !name.is_empty() && is_code(*address))
            .map(|(address, name)| (FileAddress::new(address), name))
    }

    /// The start and the mangled name of the ELF symbol whose function holds `address`.
    ///
    /// It scans every symbol, but neither allocates nor locks, so a signal handler may call it. The
    /// debug file counts only if something else has opened it already.
    pub fn elf_symbol_at(&self, address: FileAddress) -> Option<(FileAddress, &[u8])> {
        let images =
            [&self.0.image].into_iter().chain(self.0.debug_file.get().into_iter().flatten());
        let tables = images.flat_map(|image| [&image.exported_symbols, &image.symbols]).flatten();
        // Of a function's several names, the exported one comes first and is the best known.
        let found = tables.filter_map(|table| table.scan_for_name(address.get()));
        let (start, name) = found.min_by_key(|(start, _)| address.get() - start)?;
        Some((FileAddress::new(start), name))
    }

    /// The table of its Go code, which names functions, lines and inlined calls even if the file is
    /// stripped.
    #[cfg(feature = "go")]
    pub fn go_table(&self) -> Option<&unwind_go::Pclntab<impl AsRef<[u8]> + Sync + use<>>> {
        Some(&self.0.tables.go.as_ref()?.0)
    }

    /// The file's bytes, unless the module is [missing](Self::missing). Of a fat file, they are
    /// those of the one image.
    pub fn bytes(&self) -> Option<&[u8]> {
        Some(&self.0.image.bytes[..]).filter(|bytes| !bytes.is_empty())
    }

    /// The bytes of the separate debug file, found by build id or `.gnu_debuglink`, or in a dSYM.
    ///
    /// The first call may search the disk, so it is not for a signal handler.
    pub fn debug_bytes(&self) -> Option<&[u8]> {
        Some(&self.debug_file()?.bytes)
    }

    /// The files that may be the one that its debug information names by `link`, likeliest first.
    ///
    /// That is the file of `dwz`, which has a `build_id`, or split DWARF, whose ids the caller must
    /// check. They are looked for below the sysroot, from the file that holds the link, and in the
    /// debug directories. It searches the disk, so it is not for a signal handler.
    pub fn linked_debug_files<'a>(
        &'a self,
        link: &Path,
        build_id: Option<&'a [u8]>,
    ) -> impl Iterator<Item = Module> + use<'a> {
        let Contents { path, search, .. } = &*self.0;
        // The module itself may have come from a cache, with nothing beside it.
        let original = search.local(path);
        let debug_file = self.debug_file().and_then(|file| file.location.as_deref());
        let holders: Vec<_> = debug_file.into_iter().chain([&*original]).collect();
        let mut candidates = search.linked_files(link, &holders);
        candidates.extend(build_id.into_iter().flat_map(|id| search.debug_files_by_id(id)));
        let stored =
            build_id.into_iter().filter_map(|id| search.store.as_ref()?.debug_file(id, path));
        let files = candidates.into_iter().chain(stored).filter_map(|file| Self::open(file).ok());
        files.filter(move |file| build_id.is_none() || file.build_id() == build_id)
    }

    fn debug_file(&self) -> Option<&Image> {
        let Contents { path, image, search, debug_file, .. } = &*self.0;
        let find =
            || search.debug_file(path, image).or_else(|| search.stored_debug_file(path, image));
        debug_file.get_or_init(find).as_ref()
    }

    /// The code described by the entry that its unwind tables have for `address`.
    ///
    /// That is usually one function. It may also be a part of one, or on 32-bit ARM and in Mach-O
    /// several neighbours that unwind alike.
    pub fn unwind_entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
        let segment = self.0.image.segment_at(address.get())?;
        let entry = self.0.tables.entry_at(address)?;
        Some(entry.start..entry.end.min(FileAddress::new(segment.address + segment.size())))
    }

    /// Where the function that holds `address` starts, as far as a stripped file would know.
    ///
    /// Mach-O lists every start, and an x64 PE file leads from each part of a function to the first.
    /// Otherwise this is the start of the [entry](Self::unwind_entry_at).
    pub fn function_start(&self, address: FileAddress) -> Option<FileAddress> {
        self.0.image.segment_at(address.get())?;
        if self.0.image.symbols_list_every_function {
            return Some(FileAddress::new(self.symbols().function_at(address.get())?.start));
        }
        self.0.tables.function_start(address)
    }

    /// Reads the function at `entry` to find its end, which is at most `limit`. On 32-bit ARM,
    /// `entry` has its Thumb bit. This is a [guess](unwind_code::function_end), for a symbol
    /// without a size, and `None` if the code is not known.
    pub fn function_end(&self, entry: FileAddress, limit: FileAddress) -> Option<FileAddress> {
        let segment = self.0.image.segment_at(entry.get())?;
        let code = Code::module(segment.address..limit.get())
            .with_bytes(&segment.bytes)
            .with_abi(self.0.image.abi);
        let end = for_architecture!(
            self.0.image.architecture?,
            A => unwind_code::function_end::<A>(&code, entry.get())
        );
        Some(FileAddress::new(end))
    }

    /// The function that holds `address`, by the cheapest source that knows it.
    pub(crate) fn function_at(&self, address: FileAddress) -> Option<Range<u64>> {
        let from_tables = || self.unwind_entry_at(address).map(|e| e.start.get()..e.end.get());
        let symbols = self.symbols();
        (symbols.function_at(address.get()))
            .or_else(from_tables)
            .or_else(|| symbols.scan_the_rest(address.get()))
    }

    /// The same, but only if it is known to be a whole function, and quick to find.
    pub(crate) fn whole_function_at(&self, address: FileAddress) -> Option<Range<u64>> {
        let from_tables =
            || self.tables().whole_function_at(address).map(|e| e.start.get()..e.end.get());
        self.symbols().function_at(address.get()).or_else(from_tables)
    }

    /// The address of the first loadable segment, from which profile formats measure addresses.
    pub fn base_address(&self) -> FileAddress {
        FileAddress::new(self.0.image.base_address())
    }

    /// How many bytes its sections of code hold, or its executable segments if it lists no sections.
    pub fn code_size(&self) -> u64 {
        self.0.image.code_ranges().iter().map(|range| range.end - range.start).sum()
    }

    pub(crate) fn runtime(&self) -> Option<Runtime> {
        *self.0.runtime.get_or_init(|| Runtime::of(&self.0.image))
    }

    pub(crate) fn analysed_rows(&self) -> &OnceLock<Vec<Row>> {
        &self.0.analysed_rows
    }

    #[inline]
    pub(crate) fn image(&self) -> &Image {
        &self.0.image
    }

    #[inline]
    pub(crate) fn tables(&self) -> &Tables {
        &self.0.tables
    }

    pub(crate) fn symbols(&self) -> &SymbolIndex {
        &self.0.symbols
    }

    pub(crate) fn start_in_file(&self) -> u64 {
        self.0.start_in_file
    }
}

/// Whether code analysis will make many of the steps in this image, and so needs its symbols often.
/// On 32-bit ARM it always does: the usual tables hold only at call sites, and only symbols tell
/// Thumb code from A32. Compact unwind has no `.eh_frame`, and holds only at call sites too.
fn needs_code_analysis(image: &Image) -> bool {
    image.architecture == Some(Architecture::Arm)
        || (has_sparse_eh_frame(image) && image.section(SectionKind::Pdata).is_none())
}

/// Whether to search the disk for the debug file before the first walk, for tables and symbols.
fn debug_file_may_help(image: &Image, needs_analysis: bool) -> bool {
    // A static program has the C library's tables even if its own code has none, so a large
    // `.eh_frame` does not show that a program is covered.
    let is_stripped_program = image.debug_link.is_some() && image.entry_point.is_some();
    let lacks_functions = needs_analysis && !image.symbols_list_every_function;
    (lacks_functions || is_stripped_program) && image.section(SectionKind::DebugFrame).is_none()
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
