//! The distinct frames of a profile, each named once.

use stack_merge::{MergedFrame, Tier};
use unwind_core::FileAddress;
use unwind_process::Module;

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
    pub(crate) symbol_offset: Option<u64>,
    pub(crate) is_named: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Sites {
    pub(crate) symbolizer: Symbolizer,
    pub(crate) split_tiers: bool,
    strings: IndexSet<Box<str>>,
    libraries: IndexSet<Module>,
    /// A native site's key has no `Line`: its `Kind` holds the address, so it can be found again
    /// without the cost of naming it.
    sites: IndexMap<(Kind, Option<Line>), Site>,
}

impl Sites {
    pub(crate) fn intern(&mut self, frame: StackFrame<'_>) -> u32 {
        let (kind, line) = match frame.0 {
            Source::Native(module, address) => return self.intern_native(module, address),
            Source::Kernel(name) => (Kind::Kernel, self.line(name)),
            Source::Jit(f) => self.script(f.name(), f.tier(), f.file(), f.line()),
            Source::Interpreted(label) => {
                self.script(label.name(), Some(Tier::Interpreter), None, label.line())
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
        let entry = self.sites.entry((kind, Some(line)));
        let index = entry.index();
        entry.or_insert_with(|| Site {
            kind,
            lines: [line].into(),
            symbol_offset: None,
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
            let (symbol_offset, is_named) = (location.symbol_offset(), location.is_named());
            Site { kind, lines: lines.collect(), symbol_offset, is_named }
        });
        index as u32
    }

    fn script(
        &mut self,
        name: &str,
        tier: Option<Tier>,
        file: Option<&str>,
        number: Option<u32>,
    ) -> (Kind, Line) {
        let line = match tier.filter(|_| self.split_tiers) {
            Some(tier) => self.line(&format!("{name} [{tier}]")),
            None => self.line(name),
        };
        (Kind::Script(tier), Line { file: file.map(|file| self.intern_text(file)), number, ..line })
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
