//! One module's sources of names, and the order in which they are believed.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use object::File;
use unwind_process::Module;

use super::demangle::demangle;
use super::dwarf::Dwarf;
use super::elf::{self, Buffers};
use super::plt::Plt;
use super::symbols::Symbols;
use super::{Function, Location};
use crate::text::library_name;

struct Files {
    module: Module,
    buffers: Buffers,
    shared_dwarf: OnceCell<Option<Module>>,
}

struct Tables<'a> {
    symbols: Symbols<'a>,
    plt: Option<Plt<'a>>,
    dwarf: Option<Dwarf<'a>>,
}

self_cell::self_cell!(
    struct FilesAndTables {
        owner: Files,
        #[not_covariant]
        dependent: Tables,
    }
);

pub(super) struct ModuleNames {
    parsed: FilesAndTables,
    strings: Strings,
    locations: HashMap<u64, Location>,
}

impl ModuleNames {
    pub(super) fn new(module: &Module, inlines: bool) -> Self {
        let files = Files {
            module: module.clone(),
            buffers: Buffers::new(),
            shared_dwarf: OnceCell::new(),
        };
        Self {
            parsed: FilesAndTables::new(files, |files| Tables::new(files, inlines)),
            strings: Strings::default(),
            locations: HashMap::default(),
        }
    }

    pub(super) fn locate(&mut self, address: u64) -> &Location {
        self.locations.entry(address).or_insert_with(|| {
            self.parsed.with_dependent(|files, tables| {
                tables.locate(&files.module, address, &mut self.strings)
            })
        })
    }
}

impl<'a> Tables<'a> {
    fn new(files: &'a Files, inlines: bool) -> Self {
        let parse = |bytes: Option<&'a [u8]>| File::parse(bytes?).ok();
        let main = parse(files.module.bytes());
        let debug = parse(files.module.debug_bytes());
        let embedded = match (&main, &debug) {
            (Some(main), None) => elf::embedded_file(main, &files.buffers),
            _ => None,
        };
        let load_dwarf =
            |file| Dwarf::load(file, files.module.path(), &files.buffers, &files.shared_dwarf);
        Self {
            symbols: Symbols::new([&main, &debug, &embedded].into_iter().flatten()),
            plt: main.as_ref().map(Plt::new),
            dwarf: if inlines { debug.iter().chain(&main).find_map(load_dwarf) } else { None },
        }
    }

    fn locate(&self, module: &Module, address: u64, strings: &mut Strings) -> Location {
        let stub = self.plt.as_ref().and_then(|plt| plt.find(address, &self.symbols));
        let symbol = stub.or_else(|| {
            let symbol = self.symbols.find(address)?;
            Some((String::from_utf8_lossy(symbol.unversioned_name()).into_owned(), symbol.start))
        });
        let mut inlined =
            self.dwarf.as_ref().and_then(|dwarf| dwarf.frames(address)).unwrap_or_default();
        let outermost = inlined.pop();

        let mut functions: Vec<_> = inlined
            .iter()
            .filter_map(|frame| {
                Some(strings.function(frame.linkage_name.as_ref()?, frame.file, frame.line))
            })
            .collect();
        // The symbol goes first, so that a function has one name with and without DWARF.
        let name = match &symbol {
            Some((name, _)) => Some(name.as_str()),
            None => outermost.as_ref().and_then(|frame| frame.linkage_name.as_deref()),
        };
        let (file, line) =
            outermost.as_ref().map_or((None, None), |frame| (frame.file, frame.line));
        functions.push(match name {
            Some(name) => strings.function(name, file, line),
            None => strings.function(&format!("{}+{address:#x}", library_name(module)), file, line),
        });
        Location {
            functions: functions.into(),
            symbol_offset: symbol.as_ref().map(|(_, start)| address.wrapping_sub(*start)),
            is_named: name.is_some(),
        }
    }
}

/// Lets the addresses of one function share its name and its file, and demangles it once.
#[derive(Default)]
struct Strings {
    demangled: HashMap<Arc<str>, Arc<str>>,
    files: HashSet<Arc<str>>,
}

impl Strings {
    fn function(&mut self, linkage_name: &str, file: Option<&str>, line: Option<u32>) -> Function {
        let (linkage_name, name) = match self.demangled.get_key_value(linkage_name) {
            Some((linkage_name, name)) => (linkage_name.clone(), name.clone()),
            None => {
                let linkage_name = Arc::<str>::from(linkage_name);
                let name = demangle(&linkage_name).map_or_else(|| linkage_name.clone(), Arc::from);
                self.demangled.insert(linkage_name.clone(), name.clone());
                (linkage_name, name)
            }
        };
        Function { name, linkage_name, file: file.map(|file| self.file(file)), line }
    }

    fn file(&mut self, file: &str) -> Arc<str> {
        self.files.get(file).cloned().unwrap_or_else(|| {
            let file = Arc::<str>::from(file);
            self.files.insert(file.clone());
            file
        })
    }
}
