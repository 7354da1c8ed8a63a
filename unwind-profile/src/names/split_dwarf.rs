//! Split DWARF: the units that `-gsplit-dwarf` leaves in `.dwo` files, or `dwp` gathers in one.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use addr2line::SplitDwarfLoad;
use addr2line::gimli::{self, Dwarf, DwarfPackage, LittleEndian};
use unwind_process::Module;
use unwind_process::linux::MappingName;

use super::nesting;
use super::sections::{self, Buffers, Reader};

/// What finds the split units of one module.
pub(super) struct SplitDwarf<'a, 'b> {
    pub(super) module: &'a Module,
    pub(super) buffers: &'a Buffers,
    pub(super) packages: &'b Packages<'a>,
}

/// The module's `.dwp` files, once a unit has been looked for.
pub(super) type Packages<'a> = OnceCell<Vec<DwarfPackage<Reader<'a>>>>;

impl<'a> SplitDwarf<'a, '_> {
    /// The unit that addr2line asks for, unless it is missing, of another build, or too deep.
    pub(super) fn load(
        &self,
        wanted: &SplitDwarfLoad<Reader<'a>>,
    ) -> Option<Arc<Dwarf<Reader<'a>>>> {
        let mut packages = self.packages.get_or_init(|| self.open_packages()).iter();
        let packed = packages.find_map(|dwp| dwp.find_cu(wanted.dwo_id, &wanted.parent).ok()?);
        let dwarf = packed.or_else(|| self.open_object(wanted))?;
        let header = dwarf.units().next().ok()??;
        (!nesting::is_too_deep(&dwarf, &header)).then(|| Arc::new(dwarf))
    }

    /// A package has its binary's name, with `.dwp` added.
    fn open_packages(&self) -> Vec<DwarfPackage<Reader<'a>>> {
        let mut name = self.module.path().file_name().unwrap_or_default().to_owned();
        name.push(".dwp");
        let open = |file| {
            let file = self.buffers.parse(file)?;
            // A package's index points into every section, so none may be left out.
            let section = |id: gimli::SectionId| {
                let bytes =
                    id.dwo_name().and_then(|name| sections::section(&file, name, self.buffers));
                Ok::<_, gimli::Error>(Reader::new(bytes.unwrap_or_default(), LittleEndian))
            };
            DwarfPackage::load(section, Reader::new(&[], LittleEndian)).ok()
        };
        self.module.linked_debug_files(name.as_ref(), None).filter_map(open).collect()
    }

    fn open_object(&self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Option<Dwarf<Reader<'a>>> {
        let to_path = |text: Reader<'_>| MappingName::new(text.slice()).to_path();
        let name = to_path(wanted.path?);
        let as_compiled = wanted.comp_dir.map_or_else(PathBuf::new, to_path).join(&name);
        // The build directory may have moved as a whole, with the binary at its top.
        let links = [as_compiled, name];
        let mut files = links.iter().flat_map(|link| self.module.linked_debug_files(link, None));
        files.find_map(|file| {
            let file = self.buffers.parse(file)?;
            let section = |id: gimli::SectionId| {
                Ok::<_, gimli::Error>(sections::dwarf_section(
                    &file,
                    id,
                    id.dwo_name(),
                    self.buffers,
                ))
            };
            let mut dwarf = Dwarf::load(section).ok()?;
            dwarf.make_dwo(&wanted.parent);
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}
