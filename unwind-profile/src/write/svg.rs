//! A flame graph, drawn by inferno and coloured by the kind of frame.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use foldhash::HashMap;
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{Options, from_lines};

use crate::sites::Kind;
use crate::text::{folded_name, folded_thread_name};
use crate::{Profile, Unit};

const FIRST_SCREEN_SCRIPT: &str = include_str!("first_screen.js");
/// How many rows even a small window shows.
const ROWS_ON_A_SCREEN: usize = 30;
const END: &str = "</svg>";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Paint {
    Thread,
    Native,
    Kernel,
    Script,
    Label,
    Incomplete,
}

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    if profile.total_weight() == 0 {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "the profile has no samples to draw",
        ));
    }
    let mut palette = PaletteMap::default();
    palette.insert("", Color { r: 240, g: 240, b: 240 });
    let mut boxes = HashMap::default();
    let mut lines = String::new();
    let mut room = u64::MAX;
    let mut weights_by_height = BTreeMap::<usize, u64>::new();
    for ((thread, nodes), weight) in profile.fold(|site, name| (Paint::of(site.kind), name)) {
        // Below the frames are the row for the thread and the one for everything.
        let height = nodes.len() + 2;
        for (paint, name) in [(Paint::Thread, thread)].into_iter().chain(nodes) {
            lines += boxes.entry((paint, name)).or_insert_with(|| {
                let name = profile.sites.text(name);
                let name = if paint == Paint::Thread {
                    folded_thread_name(name)
                } else {
                    folded_name(name)
                };
                let annotated = format!("{name}{}", paint.annotation());
                palette.insert(&annotated, paint.color(&name));
                annotated
            });
            lines.push(';');
        }
        lines.pop();
        // inferno's own sum must not overflow.
        let weight = weight.min(room);
        room -= weight;
        *weights_by_height.entry(height).or_default() += weight;
        let _ = writeln!(lines, " {weight}");
    }

    let mut options = Options::default();
    options.title = folded_name(&profile.title).into();
    options.subtitle = legend(profile);
    options.count_name = match &profile.unit {
        Unit::Samples => "samples".into(),
        Unit::CpuNanoseconds | Unit::WallNanoseconds => "ns".into(),
        Unit::Bytes => "bytes".into(),
        Unit::Events(name) => folded_name(name).into(),
    };
    // Enough for common monospaced fonts, where no script runs to measure the text.
    options.font_width = 0.62;
    options.palette_map = Some(&mut palette);
    options.bgcolors = Some(BackgroundColor::Flat(Color { r: 255, g: 255, b: 255 }));
    let mut svg = Vec::new();
    from_lines(&mut options, lines.lines(), &mut svg)?;
    let Some(body) = svg.strip_suffix(END.as_bytes()) else { return out.write_all(&svg) };
    out.write_all(body)?;
    let pixels = rows_shown_at_first(&weights_by_height) * options.frame_height;
    let call = format!("addEventListener('load', () => showOnlyLowest({pixels}));");
    writeln!(out, "<script><![CDATA[\n{FIRST_SCREEN_SCRIPT}{call}\n]]></script>{END}")
}

/// Enough rows for nearly all of the weight, provided that the top of half of it is then still on
/// the first screen.
fn rows_shown_at_first(weights_by_height: &BTreeMap<usize, u64>) -> usize {
    let total: u64 = weights_by_height.values().sum();
    let height_reached_by = |wanted: u64| {
        let mut reached = 0;
        let mut from_the_top = weights_by_height.iter().rev();
        let found = from_the_top.find(|&(_, weight)| {
            reached += weight;
            reached > wanted
        });
        found.map_or(0, |(&height, _)| height)
    };
    let (nearly_all, half) = (height_reached_by(total / 20), height_reached_by(total / 2));
    nearly_all.min(half + ROWS_ON_A_SCREEN / 2).max(ROWS_ON_A_SCREEN)
}

/// Explains the colours, if there are several.
fn legend(profile: &Profile) -> Option<String> {
    let entries = [
        (Paint::Native, "orange: native"),
        (Paint::Script, "green: JIT and interpreted"),
        (Paint::Label, "blue: label"),
        (Paint::Kernel, "purple: kernel"),
        (Paint::Incomplete, "red: incomplete"),
    ];
    let is_used = |paint| profile.sites.iter().any(|site| Paint::of(site.kind) == paint);
    let used: Vec<_> =
        entries.into_iter().filter_map(|(paint, text)| is_used(paint).then_some(text)).collect();
    (used.len() > 1).then(|| used.join(" · "))
}

impl Paint {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Native { .. } | Kind::Unknown => Self::Native,
            Kind::Kernel => Self::Kernel,
            Kind::Script(_) => Self::Script,
            Kind::Label { .. } => Self::Label,
            Kind::Incomplete => Self::Incomplete,
        }
    }

    /// inferno hides these four suffixes. They keep equal names of different kinds apart, and
    /// stop it from reading anything into the end of a name.
    fn annotation(self) -> &'static str {
        match self {
            Self::Native => "_[i]",
            Self::Kernel => "_[k]",
            Self::Script => "_[j]",
            Self::Thread | Self::Label | Self::Incomplete => "_[w]",
        }
    }

    /// A shade that depends on the name alone, so that two graphs can be compared.
    fn color(self, name: &str) -> Color {
        let (dark, light) = match self {
            Self::Thread => ([190, 190, 190], [235, 235, 235]),
            Self::Native => ([245, 150, 70], [255, 215, 110]),
            Self::Kernel => ([185, 150, 225], [215, 190, 245]),
            Self::Script => ([105, 195, 115], [170, 230, 150]),
            Self::Label => ([115, 175, 240], [165, 210, 250]),
            Self::Incomplete => ([240, 95, 95], [240, 95, 95]),
        };
        let hash = name
            .bytes()
            .fold(0u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b1));
        let mix = |channel: usize| {
            let (dark, light): (u32, u32) = (dark[channel], light[channel]);
            (dark + (light - dark) * (hash >> 24) / 255) as u8
        };
        Color { r: mix(0), g: mix(1), b: mix(2) }
    }
}
