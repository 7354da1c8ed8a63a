//! pprof's format.
//!
//! Addresses are those of the files, as if nothing had been relocated. One mapping thus serves
//! every process that loaded a library.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use object::{File, Object, ObjectSegment};
use prost::Message;
use unwind_process::Module;

use super::pprof_schema as proto;
use crate::sites::{Kind, Line, Site};
use crate::text::library_name;
use crate::{IndexMap, IndexSet, Profile, Unit};

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut tables = Tables::new(profile);
    let (name, unit) = match &profile.unit {
        Unit::Samples => ("samples", "count"),
        Unit::CpuNanoseconds => ("cpu", "nanoseconds"),
        Unit::WallNanoseconds => ("wall", "nanoseconds"),
        Unit::Bytes => ("alloc_space", "bytes"),
        Unit::Events(name) => (name.as_str(), "count"),
    };
    let weight_type = proto::ValueType { name: tables.string(name), unit: tables.string(unit) };
    let count_type =
        proto::ValueType { name: tables.string("samples"), unit: tables.string("count") };
    // A sample has two values, its count and its weight. If those are the same, one is enough.
    let first_value = usize::from(profile.unit == Unit::Samples);

    let location =
        (1..).zip(profile.sites.iter()).map(|(id, site)| tables.location(id, site)).collect();
    let labels: Vec<_> = (profile.threads.iter())
        .map(|thread| {
            let (pid, tid) = (thread.pid.to_string(), thread.tid.to_string());
            [("thread", profile.sites.text(thread.name)), ("pid", &pid), ("tid", &tid)].map(
                |(key, text)| proto::Label { key: tables.string(key), text: tables.string(text) },
            )
        })
        .collect();
    let sample = profile.stacks.iter().map(|(&stack, total)| proto::Sample {
        location_id: profile.sites_of(stack).map(|site| u64::from(site) + 1).collect(),
        value: [signed(total.samples), signed(total.weight)][first_value..].into(),
        label: labels[stack.thread as usize].to_vec(),
    });
    let mean_weight = profile.total_weight() / profile.sample_count().max(1);

    let message = proto::Profile {
        sample_type: [count_type, weight_type][first_value..].into(),
        sample: sample.collect(),
        location,
        time_nanos: profile
            .start_time
            .duration_since(UNIX_EPOCH)
            .map_or(0, |time| signed(time.as_nanos())),
        duration_nanos: profile.span.map_or(0, |(first, last)| signed(last - first)),
        period_type: Some(weight_type),
        period: signed(if profile.unit.is_time() { profile.interval() } else { mean_weight }),
        comment: vec![tables.string(&profile.title)],
        mapping: tables.mappings.into_values().collect(),
        function: tables.functions.into_values().collect(),
        string_table: tables.strings.into_iter().collect(),
    };
    out.write_all(&message.encode_to_vec())
}

fn signed(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Segment {
    start: u64,
    end: u64,
    file_offset: u64,
}

struct Tables<'a> {
    profile: &'a Profile,
    /// The segments of each library. Its last one takes the addresses that lie in no other.
    segments: Vec<Vec<Segment>>,
    strings: IndexSet<String>,
    /// The key is the file's name and build id, as indices of strings, and the segment.
    mappings: IndexMap<(i64, i64, Segment), proto::Mapping>,
    functions: IndexMap<Line, proto::Function>,
}

impl<'a> Tables<'a> {
    fn new(profile: &'a Profile) -> Self {
        let libraries = profile.sites.by_library();
        let segments = libraries.iter().map(|(module, sites)| {
            let end = sites.last().map_or(0, |(address, _)| address.saturating_add(1));
            [segments(module), vec![Segment { start: 0, end, file_offset: 0 }]].concat()
        });
        let mut tables = Self {
            profile,
            segments: segments.collect(),
            strings: IndexSet::from_iter([String::new()]),
            mappings: IndexMap::default(),
            functions: IndexMap::default(),
        };
        // pprof takes the first mapping for the main program, so that one is added first.
        if let Some(kind) = main_program(profile) {
            tables.mapping(kind);
        }
        tables
    }

    fn string(&mut self, text: &str) -> i64 {
        self.strings.get_index_of(text).unwrap_or_else(|| self.strings.insert_full(text.into()).0)
            as i64
    }

    fn location(&mut self, id: u64, site: &Site) -> proto::Location {
        let mapping = self.mapping(site.kind);
        // A file in which we found no name is left for the store to symbolize.
        mapping.has_functions |= site.is_named;
        mapping.has_filenames |= site.lines[0].file.is_some();
        mapping.has_line_numbers |= site.lines[0].number.is_some();
        mapping.has_inline_frames |= site.lines.len() > 1;
        let mapping_id = mapping.id;
        let address = if let Kind::Native { address, .. } = site.kind { address } else { 0 };
        let line = site.lines.iter().rev().map(|line| proto::Line {
            function_id: self.function(line),
            line: line.number.unwrap_or(0).into(),
        });
        proto::Location { id, mapping_id, address, line: line.collect() }
    }

    /// A frame that is in no file gets a mapping whose name says what it is.
    fn mapping(&mut self, kind: Kind) -> &mut proto::Mapping {
        let sites = &self.profile.sites;
        let mut build_id = String::new();
        let mut segment = Segment { start: 0, end: 1, file_offset: 0 };
        let name = match kind {
            Kind::Native { library, address } => {
                let segments = &self.segments[library as usize];
                let holder =
                    segments.iter().find(|segment| (segment.start..segment.end).contains(&address));
                segment = *holder.or(segments.last()).unwrap_or(&segment);
                let module = sites.library(library);
                // There is room for one id. Where names come from a PDB, it is that file's.
                let id = module.pdb_path().map_or_else(|| module.code_id(), |_| module.debug_id());
                build_id = id.unwrap_or_default();
                module.path().to_string_lossy().into_owned()
            }
            Kind::Kernel => "[kernel.kallsyms]".into(),
            Kind::Script(Some(tier)) => format!("[jit:{tier}]"),
            Kind::Script(None) => "[jit]".into(),
            Kind::Label { category: Some(category) } => format!("[label:{}]", sites.text(category)),
            Kind::Label { category: None } => "[label]".into(),
            Kind::Incomplete => "[incomplete]".into(),
            Kind::Unknown => "[unknown]".into(),
        };
        let (filename, build_id) = (self.string(&name), self.string(&build_id));
        let id = self.mappings.len() as u64 + 1;
        self.mappings.entry((filename, build_id, segment)).or_insert(proto::Mapping {
            id,
            memory_start: segment.start,
            memory_limit: segment.end,
            file_offset: segment.file_offset,
            filename,
            build_id,
            ..proto::Mapping::default()
        })
    }

    fn function(&mut self, line: &Line) -> u64 {
        let key = Line { number: None, ..*line };
        if let Some(function) = self.functions.get(&key) {
            return function.id;
        }
        let id = self.functions.len() as u64 + 1;
        // pprof cuts `<…>` and `(…)` out of a name that equals its system name.
        let system_name = line.linkage_name.filter(|&linkage_name| linkage_name != line.name);
        let [name, system_name, filename] = [Some(line.name), system_name, line.file]
            .map(|text| text.map_or(0, |text| self.string(self.profile.sites.text(text))));
        self.functions.insert(key, proto::Function { id, name, system_name, filename });
        id
    }
}

/// A site in the executable that is on the most stacks, by weight.
fn main_program(profile: &Profile) -> Option<Kind> {
    let mut libraries = IndexMap::<u32, (u64, Kind)>::default();
    for (&stack, total) in &profile.stacks {
        let mut seen = Vec::new();
        for kind in profile.sites_of(stack).map(|site| profile.sites.get(site).kind) {
            if let Kind::Native { library, .. } = kind
                && !seen.contains(&library)
            {
                seen.push(library);
                let (weight, _) = libraries.entry(library).or_insert((0, kind));
                *weight = weight.saturating_add(total.weight);
            }
        }
    }
    libraries.retain(|&library, _| {
        let name = library_name(profile.sites.library(library));
        !name.contains(".so") && !name.starts_with('[')
    });
    libraries.into_values().max_by_key(|&(weight, _)| weight).map(|(_, kind)| kind)
}

fn segments(module: &Module) -> Vec<Segment> {
    let Some(file) = module.bytes().and_then(|bytes| File::parse(bytes).ok()) else {
        return Vec::new();
    };
    let segments = file.segments().map(|segment| Segment {
        start: segment.address(),
        end: segment.address().saturating_add(segment.size()),
        file_offset: segment.file_range().0,
    });
    segments.collect()
}
