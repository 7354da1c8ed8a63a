//! The conventions of macOS and Apple's other systems.

use super::convention::Convention;
use super::system_v;
use crate::Architecture;

/// An address on macOS has 47 bits, and arm64e signs all those above.
pub(super) const SIGNATURE_BITS: u64 = u64::MAX << 47;

#[inline(always)]
pub(super) const fn on(architecture: Architecture) -> Convention {
    match architecture {
        Architecture::Aarch64 => Convention { red_zone: 128, ..system_v::AARCH64 },
        _ => system_v::on(architecture),
    }
}
