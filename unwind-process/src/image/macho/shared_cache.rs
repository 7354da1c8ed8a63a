//! The dyld shared cache, which is the only place where macOS keeps its own libraries.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use object::LittleEndian as LE;
use object::read::macho::{DyldCache, Segment};

use super::headers::parse_with;
use crate::error::{LoadError, LoadErrorKind};
use crate::image::Image;
use crate::image::file::{self, slice_up_to};

/// A cache's main file, and then the subcaches that lie beside it.
#[derive(Debug, Clone)]
pub(crate) struct SharedCache {
    files: Vec<Bytes>,
}

impl SharedCache {
    /// The error names the file that is at fault, which may be a subcache.
    pub(crate) fn open(path: &Path) -> Result<Self, LoadError> {
        let open =
            |path: &Path| file::open(path).map_err(|error| LoadError::new(path, error.into()));
        let damaged = |error: object::Error| {
            LoadError::new(path, LoadErrorKind::BadSharedCache(error.to_string()))
        };
        let mut files = vec![open(path)?];
        for suffix in DyldCache::<LE>::subcache_suffixes(&files[0][..]).map_err(damaged)? {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            files.push(open(&PathBuf::from(name))?);
        }
        let cache = Self { files };
        cache.parse().map_err(damaged)?;
        Ok(cache)
    }

    fn parse(&self) -> object::Result<DyldCache<'_, LE>> {
        let subcaches: Vec<_> = self.files[1..].iter().map(|file| &file[..]).collect();
        DyldCache::parse(&self.files[0][..], &subcaches)
    }

    /// The library that has this path, if the cache holds one.
    pub(crate) fn library(&self, path: &Path) -> Option<Result<Image, LoadErrorKind>> {
        let cache = self.parse().ok()?;
        let entry = cache.images().find(|it| it.path().is_ok_and(|own| Path::new(own) == path))?;
        let bytes_at = |address, size| {
            let (data, offset) = cache.data_and_offset_for_address(address)?;
            let file = self.files.iter().find(|file| std::ptr::eq(&file[..], data))?;
            slice_up_to(file, offset, size)
        };
        let Some(header) = bytes_at(entry.info().address.get(LE), u64::MAX) else {
            return Some(Err(LoadErrorKind::BadMachO("the shared cache does not hold its header")));
        };
        let image = parse_with(&header, |it, _| bytes_at(it.vmaddr(LE), it.filesize(LE)));
        // What follows its first segment belongs to other libraries.
        Some(image.map(|image| Image { bytes: image.segments[0].bytes.clone(), ..image }))
    }
}
