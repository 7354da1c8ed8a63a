//! The library that holds an address now.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use unwind_core::CodeMap;
use unwind_process::Mapping;

use super::survey::survey;
use crate::os::{memory, tracker};
use crate::world::{self, World};

/// Lookups pause by themselves, so that one of a data address does not keep walks from new code.
static NEXT_SURVEY: AtomicU64 = AtomicU64::new(0);

/// Calls `look` with the library whose code holds `address`, if there is one.
///
/// For a frame, give its [lookup address](unwind_core::Frame::lookup_address).
pub fn with_mapping_at<R>(address: u64, look: impl FnOnce(Mapping<'_>) -> R) -> Option<R> {
    let world = world_that_knows(address).or_else(|| {
        memory::read_array::<1>(address.try_into().ok()?)?;
        survey(&NEXT_SURVEY, tracker::has_loader_list_changed);
        world_that_knows(address)
    })?;
    world.space.mapping_at(address).map(look)
}

/// The newest world, unless it has no code at `address`, or that of a library which has gone.
fn world_that_knows(address: u64) -> Option<Arc<World>> {
    world::current().filter(|world| {
        let library = world.libraries.unloadable_at(address);
        world.code_at(address).is_some() && library.is_none_or(|id| id.fingerprint.is_in_place())
    })
}
