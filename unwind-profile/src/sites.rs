//! The distinct frames of a profile, each named once.

use std::borrow::Cow;

use foldhash::HashMap;
use stack_merge::{MergedFrame, Tier};
use unwind_core::FileAddress;
use unwind_process::Module;

use crate::namesakes::Namesakes;
use crate::stack_frame::{Source, StackFrame};
use crate::{IndexMap, IndexSet, Symbolizer};

/// An index into a profile's strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Text(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Native {
        library: u32,
        address: u64,
    },
    Kernel,
    /// Interpreted or compiled at run time.
    Script(Option<Tier>),
    Label {
        category: Option<Text>,
    },
    Incomplete,
    Unknown,
}

/// A function and a place in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Line {
    pub(crate) name: Text,
    pub(crate) linkage_name: Option<Text>,
    pub(crate) file: Option<Text>,
    pub(crate) number: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) kind: Kind,
    /// The functions at this site, outermost first. There is at least one, and only native code
    /// has more.
    pub(crate) lines: Box<[Line]>,
    /// For native code, the file address at which its outermost function starts.
    pub(crate) function_start: u64,
    pub(crate) is_named: bool,
}

/// A site's index, and the tier that its name shows.
type ScriptSite = (usize, Option<Tier>);

#[derive(Debug, Default)]
pub(crate) struct Sites {
    pub(crate) symbolizer: Symbolizer,
    pub(crate) split_tiers: bool,
    strings: IndexSet<Box<str>>,
    libraries: IndexSet<Module>,
    /// A native site's key has no `Line`: its `Kind` holds the address, so it can be found again
    /// without the cost of naming it.
    sites: IndexMap<(Kind, Option<Line>), Site>,
    namesakes: Namesakes,
    /// The sites of each script's function, by its plain name and its file.
    script_sites: HashMap<(Text, Text), Vec<ScriptSite>>,
}

impl Sites {
    pub(crate) fn intern(&mut self, frame: StackFrame<'_>) -> u32 {
        let (kind, line) = match frame.0 {
            Source::Native(module, address) => return self.intern_native(module, address),
            Source::Kernel(name) => (Kind::Kernel, self.line(name)),
            Source::Jit(f) => return self.intern_script(f.name(), f.tier(), f.file(), f.line()),
            Source::Interpreted(label) => {
                return self.intern_script(
                    label.name(),
                    Some(Tier::Interpreter),
                    None,
                    label.line(),
                );
            }
            Source::Label(label) => {
                let category = label.category().map(|category| self.intern_text(category));
                (Kind::Label { category }, self.line(&label.to_string()))
            }
            Source::Incomplete(cause) => {
                (Kind::Incomplete, self.line(&MergedFrame::Incomplete(cause).to_string()))
            }
            Source::Unknown => (Kind::Unknown, self.line("[unknown]")),
        };
        self.intern_line(kind, line)
    }

    fn intern_line(&mut self, kind: Kind, line: Line) -> u32 {
        let entry = self.sites.entry((kind, Some(line)));
        let index = entry.index();
        entry.or_insert_with(|| Site {
            kind,
            lines: [line].into(),
            function_start: 0,
            is_named: true,
        });
        index as u32
    }

    fn intern_native(&mut self, module: &Module, address: FileAddress) -> u32 {
        let known = self.libraries.get_index_of(module);
        let library = known.unwrap_or_else(|| self.libraries.insert_full(module.clone()).0) as u32;
        let kind = Kind::Native { library, address: address.get() };
        let entry = self.sites.entry((kind, None));
        let index = entry.index();
        entry.or_insert_with(|| {
            let location = self.symbolizer.name(module, address);
            let mut text = |text| intern(&mut self.strings, text);
            let lines = location.functions().iter().rev().map(|function| Line {
                name: text(function.name()),
                linkage_name: Some(text(function.linkage_name())),
                file: function.file().map(&mut text),
                number: function.line(),
            });
            let (function_start, is_named) = (location.function_start, location.is_named());
            Site { kind, lines: lines.collect(), function_start, is_named }
        });
        index as u32
    }

    fn intern_script(
        &mut self,
        name: &str,
        tier: Option<Tier>,
        path: Option<&str>,
        number: Option<u32>,
    ) -> u32 {
        let shown_tier = tier.filter(|_| self.split_tiers);
        let unqualified = self.script_name(name, None, shown_tier);
        let file = path.map(|path| self.intern_text(path));
        let count = self.sites.len();
        let line = Line { name: unqualified, linkage_name: None, file, number };
        let index = self.intern_line(Kind::Script(tier), line);
        if let Some(path) = path.filter(|_| self.sites.len() > count) {
            self.keep_apart(index as usize, name, path, shown_tier);
        }
        index
    }

    /// Adds the file to the name of a new site, and to those of older ones, where two files need it.
    fn keep_apart(&mut self, index: usize, name: &str, path: &str, shown_tier: Option<Tier>) {
        let key = (self.intern_text(name), self.intern_text(path));
        let sites = self.script_sites.entry(key).or_default();
        sites.push((index, shown_tier));
        if sites.len() == 1
            && let Some(other) = self.namesakes.add(name, path)
        {
            let other_key = (key.0, self.intern_text(&other));
            for (index, tier) in self.script_sites[&other_key].clone() {
                self.sites[index].lines[0].name = self.script_name(name, Some(&other), tier);
            }
        }
        self.sites[index].lines[0].name = self.script_name(name, Some(path), shown_tier);
    }

    fn script_name(&mut self, name: &str, path: Option<&str>, tier: Option<Tier>) -> Text {
        let qualifier = path.and_then(|path| self.namesakes.qualifier(name, path));
        let mut name = Cow::from(name);
        for addition in qualifier.into_iter().chain(tier.map(Tier::name)) {
            name = format!("{name} [{addition}]").into();
        }
        self.intern_text(&name)
    }

    fn line(&mut self, name: &str) -> Line {
        Line { name: self.intern_text(name), linkage_name: None, file: None, number: None }
    }

    pub(crate) fn intern_text(&mut self, text: &str) -> Text {
        intern(&mut self.strings, text)
    }

    pub(crate) fn text(&self, text: Text) -> &str {
        &self.strings[text.0 as usize]
    }

    pub(crate) fn get(&self, index: u32) -> &Site {
        &self.sites[index as usize]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Site> {
        self.sites.values()
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = &Module> {
        self.libraries.iter()
    }

    pub(crate) fn library(&self, index: u32) -> &Module {
        &self.libraries[index as usize]
    }

    /// Each library with its sites and their addresses, which rise. The position is its index.
    pub(crate) fn by_library(&self) -> Vec<(&Module, Vec<(u64, &Site)>)> {
        let mut libraries: Vec<_> =
            self.libraries.iter().map(|module| (module, Vec::new())).collect();
        for site in self.iter() {
            if let Kind::Native { library, address } = site.kind {
                libraries[library as usize].1.push((address, site));
            }
        }
        for (_, sites) in &mut libraries {
            sites.sort_unstable_by_key(|&(address, _)| address);
        }
        libraries
    }
}

fn intern(strings: &mut IndexSet<Box<str>>, text: &str) -> Text {
    Text(strings.get_index_of(text).unwrap_or_else(|| strings.insert_full(text.into()).0) as u32)
}
