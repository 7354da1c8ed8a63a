//! The tables in which one thread has its stacks, frames, functions and strings.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::categories::Categories;
use super::table::table;
use crate::profile::Stack;
use crate::sites::{Kind, Line, Text};
use crate::text::library_name;
use crate::{IndexMap, IndexSet, Profile};

/// The format's number for a resource that is a library.
const LIBRARY_RESOURCE: u8 = 1;
const FRAME_COLUMNS: [&str; 9] = [
    "address",
    "inlineDepth",
    "category",
    "subcategory",
    "func",
    "nativeSymbol",
    "innerWindowID",
    "line",
    "column",
];
const FUNCTION_COLUMNS: [&str; 7] =
    ["name", "isJS", "relevantForJS", "resource", "fileName", "lineNumber", "columnNumber"];

#[derive(PartialEq, Eq, Hash)]
struct Function {
    name: usize,
    resource: Option<usize>,
    /// Only for native code. Scripts' functions differ by name, and not all tiers know their file.
    file: Option<Text>,
    is_script: bool,
    is_shown_with_scripts: bool,
}

pub(super) struct FrameTables<'a> {
    profile: &'a Profile,
    strings: IndexSet<Box<str>>,
    /// For each library that the thread has a frame in, its name.
    resources: IndexMap<u32, usize>,
    /// For each library and start of a function, its name.
    symbols: IndexMap<(u32, u32), usize>,
    /// For each function, its file.
    functions: IndexMap<Function, Option<usize>>,
    frames: Vec<[Value; 9]>,
    /// A site has a frame for each function that is inlined there, in consecutive rows.
    first_frames: HashMap<u32, usize>,
    /// The row of the callers, and a frame.
    stacks: IndexSet<(Option<usize>, usize)>,
}

impl<'a> FrameTables<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            strings: IndexSet::default(),
            resources: IndexMap::default(),
            symbols: IndexMap::default(),
            functions: IndexMap::default(),
            frames: Vec::new(),
            first_frames: HashMap::default(),
            stacks: IndexSet::default(),
        }
    }

    /// Adds a stack, and returns its row.
    pub(super) fn add(&mut self, stack: Stack, categories: &mut Categories<'a>) -> Option<usize> {
        let sites: Vec<u32> = self.profile.sites_of(stack).collect();
        let mut row = None;
        for &site in sites.iter().rev() {
            let first = self.first_frames.get(&site).copied();
            let first = first.unwrap_or_else(|| self.add_frames(site, categories));
            for frame in first..first + self.profile.sites.get(site).lines.len() {
                row = Some(self.stacks.insert_full((row, frame)).0);
            }
        }
        row
    }

    fn add_frames(&mut self, index: u32, categories: &mut Categories<'a>) -> usize {
        let (site, first) = (self.profile.sites.get(index), self.frames.len());
        let (mut address, mut symbol) = (None, None);
        if let Kind::Native { library, address: in_file } = site.kind {
            let base = self.profile.sites.library(library).base_address().get();
            let relative = |address: u64| u32::try_from(address.checked_sub(base)?).ok();
            address = relative(in_file);
            let name = self.text(site.lines[0].name);
            symbol = relative(site.function_start)
                .map(|start| self.symbols.insert_full((library, start), name).0);
        }
        for (depth, line) in site.lines.iter().enumerate() {
            let function = self.function(site.kind, line);
            let [category, subcategory] = categories.of(self.profile, site.kind, depth > 0);
            self.frames.push([
                address.map_or(-1, i64::from).into(),
                depth.into(),
                category.into(),
                subcategory.into(),
                function.into(),
                symbol.into(),
                0.into(),
                line.number.into(),
                Value::Null,
            ]);
        }
        self.first_frames.insert(index, first);
        first
    }

    fn function(&mut self, kind: Kind, line: &Line) -> usize {
        let is_script = matches!(kind, Kind::Script(_));
        let function = Function {
            name: self.text(line.name),
            resource: self.resource(kind),
            file: line.file.filter(|_| !is_script),
            is_script,
            is_shown_with_scripts: matches!(kind, Kind::Label { .. } | Kind::Incomplete),
        };
        let file = line.file.map(|file| self.text(file));
        let entry = self.functions.entry(function);
        let index = entry.index();
        entry.and_modify(|known| *known = known.or(file)).or_insert(file);
        index
    }

    fn resource(&mut self, kind: Kind) -> Option<usize> {
        let Kind::Native { library, .. } = kind else { return None };
        self.resources.get_index_of(&library).or_else(|| {
            let name = self.string(&library_name(self.profile.sites.library(library)));
            Some(self.resources.insert_full(library, name).0)
        })
    }

    fn text(&mut self, text: Text) -> usize {
        self.string(self.profile.sites.text(text))
    }

    fn string(&mut self, text: &str) -> usize {
        self.strings.get_index_of(text).unwrap_or_else(|| self.strings.insert_full(text.into()).0)
    }

    /// An object with the tables under their keys in a thread.
    pub(super) fn into_json(self) -> Value {
        let functions = self.functions.iter().map(|(function, &file)| {
            [
                function.name.into(),
                function.is_script.into(),
                function.is_shown_with_scripts.into(),
                function.resource.map_or(Value::from(-1), Value::from),
                file.into(),
                Value::Null,
                Value::Null,
            ]
        });
        let symbols = self.symbols.iter().map(|(&(library, start), &name)| {
            [start.into(), Value::Null, library.into(), name.into()]
        });
        let resources = self.resources.iter().map(|(&library, &name)| {
            [library.into(), name.into(), Value::Null, LIBRARY_RESOURCE.into()]
        });
        let stacks = self.stacks.iter().map(|&(callers, frame)| [callers.into(), frame.into()]);

        let mut thread = json!({"stringArray": Vec::from_iter(&self.strings)});
        thread["frameTable"] = table(FRAME_COLUMNS, self.frames);
        thread["funcTable"] = table(FUNCTION_COLUMNS, functions);
        thread["nativeSymbols"] = table(["address", "functionSize", "libIndex", "name"], symbols);
        thread["resourceTable"] = table(["lib", "name", "host", "type"], resources);
        thread["stackTable"] = table(["prefix", "frame"], stacks);
        thread
    }
}
