//! Inlined functions, files and lines from DWARF.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;

use addr2line::gimli::{self, AbbreviationsCacheStrategy};
use addr2line::{Context, LookupContinuation, LookupResult};
use object::{File, Object};
use unwind_process::Module;
use unwind_process::linux::MappingName;

use super::nesting::InlineDepthGuard;
use super::sections::{self, Buffers, Reader};
use super::source_frame::SourceFrame;
use super::split_dwarf::{Packages, SplitDwarf};

pub(super) struct Dwarf<'a> {
    context: Context<Reader<'a>>,
    nesting: InlineDepthGuard<'a>,
    packages: Packages<'a>,
}

impl<'a> Dwarf<'a> {
    /// Reads the DWARF in `file`, which is the module's own or its debug file.
    pub(super) fn load(file: &File<'a>, module: &'a Module, buffers: &'a Buffers) -> Option<Self> {
        if !file.has_debug_symbols() {
            return None;
        }
        let mut dwarf = read_sections(file, buffers);
        if let Some(shared) = shared_file(file, module).and_then(|shared| buffers.parse(shared)) {
            dwarf.set_sup(read_sections(&shared, buffers));
        }
        // Both readers of the units need these, so they are parsed once.
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::All);
        let dwarf = Arc::new(dwarf);
        let context = Context::from_arc_dwarf(dwarf.clone()).ok()?;
        Some(Self { context, nesting: InlineDepthGuard::new(dwarf)?, packages: Packages::new() })
    }

    /// Innermost first. `None` if the tables are damaged, or nest too deeply.
    pub(super) fn frames(
        &self,
        address: u64,
        module: &'a Module,
        buffers: &'a Buffers,
    ) -> Option<Vec<SourceFrame<'_>>> {
        // addr2line adds 1 to the address, and does not check for overflow.
        address.checked_add(1)?;
        if self.nesting.is_too_deep_at(address) {
            return None;
        }
        let split = SplitDwarf { module, buffers, packages: &self.packages };
        let mut lookup = self.context.find_frames(address);
        let mut found = loop {
            match lookup {
                LookupResult::Output(found) => break found.ok()?,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(split.load(&load));
                }
            }
        };
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            frames.push(SourceFrame {
                linkage_name: frame.function.map(|f| String::from_utf8_lossy(f.name.slice())),
                file: frame.location.as_ref().and_then(|location| location.file).map(Cow::from),
                line: frame.location.and_then(|location| location.line).filter(|&line| line != 0),
            });
        }
        Some(frames)
    }
}

fn read_sections<'a>(file: &File<'a>, buffers: &'a Buffers) -> gimli::Dwarf<Reader<'a>> {
    let Ok(dwarf) = gimli::Dwarf::load(|id| {
        Ok::<_, Infallible>(sections::dwarf_section(file, id, Some(id.name()), buffers))
    });
    dwarf
}

/// The file to which `dwz` has moved the DWARF that several binaries share.
fn shared_file(file: &File<'_>, module: &Module) -> Option<Module> {
    let (link, build_id) = file.gnu_debugaltlink().ok()??;
    module.linked_debug_files(&MappingName::new(link).to_path(), Some(build_id)).next()
}
