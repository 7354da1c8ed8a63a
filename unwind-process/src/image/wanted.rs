//! What picks one image from a file that holds several.

use unwind_core::Architecture;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Wanted<'a> {
    /// Where in the file a mapping of the image starts.
    pub(crate) file_offset: u64,
    pub(crate) build_id: Option<&'a [u8]>,
    pub(crate) architecture: Option<Architecture>,
}
