//! The categories that colour frames.

use serde_json::{Value, json};
use stack_merge::Tier;

use crate::sites::Kind;
use crate::{IndexMap, IndexSet, Profile};

/// The category that the front end falls back to, and the first subcategory of each.
const OTHER: &str = "Other";

/// By name, each category's colour and subcategories.
pub(super) struct Categories<'a>(IndexMap<&'a str, (&'static str, IndexSet<&'static str>)>);

impl<'a> Categories<'a> {
    pub(super) fn new() -> Self {
        Self(IndexMap::from_iter([(OTHER, ("grey", IndexSet::from_iter([OTHER])))]))
    }

    /// The indices of a frame's category and subcategory.
    pub(super) fn of(&mut self, profile: &'a Profile, kind: Kind, is_inlined: bool) -> [usize; 2] {
        let (name, color, detail) = match kind {
            Kind::Native { .. } => ("Native", "yellow", is_inlined.then_some("inlined")),
            Kind::Kernel => ("Kernel", "purple", None),
            Kind::Script(tier) => ("JIT", "green", tier.map(Tier::name)),
            Kind::Label { category } => {
                (category.map_or("Label", |name| profile.sites.text(name)), "blue", None)
            }
            Kind::Incomplete => ("Incomplete", "red", None),
            Kind::Unknown => return [0, 0],
        };
        let entry = self.0.entry(name);
        let category = entry.index();
        let (_, details) = entry.or_insert_with(|| (color, IndexSet::from_iter([OTHER])));
        [category, details.insert_full(detail.unwrap_or(OTHER)).0]
    }

    pub(super) fn to_json(&self) -> Value {
        let categories = self.0.iter().map(|(name, (color, details))| {
            json!({"name": name, "color": color, "subcategories": Vec::from_iter(details)})
        });
        categories.collect()
    }
}
