//! Makes a module of a loaded image, from bytes that stay when the image is unloaded.

use std::ops::Range;
use std::path::Path;

use unwind_process::{Loader, Module};

use crate::os::interface::{Image, LoadedCode};
use crate::os::memory::{self, PAGE};
use crate::os::system::libraries::Process;
use crate::world::Source;

/// Enough for any image's header, which says which build it is.
const HEADER_BYTES: u64 = 64 << 10;
/// A file that stays mapped cannot be rebuilt or deleted under Windows. So up to this size it is copied.
const LARGEST_COPIED_FILE: usize = 64 << 20;
/// An image whose file is gone is copied from memory, up to this size.
const LARGEST_COPIED_IMAGE: u64 = 1 << 30;

pub(super) fn load(image: &Image, path: &Path, loader: &Loader) -> Option<Source> {
    let Range { start, end } = image.range;
    let from_memory =
        |bytes: u64| Module::from_loaded_image(path, copy(start..end.min(start + bytes))).ok();
    let module = from_memory(HEADER_BYTES)
        .and_then(|header| from_file(path, &header, loader))
        .or_else(|| from_memory(LARGEST_COPIED_IMAGE))?;
    Some(Source { module, copied_bytes: None })
}

/// The file has the symbols. It may have been replaced since it was loaded.
fn from_file(path: &Path, header: &Module, loader: &Loader) -> Option<Module> {
    let file = loader.load(path, 0, header.build_id()).ok();
    let file = file.filter(|file| file.code_id() == header.code_id())?;
    match file
        .bytes()
        .filter(|bytes| !Process::is_systems(path) && bytes.len() <= LARGEST_COPIED_FILE)
    {
        Some(bytes) => Module::from_bytes(path, bytes.to_vec()).ok(),
        None => Some(file),
    }
}

/// With zeroes for the pages that cannot be read.
fn copy(range: Range<u64>) -> Vec<u8> {
    let (mut bytes, mut done) = (vec![0; (range.end - range.start) as usize], 0);
    while let Some(rest) = bytes.get_mut(done..).filter(|rest| !rest.is_empty()) {
        done += memory::read(range.start as usize + done, rest).max(PAGE);
    }
    bytes
}
