//! What debug information says of one function at an address.

use std::borrow::Cow;

pub(super) struct SourceFrame<'a> {
    pub(super) linkage_name: Option<Cow<'a, str>>,
    pub(super) file: Option<Cow<'a, str>>,
    pub(super) line: Option<u32>,
}
