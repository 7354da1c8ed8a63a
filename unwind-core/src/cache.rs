//! The rule cache: two-way set-associative, one set to a cache line.

use core::ops::Range;

use crate::cursor::Cursor;
use crate::{Answer, Arch, CacheKey, CodeMap, FrameKind, Location, Method, Rule, Version};

/// The bits of [`Rule::plan`], which say how the warm loop may treat an entry.
pub(crate) mod plan {
    /// The warm loop can apply the rule: it needs only SP and the frame pointers.
    pub(crate) const SIMPLE: u8 = 1;
    pub(crate) const FROM_FP: u8 = 1 << 1;
    pub(crate) const FROM_THUMB_FP: u8 = 1 << 2;
    /// The rule is that of a standard frame record, so its offsets need not be loaded.
    pub(crate) const RECORD: u8 = 1 << 3;
    /// The entry stands for [`Answer::Root`](crate::Answer::Root).
    pub(crate) const ROOT: u8 = 1 << 4;
    /// The caller that the rule finds must follow a call. One bit below `FOLLOWS_CALL`.
    pub(crate) const NEEDS_CALL: u8 = 1 << 5;
    /// The entry's own address has passed the test for a preceding call.
    pub(crate) const FOLLOWS_CALL: u8 = 1 << 6;
}

// The low bits of a tag. The rest name the address space and the chain.
const INSTRUCTION: u32 = 1;
const THUMB_UNKNOWN: u32 = 2;
const TAG_STEP: u32 = 4;

/// An address that is known to be code, and what to do there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// With the Thumb bit.
    address: u64,
    /// Zero while the entry is empty.
    tag: u32,
    pub(crate) rule: Rule,
}

impl Entry {
    const EMPTY: Self = Self {
        address: 0,
        tag: 0,
        rule: Rule::new(Method::Registers, crate::Register::new(0), 0, Location::Unknown),
    };

    #[inline]
    pub(crate) fn answer(&self) -> Answer {
        if self.rule.plan & plan::ROOT != 0 { Answer::Root } else { Answer::Rule(self.rule) }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(crate) struct Set([Entry; 2]);

impl Set {
    pub(crate) const EMPTY: Self = Self([Entry::EMPTY; 2]);
}

/// The cache as one walk sees it: the rules of one chain in one address space.
pub(crate) struct Cache<'a> {
    /// A power of two of them.
    sets: &'a mut [Set],
    tag: u32,
}

impl Cache<'_> {
    /// Return addresses are spread evenly enough that their low bits serve, and a hash would
    /// lengthen the chain of loads that bounds a warm walk. The tag keeps forks apart.
    #[inline(always)]
    fn index<A: Arch>(&self, address: u64) -> usize {
        ((address >> A::INSTRUCTION_SHIFT) as usize ^ self.tag as usize)
            & self.sets.len().wrapping_sub(1)
    }

    #[inline(always)]
    fn key<A: Arch>(&self, at: &Cursor) -> (u64, u32) {
        let kind = if at.kind == FrameKind::Instruction { INSTRUCTION } else { 0 };
        let thumb = if A::THUMB_FP.is_some() && at.thumb.is_none() { THUMB_UNKNOWN } else { 0 };
        (at.pc | u64::from(at.thumb == Some(true)), self.tag | kind | thumb)
    }

    #[inline(always)]
    fn probe<A: Arch>(&self, address: u64, tag: u32) -> Option<&Entry> {
        let set = self.sets.get(self.index::<A>(address))?;
        set.0.iter().find(|entry| entry.address == address && entry.tag == tag)
    }

    #[inline]
    pub(crate) fn get<A: Arch>(&self, at: &Cursor) -> Option<&Entry> {
        let (address, tag) = self.key::<A>(at);
        self.probe::<A>(address, tag)
    }

    /// The entry for a return address with its Thumb bit.
    #[inline(always)]
    pub(crate) fn get_return<A: Arch>(&self, address: u64) -> Option<&Entry> {
        self.probe::<A>(address, self.tag)
    }

    /// Stores a rule or a root. The address must be code.
    pub(crate) fn insert<A: Arch>(&mut self, at: &Cursor, answer: &Answer) {
        let mut rule = match answer {
            Answer::Rule(rule) => with_plan::<A>(*rule),
            _ => Rule::new(Method::Registers, A::SP, 0, Location::Unknown),
        };
        rule.plan |= if matches!(answer, Answer::Root) { plan::ROOT } else { 0 };
        rule.plan |= if at.follows_call { plan::FOLLOWS_CALL } else { 0 };
        let (address, tag) = self.key::<A>(at);
        let index = self.index::<A>(address);
        let Some(Set([first, second])) = self.sets.get_mut(index) else {
            return;
        };
        let entry = Entry { address, tag, rule };
        let holds_it = |old: &Entry| (old.address, old.tag) == (address, tag);
        let is_cheap = |old: &Entry| old.tag == 0 || old.tag & INSTRUCTION != 0;
        // Leaves are many and seldom come again, so they never push out a newer return address.
        if holds_it(first) || (first.tag == 0 && !holds_it(second)) {
            *first = entry;
        } else if holds_it(second) || (is_cheap(&entry) && !is_cheap(first)) {
            *second = entry;
        } else {
            if !is_cheap(first) || is_cheap(second) {
                *second = *first;
            }
            *first = entry;
        }
    }

    fn forget<A: Arch>(&mut self, range: Range<u64>) {
        // A return address at the very end still belongs to the range, Thumb bit and all.
        let addresses = range.start..=range.end | 1;
        let positions =
            (range.end.saturating_sub(range.start) >> A::INSTRUCTION_SHIFT).saturating_add(2);
        for position in 0..positions.min(self.sets.len() as u64) {
            let index = self.index::<A>(range.start.wrapping_add(position << A::INSTRUCTION_SHIFT));
            for entry in self.sets.get_mut(index).into_iter().flat_map(|set| &mut set.0) {
                if entry.tag & !(TAG_STEP - 1) == self.tag && addresses.contains(&entry.address) {
                    entry.tag = 0;
                }
            }
        }
    }
}

fn with_plan<A: Arch>(mut rule: Rule) -> Rule {
    let (base, offset) = rule.caller_sp();
    let from = match base {
        _ if base == A::SP => Some(0),
        _ if base == A::FP => Some(plan::FROM_FP),
        _ => (Some(base) == A::THUMB_FP).then_some(plan::FROM_THUMB_FP),
    };
    let is_simple = |location| matches!(location, Location::Saved(_) | Location::Unchanged);
    rule.plan = if rule.method().needs_call() { plan::NEEDS_CALL } else { 0 };
    if let (Some(from), Location::Saved(ra_offset @ ..0)) = (from, rule.return_address())
        && is_simple(rule.frame_pointer())
        && is_simple(rule.thumb_frame_pointer())
    {
        rule.plan |= plan::SIMPLE | from;
        let word = A::WORD as i32;
        if (from, offset, ra_offset) == (plan::FROM_FP, 2 * word, -word)
            && rule.frame_pointer() == Location::Saved(-2 * word)
            && rule.thumb_frame_pointer() == Location::Unchanged
        {
            rule.plan |= plan::RECORD;
        }
        // The warm loop loads a frame pointer whether or not it was saved, to spare a branch.
        if rule.frame_pointer() == Location::Unchanged {
            rule.fp_offset = ra_offset;
        }
    }
    rule
}

/// How many pairs of address space and chain keep their rules at one time.
const OWNERS: usize = 32;
/// A cache that is further behind than this starts afresh, which is then the cheaper way.
const MAX_CATCH_UP: u64 = 256;

#[derive(Clone, Copy, Debug)]
struct Owner {
    version: Version,
    chain: CacheKey,
    tag: u32,
}

/// Gives each pair of address space and chain a tag, the most recently used first.
#[derive(Debug, Default)]
pub(crate) struct Owners {
    recent: arrayvec::ArrayVec<Owner, OWNERS>,
    last_tag: u32,
}

impl Owners {
    /// The cache for one walk, with the rules of changed code dropped.
    #[inline]
    pub(crate) fn open<'a, A: Arch>(
        &mut self,
        sets: &'a mut [Set],
        code: &dyn CodeMap,
        chain: CacheKey,
    ) -> Cache<'a> {
        let version = code.version();
        let tag = match self.recent.first() {
            Some(owner) if owner.version == version && owner.chain == chain => owner.tag,
            _ => self.switch::<A>(sets, code, version, chain),
        };
        Cache { sets, tag }
    }

    #[cold]
    fn switch<A: Arch>(
        &mut self,
        sets: &mut [Set],
        code: &dyn CodeMap,
        version: Version,
        chain: CacheKey,
    ) -> u32 {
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
            let mut cache = Cache { sets, tag: old.tag };
            for change in old.version.changes()..version.changes() {
                cache.forget::<A>(code.changed_range(change)?);
            }
            Some(old.tag)
        });
        let tag = caught_up.unwrap_or_else(|| self.new_tag(sets));
        let _ = self.recent.try_insert(0, Owner { version, chain, tag });
        tag
    }

    /// A tag that no entry has. Its stride is odd in units of `TAG_STEP`, so that it takes every
    /// value before it wraps to zero, and large, so that owners land on different sets.
    fn new_tag(&mut self, sets: &mut [Set]) -> u32 {
        const STRIDE: u32 = 0x279 * TAG_STEP;
        self.last_tag = self.last_tag.wrapping_add(STRIDE);
        if self.last_tag == 0 {
            sets.fill(Set::EMPTY);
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

#[cfg(test)]
mod tests {
    #[test]
    fn two_entries_fill_a_cache_line() {
        assert_eq!(size_of::<super::Entry>(), 32);
        assert_eq!(size_of::<super::Set>(), 64);
    }
}
