//! Inlined functions, files and lines from DWARF.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use addr2line::Context;
use addr2line::gimli::{self, AbbreviationsCacheStrategy, LittleEndian, SectionId};
use object::{File, Object};
use unwind_process::Module;

use super::elf::{self, Buffers, Reader};
use super::nesting::InlineDepthGuard;
use crate::text::hex;

pub(super) struct Dwarf<'a> {
    context: Context<Reader<'a>>,
    nesting: InlineDepthGuard<'a>,
}

pub(super) struct SourceFrame<'a> {
    pub(super) linkage_name: Option<Cow<'a, str>>,
    pub(super) file: Option<&'a str>,
    pub(super) line: Option<u32>,
}

impl<'a> Dwarf<'a> {
    /// Reads the DWARF of the module at `path`. If `dwz` has moved a part of it to a file that
    /// several binaries share, that file is opened and kept in `shared`.
    pub(super) fn load(
        file: &File<'a>,
        path: &Path,
        buffers: &'a Buffers,
        shared: &'a OnceCell<Option<Module>>,
    ) -> Option<Self> {
        if !file.has_debug_symbols() {
            return None;
        }
        let mut dwarf = sections(file, buffers);
        let shared = shared.get_or_init(|| shared_file(file, path)).as_ref();
        if let Some(shared) = shared.and_then(|module| File::parse(module.bytes()?).ok()) {
            dwarf.set_sup(sections(&shared, buffers));
        }
        // Both readers of the units need these, so they are parsed once.
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::All);
        let dwarf = Arc::new(dwarf);
        let context = Context::from_arc_dwarf(dwarf.clone()).ok()?;
        Some(Self { context, nesting: InlineDepthGuard::new(dwarf)? })
    }

    /// Innermost first. `None` if the tables are damaged, or nest too deeply.
    pub(super) fn frames(&self, address: u64) -> Option<Vec<SourceFrame<'_>>> {
        // addr2line adds 1 to the address, and does not check for overflow.
        address.checked_add(1)?;
        if self.nesting.is_too_deep_at(address) {
            return None;
        }
        let mut found = self.context.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            frames.push(SourceFrame {
                linkage_name: frame.function.map(|f| String::from_utf8_lossy(f.name.slice())),
                file: frame.location.as_ref().and_then(|location| location.file),
                line: frame.location.and_then(|location| location.line).filter(|&line| line != 0),
            });
        }
        Some(frames)
    }
}

fn sections<'a>(file: &File<'a>, buffers: &'a Buffers) -> gimli::Dwarf<Reader<'a>> {
    let Ok(dwarf) = gimli::Dwarf::load(|id| {
        use SectionId::*;
        // These are large, often compressed, and say nothing about functions or lines.
        let unused = matches!(
            id,
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes
        );
        let bytes = if unused { None } else { elf::section(file, id.name(), buffers) };
        Ok::<_, Infallible>(Reader::new(bytes.unwrap_or_default(), LittleEndian))
    });
    dwarf
}

fn shared_file(file: &File<'_>, module_path: &Path) -> Option<Module> {
    let (link, build_id) = file.gnu_debugaltlink().ok()??;
    let (first, rest) = build_id.split_at_checked(1)?;
    let by_id = format!("/usr/lib/debug/.build-id/{}/{}.debug", hex(first), hex(rest));
    // A relative link starts from the file that holds it, and not from our own directory.
    let linked = module_path.with_file_name(&*String::from_utf8_lossy(link));
    [linked, by_id.into()]
        .iter()
        .filter_map(|path| Module::open(path).ok())
        .find(|module| module.build_id() == Some(build_id))
}
