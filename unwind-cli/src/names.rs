//! What a site is called, whatever kind of code it is in.

use stack_merge::JitFunction;
use unwind_profile::Symbolizer;

use crate::read::{Place, Site};

pub(crate) const UNKNOWN: &str = "[unknown]";

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Naming {
    /// Leave out inlined functions, files and lines, which is faster
    #[arg(long)]
    no_inline: bool,
    /// Print addresses without names
    #[arg(long)]
    no_symbols: bool,
}

impl Naming {
    pub(crate) fn symbolizer(&self) -> Option<Symbolizer> {
        (!self.no_symbols).then(|| Symbolizer::new().with_inlines(!self.no_inline))
    }
}

#[derive(Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Names {
    /// Innermost first. Each but the last was inlined into the next.
    pub(crate) functions: Vec<Function>,
    /// How far the site is into its symbol.
    pub(crate) offset: Option<u64>,
    pub(crate) tier: Option<String>,
}

impl Site {
    /// The file that holds the code, or that named it.
    pub(crate) fn origin(&self) -> Option<String> {
        match &self.place {
            Place::Module(module) => Some(module.path().to_string_lossy().into_owned()),
            Place::Jit { symbol, pid } if symbol.is_from_jitdump() => {
                Some(format!("jit-{pid}.dump"))
            }
            Place::Jit { pid, .. } => Some(format!("/tmp/perf-{pid}.map")),
            Place::Kernel(_) => Some("[kernel.kallsyms]".into()),
            Place::UnnamedJit | Place::Unknown => None,
        }
    }

    pub(crate) fn jit_function(&self) -> Option<JitFunction<'_>> {
        match &self.place {
            Place::Jit { symbol, .. } => Some(symbol.function_at(self.address)),
            Place::UnnamedJit => Some(JitFunction::UNNAMED),
            _ => None,
        }
    }

    pub(crate) fn names(&self, symbolizer: &mut Symbolizer) -> Names {
        let function = |name: &str, file: Option<&str>, line| Function {
            name: name.into(),
            file: file.map(Into::into),
            line,
        };
        let offset = match &self.place {
            Place::Jit { symbol, .. } => self.address.checked_sub(symbol.range().start),
            Place::Kernel(Some((_, start))) => self.address.checked_sub(*start),
            _ => None,
        };
        let (only, tier) = match (&self.place, self.jit_function()) {
            (Place::Module(module), _) => {
                let location = symbolizer.name(module, self.file_address());
                let functions =
                    location.functions().iter().map(|f| function(f.name(), f.file(), f.line()));
                return Names {
                    functions: functions.collect(),
                    offset: location.symbol_offset(),
                    tier: None,
                };
            }
            (_, Some(jit)) => (function(jit.name(), jit.file(), jit.line()), jit.tier()),
            (Place::Kernel(Some((name, _))), _) => (function(name, None, None), None),
            _ => (function(UNKNOWN, None, None), None),
        };
        Names { functions: vec![only], offset, tier: tier.map(|tier| tier.to_string()) }
    }
}
