//! A recording's events as users think of them.
//!
//! On a CPU with several kinds of core, perf opens an event once for each kind, and names the parts
//! `cpu_atom/cycles/` and `cpu_core/cycles/`. Together they are the one event `cycles`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use unwind_perf::Event;

/// What becomes of the samples of one of perf's events.
#[derive(Clone)]
pub(crate) struct ShownEvent {
    pub(crate) is_wanted: bool,
    /// The index of the first wanted part of the same event.
    pub(crate) first_part: usize,
    /// The name of all those parts together.
    pub(crate) name: String,
}

/// One entry for each of `events`. `wanted` is the value of `--event`.
pub(super) fn select(events: &[Event], wanted: Option<&str>) -> Result<Vec<ShownEvent>> {
    let is_wanted = |event: &Event| {
        let whole = split_unit(event.name()).map(|(_, name)| name);
        let mut names = [Some(event.name()), whole.as_deref()].into_iter().flatten();
        wanted.is_none_or(|wanted| names.any(|name| is_short_for(wanted, name)))
    };
    ensure!(
        events.iter().any(is_wanted),
        "it has no event `{}`; it has {}",
        wanted.unwrap_or_default(),
        events.iter().map(Event::name).collect::<Vec<_>>().join(", ")
    );
    let mut shown = Vec::<ShownEvent>::new();
    let mut first_parts = HashMap::new();
    for (index, event) in events.iter().enumerate() {
        let is_wanted = is_wanted(event);
        shown.push(ShownEvent { is_wanted, first_part: index, name: event.name().into() });
        if let Some((unit, name)) = split_unit(event.name()).filter(|_| is_wanted) {
            let (first, first_unit) = *first_parts.entry(name.clone()).or_insert((index, unit));
            if unit != first_unit {
                shown[first].name.clone_from(&name);
                shown[index] = ShownEvent { is_wanted, first_part: first, name };
            }
        }
    }
    Ok(shown)
}

/// Modifiers may be left out: `cycles` is `cycles:u`.
fn is_short_for(wanted: &str, name: &str) -> bool {
    let rest = name.strip_prefix(wanted.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/', ',']))
}

/// Makes `cpu_core` and `cycles:P` of `cpu_core/cycles/P`, or of `cpu_core/cycles:P/`.
fn split_unit(name: &str) -> Option<(&str, String)> {
    let (unit, rest) = name.split_once('/')?;
    let (event, modifiers) = rest.rsplit_once('/')?;
    // In `page-faults/period=50/` the event comes first, and raw numbers differ from unit to unit.
    if event.split(',').next()?.contains('=') || !is_processor_unit(unit) {
        return None;
    }
    let modifiers = modifiers.trim_start_matches(':');
    let colon = if modifiers.is_empty() || event.contains(':') { "" } else { ":" };
    Some((unit, format!("{event}{colon}{modifiers}")))
}

/// Intel's and ARM's names, and the one that is made up when a recording has lost them.
fn is_processor_unit(unit: &str) -> bool {
    !unit.contains('-')
        && ["cpu", "arm", "apple", "pmu"].iter().any(|start| unit.starts_with(start))
}
