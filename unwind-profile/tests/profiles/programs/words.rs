use std::collections::BTreeMap;

#[inline(never)]
fn count(words: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    words.filter(|word| word.len() > 3).for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}

fn main() {
    println!("{:?}", count(std::env::args()));
}
