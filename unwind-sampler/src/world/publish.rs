//! Changes the [`World`] while handlers read it, and frees old ones once their readers have left.

use std::sync::Arc;

use super::{WORLD, World};
use crate::walk::is_leased;

/// The newest world, outside a walk.
pub(crate) fn current() -> Option<Arc<World>> {
    WORLD.get()
}

/// Publishes the world as `change` leaves it. `change` runs again if another thread was quicker.
pub(crate) fn update(mut change: impl FnMut(&mut World)) {
    update_if(|world| {
        change(world);
        true
    });
}

/// The same, unless `change` gives `false`. Says whether it was published.
pub(crate) fn update_if(change: impl FnMut(&mut World) -> bool) -> bool {
    let is_published = WORLD.update(change);
    WORLD.sweep_if_due(is_leased);
    is_published
}

/// Frees what can be freed now.
pub(crate) fn sweep() {
    WORLD.sweep(is_leased);
}
