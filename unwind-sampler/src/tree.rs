//! An ordered map that signal handlers read while a copy of it is being changed.
//!
//! It is a persistent treap: a clone is one reference count, and a change copies one path. The
//! persistent maps of other crates allocate, or need kilobytes of stack, to find a key's floor.

use std::sync::Arc;

pub(crate) struct Tree<T>(Option<Arc<Node<T>>>);

#[derive(Clone)]
struct Node<T> {
    key: u64,
    lower: Tree<T>,
    higher: Tree<T>,
    value: T,
}

/// Looks random even for keys in a regular pattern, which is what keeps the tree shallow.
fn priority(key: u64) -> u64 {
    let mixed = (key ^ key >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb)
}

impl<T> Tree<T> {
    /// The entry with the highest key that is at most `key`.
    #[inline]
    pub(crate) fn floor(&self, key: u64) -> Option<(u64, &T)> {
        let (mut tree, mut found) = (self, None);
        while let Some(node) = &tree.0 {
            if node.key <= key {
                found = Some((node.key, &node.value));
                tree = &node.higher;
            } else {
                tree = &node.lower;
            }
        }
        found
    }

    #[inline]
    pub(crate) fn get(&self, key: u64) -> Option<&T> {
        self.floor(key).filter(|&(found, _)| found == key).map(|(_, value)| value)
    }

    /// Every value, by falling key.
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        let next = |&(key, _): &(u64, &T)| self.floor(key.checked_sub(1)?);
        std::iter::successors(self.floor(u64::MAX), next).map(|(_, value)| value)
    }
}

impl<T: Clone> Tree<T> {
    pub(crate) fn insert(&mut self, key: u64, value: T) {
        match &mut self.0 {
            Some(node) if node.key == key => Arc::make_mut(node).value = value,
            Some(node) if priority(node.key) > priority(key) => {
                Arc::make_mut(node).side(key).insert(key, value);
            }
            _ => {
                let (lower, higher) = std::mem::take(self).split(key);
                self.0 = Some(Arc::new(Node { key, lower, higher, value }));
            }
        }
    }

    pub(crate) fn remove(&mut self, key: u64) {
        match &mut self.0 {
            Some(node) if node.key == key => *self = node.lower.clone().join(node.higher.clone()),
            Some(node) => Arc::make_mut(node).side(key).remove(key),
            None => {}
        }
    }

    /// The entries below `key` and those above it. It is not there itself.
    fn split(self, key: u64) -> (Self, Self) {
        let Some(mut root) = self.0 else { return Default::default() };
        let node = Arc::make_mut(&mut root);
        let (lower, higher) = std::mem::take(node.side(key)).split(key);
        if node.key < key {
            node.higher = lower;
            (Self(Some(root)), higher)
        } else {
            node.lower = higher;
            (lower, Self(Some(root)))
        }
    }

    fn join(self, higher: Self) -> Self {
        Self(match (self.0, higher.0) {
            (Some(mut low), Some(high)) if priority(low.key) > priority(high.key) => {
                let seam = &mut Arc::make_mut(&mut low).higher;
                *seam = std::mem::take(seam).join(Self(Some(high)));
                Some(low)
            }
            (low @ Some(_), Some(mut high)) => {
                let seam = &mut Arc::make_mut(&mut high).lower;
                *seam = Self(low).join(std::mem::take(seam));
                Some(high)
            }
            (low, high) => low.or(high),
        })
    }
}

impl<T> Node<T> {
    fn side(&mut self, key: u64) -> &mut Tree<T> {
        if key < self.key { &mut self.lower } else { &mut self.higher }
    }
}

impl<T> Clone for Tree<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    fn depth<T>(tree: &Tree<T>) -> usize {
        tree.0.as_ref().map_or(0, |node| 1 + depth(&node.lower).max(depth(&node.higher)))
    }

    #[test]
    fn every_copy_keeps_what_it_held() {
        let (mut tree, mut model) = (Tree::default(), BTreeMap::new());
        let mut copies = Vec::new();
        for round in 0..3000 {
            let key = priority(round) % 400;
            if round % 3 == 0 {
                tree.remove(key);
                model.remove(&key);
            } else {
                tree.insert(key, round);
                model.insert(key, round);
            }
            if round % 250 == 0 {
                copies.push((tree.clone(), model.clone()));
            }
        }
        for (tree, model) in copies {
            assert!(tree.values().eq(model.values().rev()));
            for key in 0..401 {
                let expected = model.range(..=key).next_back().map(|(&key, value)| (key, value));
                assert_eq!(tree.floor(key), expected);
            }
        }
    }

    #[test]
    fn keys_in_order_give_a_shallow_tree() {
        let mut tree = Tree::default();
        (0..100_000).for_each(|index| tree.insert(0x7f00_0000_0000 + 64 * index, ()));
        assert!(depth(&tree) < 56, "{}", depth(&tree));
    }
}
