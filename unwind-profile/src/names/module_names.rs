//! One module's sources of names, and the order in which they are believed.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use object::File;
use unwind_core::FileAddress;
use unwind_process::Module;

use super::demangle::demangle;
use super::dwarf::Dwarf;
#[cfg(feature = "pdb")]
use super::pdb::Pdb;
use super::plt::Plt;
use super::sections::{self, Buffers};
use super::source_frame::SourceFrame;
use super::symbols::{Symbol, Symbols};
use super::{Function, Location};
use crate::text::library_name;

struct Files {
    module: Module,
    buffers: Buffers,
}

struct Tables<'a> {
    is_elf: bool,
    #[cfg(feature = "go")]
    inlines: bool,
    symbols: Symbols<'a>,
    /// Where the symbols without a size end, by their starts, as far as that was worked out.
    symbol_ends: RefCell<HashMap<u64, u64>>,
    plt: Option<Plt<'a>>,
    dwarf: Option<Dwarf<'a>>,
    #[cfg(feature = "pdb")]
    pdb: Option<Pdb>,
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
        let files = Files { module: module.clone(), buffers: Buffers::default() };
        Self {
            parsed: FilesAndTables::new(files, |files| Tables::new(files, inlines)),
            strings: Strings::default(),
            locations: HashMap::default(),
        }
    }

    pub(super) fn locate(&mut self, address: u64) -> &Location {
        self.locations.entry(address).or_insert_with(|| {
            self.parsed
                .with_dependent(|files, tables| tables.locate(files, address, &mut self.strings))
        })
    }
}

impl<'a> Tables<'a> {
    fn new(files: &'a Files, inlines: bool) -> Self {
        let Files { module, buffers } = files;
        let parse = |bytes: Option<&'a [u8]>| File::parse(bytes?).ok();
        let (main, debug) = (parse(module.bytes()), parse(module.debug_bytes()));
        let embedded = match (&main, &debug) {
            (Some(main), None) => sections::embedded_file(main, buffers),
            _ => None,
        };
        let is_elf = module.bytes().is_none_or(|bytes| bytes.starts_with(&object::elf::ELFMAG));
        let load_dwarf = |file| Dwarf::load(file, module, buffers);
        Self {
            is_elf,
            #[cfg(feature = "go")]
            inlines,
            symbols: match is_elf {
                true => Symbols::of_elf([&main, &debug, &embedded].into_iter().flatten()),
                false => Symbols::of_module(module, buffers),
            },
            symbol_ends: RefCell::default(),
            plt: main.as_ref().filter(|_| is_elf).map(Plt::new),
            dwarf: if inlines { debug.iter().chain(&main).find_map(load_dwarf) } else { None },
            #[cfg(feature = "pdb")]
            pdb: Pdb::find(module, inlines),
        }
    }

    fn locate(&self, files: &'a Files, address: u64, strings: &mut Strings) -> Location {
        let module = &files.module;
        let (symbol, mut inlined) = self.look_up(files, address);
        let outermost = inlined.pop();

        let mut functions: Vec<_> = inlined
            .iter()
            .filter_map(|frame| {
                Some(strings.function(
                    frame.linkage_name.as_ref()?,
                    frame.file.as_deref(),
                    frame.line,
                ))
            })
            .collect();
        // The symbol goes first, so that a function has one name with and without DWARF.
        let name = match &symbol {
            Some((name, _)) => Some(name.as_str()),
            None => outermost.as_ref().and_then(|frame| frame.linkage_name.as_deref()),
        };
        let (file, line) =
            outermost.as_ref().map_or((None, None), |frame| (frame.file.as_deref(), frame.line));
        let function_start = match &symbol {
            Some((_, start)) => *start,
            None => function_start(module, address).unwrap_or(address),
        };
        functions.push(match name {
            Some(name) => strings.function(name, file, line),
            None => strings.function(
                &format!("{}+{function_start:#x}", library_name(module)),
                file,
                line,
            ),
        });
        Location {
            functions: functions.into(),
            symbol_offset: symbol.as_ref().and_then(|(_, start)| address.checked_sub(*start)),
            is_named: name.is_some(),
            function_start,
        }
    }

    /// The name and the start of the symbol at `address`, and the functions there, innermost first.
    fn look_up(
        &self,
        files: &'a Files,
        address: u64,
    ) -> (Option<(String, u64)>, Vec<SourceFrame<'_>>) {
        let Files { module, buffers } = files;
        // These two know a function's name and all that is inlined into it at once.
        let whole: Option<(u64, Vec<SourceFrame<'_>>)> = None;
        #[cfg(feature = "go")]
        let whole = whole.or_else(|| super::go::locate(module, address, self.inlines));
        #[cfg(feature = "pdb")]
        let whole = whole.or_else(|| self.pdb.as_ref()?.locate(address));
        if let Some((start, frames)) = whole
            && let Some(name) = frames.last().and_then(|frame| frame.linkage_name.as_deref())
        {
            return (Some((name.to_owned(), start)), frames);
        }
        let stub = self.plt.as_ref().and_then(|plt| plt.find(address, &self.symbols));
        let symbol = stub.or_else(|| {
            let symbol = self.symbol_at(module, address)?;
            Some((String::from_utf8_lossy(symbol.name).into_owned(), symbol.start))
        });
        let frames = self.dwarf.as_ref().and_then(|dwarf| dwarf.frames(address, module, buffers));
        (symbol, frames.unwrap_or_default())
    }

    fn symbol_at(&self, module: &Module, address: u64) -> Option<&Symbol<'a>> {
        self.symbols.around(address).find(|symbol| self.holds(symbol, module, address)).or_else(
            || {
                // An entry in ELF's tables may hold several functions. The other formats know better.
                let start = function_start(module, address).filter(|_| !self.is_elf)?;
                self.symbols.find(start).filter(|symbol| symbol.start == start)
            },
        )
    }

    fn holds(&self, symbol: &Symbol<'_>, module: &Module, address: u64) -> bool {
        if symbol.is_sized() {
            return true;
        }
        let mut ends = self.symbol_ends.borrow_mut();
        let end = *ends.entry(symbol.start).or_insert_with(|| symbol.end_of_code(module));
        // Reading the code runs on into the next function after a call that does not return.
        address < end && function_start(module, address).is_none_or(|start| start <= symbol.start)
    }
}

fn function_start(module: &Module, address: u64) -> Option<u64> {
    Some(module.function_start(FileAddress::new(address))?.get())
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
