//! Which address space and chain each of the cache's tags stands for.

use crate::cache::records::Records;
use crate::cache::store::Store;
use crate::cache::table::{Cache, TAG_STEP};
use crate::{Arch, CacheKey, CodeMap, Version};

/// How many pairs of address space and chain keep their rules at one time.
const OWNERS: usize = 32;
/// A cache that is further behind than this starts afresh, which is then the cheaper way.
const MAX_CATCH_UP: u64 = 256;

#[derive(Clone, Copy, Debug)]
struct Owner {
    version: Version,
    chain: CacheKey,
    tag: u16,
}

/// Gives each pair of address space and chain a tag, the most recently used first.
#[derive(Debug, Default)]
pub(crate) struct Owners {
    recent: arrayvec::ArrayVec<Owner, OWNERS>,
    last_tag: u16,
}

impl Owners {
    /// The cache for one walk, with the rules of changed code dropped.
    #[inline]
    pub(crate) fn open<'a, A: Arch>(
        &mut self,
        store: &'a mut Store,
        code: &dyn CodeMap,
        chain: CacheKey,
    ) -> (Cache<'a>, Option<Records<'a>>) {
        let version = code.version();
        let tag = match self.latest_tag(version, chain) {
            Some(tag) => tag,
            None => self.switch::<A>(store, code, version, chain),
        };
        store.open::<A>(tag)
    }

    /// The tag of this pair, if it was the last to be opened.
    #[inline]
    pub(crate) fn latest_tag(&self, version: Version, chain: CacheKey) -> Option<u16> {
        let owner = self.recent.first()?;
        (owner.version == version && owner.chain == chain).then_some(owner.tag)
    }

    #[cold]
    fn switch<A: Arch>(
        &mut self,
        store: &mut Store,
        code: &dyn CodeMap,
        version: Version,
        chain: CacheKey,
    ) -> u16 {
        store.forget_records();
        let index = self
            .recent
            .iter()
            .position(|owner| owner.version.space == version.space && owner.chain == chain);
        let old = self.recent.pop_at(index.unwrap_or(OWNERS - 1)).filter(|_| index.is_some());
        let caught_up = old.and_then(|old| {
            version
                .changes()
                .checked_sub(old.version.changes())
                .filter(|&behind| behind <= MAX_CATCH_UP)?;
            let (cache, _) = store.open::<A>(old.tag);
            for change in old.version.changes()..version.changes() {
                cache.forget::<A>(code.changed_range(change)?);
            }
            Some(old.tag)
        });
        let tag = caught_up.unwrap_or_else(|| self.new_tag(store));
        let _ = self.recent.try_insert(0, Owner { version, chain, tag });
        tag
    }

    /// A tag that no entry has. Its stride is odd in units of `TAG_STEP`, so that it takes every
    /// value before it wraps to zero, and large, so that owners land on different sets.
    fn new_tag(&mut self, store: &mut Store) -> u16 {
        const STRIDE: u16 = 0x279 * TAG_STEP;
        self.last_tag = self.last_tag.wrapping_add(STRIDE);
        if self.last_tag == 0 {
            store.empty();
            self.recent.clear();
            self.last_tag = STRIDE;
        }
        self.last_tag
    }

    /// Makes every entry unreachable.
    pub(crate) fn clear(&mut self) {
        self.recent.clear();
    }
}
