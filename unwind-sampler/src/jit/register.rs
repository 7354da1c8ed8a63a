//! Telling walks about generated code.

use std::ops::Range;
use std::sync::Arc;

use super::JitRange;
use crate::world;

/// Makes generated code known to every walk that begins after this returns. Call it before the code
/// runs. It replaces each range that it overlaps; an empty one is ignored.
///
/// A sample keeps the name that an address had when the sample was taken. The cost grows with the
/// logarithm of the number of ranges. It works with or without [`init`](crate::init) and a sampler.
///
/// **Not for signal handlers.**
pub fn register_jit(code: JitRange) {
    if code.range.is_empty() {
        return;
    }
    let code = Arc::new(code);
    world::update(|world| {
        let changed = world.jit.insert(code.clone());
        world.invalidate(changed);
    });
}

/// Forgets each registered range that overlaps `range`. Call it once the code is on no stack.
///
/// **Not for signal handlers.**
pub fn unregister_jit(range: Range<u64>) {
    if !range.is_empty() {
        world::update(|world| {
            let changed = world.jit.remove(&range);
            world.invalidate(changed);
        });
    }
}
