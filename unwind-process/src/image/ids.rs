//! The ids under which symbol servers keep a binary and its debug file.

use super::{IdScheme, Image};
use crate::error::hex;

impl Image {
    pub(crate) fn debug_id(&self) -> Option<String> {
        let id = self.build_id.as_deref()?;
        let (mut guid, mut age) = ([0; 16], 0);
        guid.iter_mut().zip(id).for_each(|(to, from)| *to = *from);
        match self.id_scheme {
            IdScheme::Gnu => swap_guid_fields(&mut guid),
            IdScheme::Uuid => {}
            IdScheme::CodeView { .. } => age = u32::from_be_bytes(*id.last_chunk()?),
        }
        Some(format!("{}{age:X}", hex(&guid).to_uppercase()))
    }

    pub(crate) fn code_id(&self) -> Option<String> {
        match self.id_scheme {
            IdScheme::Gnu | IdScheme::Uuid => self.build_id.as_deref().map(hex),
            IdScheme::CodeView { timestamp, loaded_size, .. } => {
                Some(format!("{timestamp:08X}{loaded_size:x}"))
            }
        }
    }

    pub(crate) fn pdb_path(&self) -> Option<&str> {
        let IdScheme::CodeView { pdb_path, .. } = &self.id_scheme else { return None };
        pdb_path.as_deref()
    }

    /// Whether `expected` is this file's build id, perhaps in the form that perf gives it.
    pub(crate) fn has_build_id(&self, expected: &[u8]) -> bool {
        let Some(found) = self.build_id.as_deref() else { return false };
        let is_resized = expected.len() == PERF_BUILD_ID_LENGTH
            && (expected.starts_with(found) || found.starts_with(expected));
        // perf leaves out a PDB's age, and may pad the GUID with zeroes.
        let is_guid_alone = matches!(self.id_scheme, IdScheme::CodeView { .. })
            && expected.get(..16) == found.get(..16)
            && expected.iter().skip(16).all(|&byte| byte == 0);
        found == expected || is_resized || is_guid_alone
    }
}

/// perf pads shorter build ids to this length, and cuts longer ones.
pub(crate) const PERF_BUILD_ID_LENGTH: usize = 20;

/// Windows stores the first three fields of a GUID little-endian, and prints them big-endian.
/// Breakpad reads the start of a GNU build id in the same way.
pub(super) fn swap_guid_fields(guid: &mut [u8; 16]) {
    [0..4, 4..6, 6..8].into_iter().for_each(|field| guid[field].reverse());
}
