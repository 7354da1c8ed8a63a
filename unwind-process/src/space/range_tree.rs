//! The B-tree behind [`RangeMap`](super::RangeMap).
//!
//! Clones of a tree share their nodes. A change copies the shared nodes on its own path from the
//! root, and leaves all others as they are. The persistent maps of other crates do not serve here:
//! to find the range at an address they allocate, or need kilobytes of a signal handler's stack.

use std::ops::Range;
use std::sync::Arc;

pub(super) type Entry<T> = (Range<u64>, T);

/// Between changes no node is empty, and all leaves are at one depth. Nodes that have become small
/// are not merged: that would not lower the bound on the depth, which only insertions raise.
pub(super) enum Node<T> {
    Leaf(Arc<Vec<Entry<T>>>),
    /// Each child, after the address at which its last entry ends.
    Branch(Arc<Vec<(u64, Node<T>)>>),
}

impl<T> Node<T> {
    pub(super) fn empty() -> Self {
        Self::Leaf(Arc::default())
    }

    /// The first entry that ends above `address`, and those after it in the same leaf.
    #[inline]
    pub(super) fn leaf_from(&self, address: u64) -> Option<&[Entry<T>]> {
        let mut node = self;
        loop {
            match node {
                Self::Branch(children) => {
                    node = &children.get(children.partition_point(|(end, _)| *end <= address))?.1;
                }
                Self::Leaf(entries) => {
                    return entries.get(entries.partition_point(|(r, _)| r.end <= address)..);
                }
            }
        }
    }

    /// The last entry that ends at or below `address`.
    pub(super) fn entry_before(&self, address: u64) -> Option<&Entry<T>> {
        match self {
            Self::Leaf(entries) => entries.iter().rfind(|(range, _)| range.end <= address),
            Self::Branch(children) => {
                // It is in the child that reaches past `address`, or else in the one before that.
                let index = children.partition_point(|(end, _)| *end <= address);
                let mut candidates = children.iter().take(index + 1).rev();
                candidates.find_map(|(_, child)| child.entry_before(address))
            }
        }
    }

    /// Where the last entry ends, unless the node is empty.
    fn end(&self) -> Option<u64> {
        match self {
            Self::Leaf(entries) => entries.last().map(|(range, _)| range.end),
            Self::Branch(children) => children.last().map(|(end, _)| *end),
        }
    }

    #[cfg(test)]
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Leaf(_) => 1,
            Self::Branch(children) => 1 + children[0].1.depth(),
        }
    }
}

impl<T: Clone> Node<T> {
    /// The root of this tree after `range`, which is not empty, has been given `value` or cleared.
    /// A node may hold up to `width` entries or children.
    pub(super) fn replaced(
        mut self,
        range: &Range<u64>,
        value: Option<T>,
        width: usize,
    ) -> Option<Self> {
        self.replace(range, value, width);
        if let Some(upper) = self.split_if_too_wide(width) {
            let halves = vec![(self.end()?, self), (upper.end()?, upper)];
            return Some(Self::Branch(Arc::new(halves)));
        }
        while let Self::Branch(children) = &self
            && let [(_, only_child)] = &children[..]
        {
            self = only_child.clone();
        }
        self.end().map(|_| self)
    }

    /// This may leave the node empty or too wide, which its parent must then put right.
    fn replace(&mut self, range: &Range<u64>, value: Option<T>, width: usize) {
        match self {
            Self::Leaf(entries) => replace_entries(Arc::make_mut(entries), range, value),
            Self::Branch(children) => {
                replace_in_children(Arc::make_mut(children), range, value, width)
            }
        }
    }

    /// Takes off the upper half and returns it.
    fn split_if_too_wide(&mut self, width: usize) -> Option<Self> {
        match self {
            Self::Leaf(entries) => split_if_too_wide(entries, width).map(Self::Leaf),
            Self::Branch(children) => split_if_too_wide(children, width).map(Self::Branch),
        }
    }
}

fn replace_entries<T: Clone>(entries: &mut Vec<Entry<T>>, range: &Range<u64>, value: Option<T>) {
    let first = entries.partition_point(|(old, _)| old.end <= range.start);
    let end = entries.partition_point(|(old, _)| old.start < range.end);
    let covered = &entries[first..end];
    let below = covered.first().filter(|(old, _)| old.start < range.start);
    let below = below.map(|(old, value)| (old.start..range.start, value.clone()));
    let above = covered.last().filter(|(old, _)| range.end < old.end);
    let above = above.map(|(old, value)| (range.end..old.end, value.clone()));
    let new = value.map(|value| (range.clone(), value));
    entries.splice(first..end, below.into_iter().chain(new).chain(above));
}

fn replace_in_children<T: Clone>(
    children: &mut Vec<(u64, Node<T>)>,
    range: &Range<u64>,
    mut value: Option<T>,
    width: usize,
) {
    // A range above all others goes into the last child.
    let highest = children.len() - 1;
    let first = children.partition_point(|(end, _)| *end <= range.start).min(highest);
    let last = children.partition_point(|(end, _)| *end < range.end).min(highest);
    // From the top down, so that adding or removing a child does not move those still to come.
    for index in (first..=last).rev() {
        let child = &mut children[index].1;
        child.replace(range, value.take_if(|_| index == first), width);
        let upper = child.split_if_too_wide(width);
        match child.end() {
            Some(end) => children[index].0 = end,
            None => _ = children.remove(index),
        }
        if let Some(upper) = upper
            && let Some(end) = upper.end()
        {
            children.insert(index + 1, (end, upper));
        }
    }
}

fn split_if_too_wide<Item: Clone>(
    items: &mut Arc<Vec<Item>>,
    width: usize,
) -> Option<Arc<Vec<Item>>> {
    if items.len() <= width {
        return None;
    }
    let lower = Arc::make_mut(items);
    let upper = lower.split_off(lower.len() / 2);
    lower.shrink_to_fit();
    Some(Arc::new(upper))
}

impl<T> Clone for Node<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Leaf(entries) => Self::Leaf(entries.clone()),
            Self::Branch(children) => Self::Branch(children.clone()),
        }
    }
}
