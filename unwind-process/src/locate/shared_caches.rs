//! Finds the dyld shared cache that holds a library of macOS.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::SearchPaths;
use crate::error::{LoadError, LoadErrorKind};
use crate::image::{Image, SharedCache, Wanted};

/// Since macOS 13, and before.
const SYSTEM_FOLDERS: [&str; 2] =
    ["/System/Volumes/Preboot/Cryptexes/OS/System/Library/dyld", "/System/Library/dyld"];
/// An arm64 process uses the cache of arm64e. An Intel machine prefers that of x86_64h.
const SYSTEM_CACHES: [&str; 3] =
    ["dyld_shared_cache_arm64e", "dyld_shared_cache_x86_64h", "dyld_shared_cache_x86_64"];

#[derive(Debug, Clone, Default)]
pub(super) struct SharedCaches {
    pub(super) given: Vec<SharedCache>,
    /// They are looked for when a file is first missed.
    pub(super) of_system: OnceLock<Vec<Result<SharedCache, String>>>,
}

impl SharedCaches {
    /// The library at `path`, from the cache that fits best. `None` if no cache can hold it.
    pub(super) fn library(
        &self,
        path: &Path,
        wanted: &Wanted<'_>,
        paths: &SearchPaths,
    ) -> Option<Result<Image, LoadErrorKind>> {
        let of_system = self.of_system.get_or_init(|| {
            let places = SYSTEM_FOLDERS.map(|folder| SYSTEM_CACHES.map(|name| [folder, name]));
            let places = places.as_flattened().iter().map(PathBuf::from_iter);
            let present = places.map(|place| paths.local(&place)).filter(|place| place.exists());
            let open = |place: PathBuf| SharedCache::open(&place);
            present.map(open).map(|it| it.map_err(|error: LoadError| error.to_string())).collect()
        });
        let caches = self.given.iter().chain(of_system.iter().flatten());
        let misfit = |image: &Result<Image, _>| match image {
            Ok(image) if wanted.build_id.is_some_and(|id| image.has_build_id(id)) => 0,
            Ok(image) if image.architecture == wanted.architecture => 1,
            Ok(_) => 2,
            Err(_) => 3,
        };
        caches.filter_map(|cache| cache.library(path)).min_by_key(misfit).or_else(|| {
            let problem = of_system.iter().find_map(|cache| cache.as_ref().err())?;
            Some(Err(LoadErrorKind::BadSharedCache(problem.clone())))
        })
    }
}
