//! Finds and loads the file behind a mapping.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use unwind_core::Architecture;

#[cfg(feature = "macho")]
use super::shared_caches::SharedCaches;
use super::{BuildIdStore, SearchPaths};
use crate::error::{LoadError, LoadErrorKind};
use crate::image::{self, Image, PERF_BUILD_ID_LENGTH, Wanted, file};
use crate::module::Module;
use crate::os::linux::vdso;

/// Finds the file behind a mapping, which may come from another machine or an earlier day.
///
/// It remembers nothing: keep each [`Module`] and clone it for every mapping of its file.
///
/// ```no_run
/// use unwind_process::Loader;
///
/// let loader = Loader::new().with_sysroot("device").with_debug_directory("out/symbols");
/// let libc = loader.load("/system/lib64/libc.so", 0, None)?;
/// # Ok::<(), unwind_process::LoadError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Loader {
    paths: Arc<SearchPaths>,
    architecture: Option<Architecture>,
    #[cfg(feature = "macho")]
    shared_caches: SharedCaches,
}

impl Loader {
    /// A loader that takes paths as they are, and debug files from `/usr/lib/debug`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Looks for every path below `directory`, `/usr/lib/debug` included.
    #[must_use]
    pub fn with_sysroot(mut self, directory: impl Into<PathBuf>) -> Self {
        Arc::make_mut(&mut self.paths).sysroot = Some(directory.into());
        #[cfg(feature = "macho")]
        self.shared_caches.of_system.take();
        self
    }

    /// Adds a place for separate debug files, laid out like `/usr/lib/debug` or flat. dSYMs and PDBs
    /// are looked for there too, the latter also as a symbol server's cache holds them.
    #[must_use]
    pub fn with_debug_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        Arc::make_mut(&mut self.paths).debug_directories.push(directory.into());
        self
    }

    /// Adds a build-id cache of perf (usually `~/.debug`), for files that have since changed.
    #[must_use]
    pub fn with_build_id_cache(mut self, directory: impl Into<PathBuf>) -> Self {
        Arc::make_mut(&mut self.paths).build_id_caches.push(directory.into());
        self
    }

    /// Asks `store` for the binaries and debug files that are found nowhere else.
    #[must_use]
    pub fn with_store(mut self, store: Arc<dyn BuildIdStore>) -> Self {
        Arc::make_mut(&mut self.paths).store = Some(store);
        self
    }

    /// Takes this architecture's image from a fat file or a shared cache, if neither a build id
    /// nor a file offset picks one. The default is the host's.
    #[must_use]
    pub fn with_architecture(mut self, architecture: Architecture) -> Self {
        self.architecture = Some(architecture);
        self
    }

    /// Adds a dyld shared cache, for the libraries of macOS that are no files. Its subcaches must
    /// lie beside it. Those of the system itself, or of the sysroot, need not be added.
    ///
    /// # Errors
    ///
    /// If it or a subcache is missing or damaged.
    #[cfg(feature = "macho")]
    pub fn with_shared_cache(mut self, path: impl AsRef<Path>) -> Result<Self, LoadError> {
        self.shared_caches.given.push(image::SharedCache::open(path.as_ref())?);
        Ok(self)
    }

    /// Where on this machine the file is looked for that a process knew as `path`.
    pub fn local_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.paths.local(path.as_ref())
    }

    /// Loads the file that a process mapped from `path`.
    ///
    /// `file_offset` is the mapping's; it picks the image when `path` is an APK or a fat file. With
    /// a `build_id`, only that build is accepted, from the path, a build-id cache or the store.
    /// `[vdso]` is taken from a cache, or else from this process. A file that is not there is looked
    /// for in the dyld shared caches.
    ///
    /// # Errors
    ///
    /// What is wrong with the file at `path`, when no cache has a good copy either.
    pub fn load(
        &self,
        path: impl AsRef<Path>,
        file_offset: u64,
        build_id: Option<&[u8]>,
    ) -> Result<Module, LoadError> {
        let path = path.as_ref();
        let build_id = build_id.filter(|id| id.iter().any(|&byte| byte != 0));
        // The path of a deleted file may now hold another build, so it is tried only if there is a
        // build id to check it against.
        let undeleted = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        let path = undeleted.filter(|_| build_id.is_some()).map_or(path, Path::new);
        let is_vdso = path == Path::new(vdso::NAME);
        let wanted = Wanted { file_offset, build_id, architecture: self.architecture };
        let read = |bytes: io::Result<Bytes>, location: Option<&Path>| {
            let (mut image, start) = image::parse(bytes?, &wanted)?;
            check_build_id(&image, build_id)?;
            image.location = location.map(Path::to_owned);
            Ok((image, start))
        };
        let open = |location: &Path| read(file::open(location), Some(location));

        let local = if is_vdso { path.to_owned() } else { self.paths.local(path) };
        let original = if is_vdso { read(self.own_vdso(build_id), None) } else { open(&local) };
        #[cfg(feature = "macho")]
        let original = original.or_else(|problem| self.in_shared_cache(path, &wanted, problem));
        let is_whole = |(image, _): &(Image, u64)| !image.is_cut_short;
        let copy = build_id.filter(|_| !original.as_ref().is_ok_and(is_whole)).and_then(|id| {
            let cached = self.cached_copies(id, if is_vdso { "vdso" } else { "elf" });
            let store = self.paths.store.iter().filter(|_| !is_vdso);
            let stored = store.filter_map(|store| store.binary(id, path));
            cached.into_iter().chain(stored).find_map(|copy| open(&copy).ok().filter(is_whole))
        });
        let (image, start) =
            copy.map_or(original, Ok).map_err(|problem| LoadError::new(&local, problem))?;
        Ok(Module::new(path, image, start, self.paths.clone()))
    }

    /// `problem` is what is wrong with the file itself.
    #[cfg(feature = "macho")]
    fn in_shared_cache(
        &self,
        path: &Path,
        wanted: &Wanted<'_>,
        problem: LoadErrorKind,
    ) -> Result<(Image, u64), LoadErrorKind> {
        let is_missing =
            matches!(&problem, LoadErrorKind::Io(it) if it.kind() == io::ErrorKind::NotFound);
        // A few libraries are also files, and the cache has its own build of those.
        if !is_missing && !matches!(problem, LoadErrorKind::BuildIdMismatch { .. }) {
            return Err(problem);
        }
        let check = |image| check_build_id(&image, wanted.build_id).map(|()| (image, 0));
        match self.shared_caches.library(path, wanted, &self.paths).map(|it| it.and_then(check)) {
            Some(found) if found.is_ok() || is_missing => found,
            _ => Err(problem),
        }
    }

    /// A sysroot means another machine, whose vDSO is ours only if a build id can confirm it.
    fn own_vdso(&self, build_id: Option<&[u8]>) -> io::Result<Bytes> {
        let from_elsewhere = self.paths.sysroot.is_some() && build_id.is_none();
        let image = vdso::image().filter(|_| !from_elsewhere);
        image.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no copy of it was found"))
    }

    /// Tries the id as given, and at the lengths that it may have had before it was padded.
    fn cached_copies(&self, build_id: &[u8], name: &str) -> Vec<PathBuf> {
        let mut copies = self.paths.in_build_id_caches(build_id, name);
        if build_id.len() == PERF_BUILD_ID_LENGTH {
            copies.extend(
                [16, 8].iter().flat_map(|&n| self.paths.in_build_id_caches(&build_id[..n], name)),
            );
        }
        copies
    }
}

fn check_build_id(image: &Image, expected: Option<&[u8]>) -> Result<(), LoadErrorKind> {
    let Some(expected) = expected.filter(|id| !image.has_build_id(id)) else { return Ok(()) };
    let found = image.build_id.as_deref().unwrap_or_default();
    Err(LoadErrorKind::BuildIdMismatch { expected: expected.to_vec(), found: found.to_vec() })
}
