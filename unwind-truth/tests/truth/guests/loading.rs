//! Files, loaded images, the mappings that Wine makes, and damage.

use object::{Object, ObjectSection, ObjectSegment};
use unwind_core::{Aarch64, CodeKind, CodeMap, X86_64};
use unwind_process::{LoadErrorKind, Loader};

use super::*;

impl Guest {
    /// The image as a loader would lay it out.
    fn in_memory(&self) -> Vec<u8> {
        let base = self.module().base_address().get();
        let mut memory = self.file()[..0x400].to_vec();
        for segment in self.parsed().segments().filter(|segment| segment.address() >= base) {
            memory.resize((segment.address() - base) as usize, 0);
            memory.extend(segment.data().unwrap());
            memory.resize((segment.address() + segment.size() - base) as usize, 0);
        }
        memory
    }
}

#[test]
fn from_a_file_and_from_memory() {
    fn check<A: Arch>(name: &str) {
        let guest = Guest::new(name);
        let (file, loaded) =
            (guest.module(), Module::from_loaded_image("guest", guest.in_memory()).unwrap());
        assert!(guest.is_exact_with::<A>(&file) && guest.is_exact_with::<A>(&loaded), "{name}");
        assert!(!file.is_cut_short() && !loaded.is_cut_short(), "{name}");
        assert_eq!((loaded.build_id(), loaded.code_id()), (file.build_id(), file.code_id()));
    }
    check::<X86_64>(PE_X86_64);
    check::<Aarch64>(PE_AARCH64);
    check::<X86_64>(MACHO_X86_64);
    check::<Aarch64>(MACHO_AARCH64);
}

/// The expected ids are what `llvm-readobj` and `llvm-dwarfdump` print.
#[test]
fn ids_are_those_of_symbol_servers() {
    let pe = Guest::new(PE_X86_64).module();
    assert_eq!(pe.debug_id().unwrap(), "9E3BD5B77B517AE74C4C44205044422E1");
    assert_eq!((pe.code_id().unwrap(), pe.pdb_path()), ("6B33512B7000".into(), Some("guest.pdb")));
    let mach_o = Guest::new(MACHO_X86_64).module();
    assert_eq!(mach_o.debug_id().unwrap(), "4C4C448855553144A14CDBADF29EA3160");
    assert_eq!(mach_o.code_id().unwrap(), "4c4c448855553144a14cdbadf29ea316");
}

#[test]
fn perf_knows_a_pe_file_by_its_guid_alone() {
    let (guest, file) = (Guest::new(PE_X86_64), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, guest.file()).unwrap();
    let id = guest.module().build_id().unwrap().to_vec();
    let is_accepted = |id: &[u8]| Loader::new().load(&file, 0, Some(id)).is_ok();
    assert!(
        is_accepted(&id) && is_accepted(&id[..16]) && is_accepted(&[&id[..16], &[0; 4]].concat())
    );
    assert!(!is_accepted(&[&id[..16], &[0, 0, 0, 2]].concat()));
}

#[test]
fn anonymous_code_after_a_pe_header_is_the_modules_until_that_is_replaced() {
    let guest = Guest::new(PE_X86_64);
    let (module, mut space) = (guest.module(), guest.host_alone::<X86_64>());
    let base = module.base_address().get();
    let text = guest.parsed().section_by_name(".text").unwrap().address();
    let pages = text..text + 0x2000;

    space.map_anonymous(base..base + 0x7000);
    assert_eq!(space.map_header(base, &module), Some(base..base + 0x7000));
    // The code is writable while it is read in and relocated.
    space.unmap(pages.clone());
    space.map_anonymous(pages.clone());
    assert!(guest.is_exact(&space) && guest.is_exact(&space.fork()));

    space.unmap(base..base + 0x7000);
    space.map_anonymous(pages);
    assert_eq!(space.code_at(text).unwrap().kind(), CodeKind::Anonymous);
    assert_eq!(space.map_header(base, &Guest::new(MACHO_X86_64).module()), None);
}

#[test]
fn proc_maps_of_a_process_under_wine() {
    let (guest, file) = (Guest::new(PE_X86_64), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, guest.file()).unwrap();
    let maps = format!(
        "140000000-140001000 r--p 00000000 fe:00 7 {}\n140001000-140004000 r-xp 00000000 00:00 0\n",
        file.path().display()
    );
    let mut space = guest.host_alone::<X86_64>();
    assert!(space.map_proc_maps(maps, &Loader::new()).is_empty());
    assert!(guest.is_exact(&space));
}

#[test]
fn a_damaged_file_names_the_cause() {
    let problem =
        |bytes: &[u8]| Module::from_bytes("file", bytes.to_vec()).unwrap_err().to_string();
    let (pe, mach_o) = (Guest::new(PE_X86_64), Guest::new(MACHO_X86_64));
    let pe_cases = [
        (40, "its DOS header does not lead to a PE header"),
        (0x190, "its section table is damaged"),
    ];
    for (length, cause) in pe_cases {
        assert_eq!(problem(&pe.file()[..length]), format!("file: not a usable PE file: {cause}"));
    }
    for (bytes, cause) in [
        (&mach_o.file()[..20], "its header is damaged"),
        (&mach_o.file()[..200], "its load commands are damaged"),
        (b"\xce\xfa\xed\xfe", "32-bit files are not supported"),
        // A Java class.
        (b"\xca\xfe\xba\xbe\0\0\0\x3d", "its fat header is damaged"),
    ] {
        assert_eq!(problem(bytes), format!("file: not a usable Mach-O file: {cause}"));
    }
    let error =
        AddressSpace::<Aarch64>::new().add_module(&pe.module(), LoadBias::new(0)).unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::WrongArchitecture { machine: 0x8664, .. }));
}

#[test]
fn what_is_left_of_a_file_that_is_cut_short_is_used() {
    // The one loses its relocations, and the other some of its names.
    for (name, lost) in [(PE_X86_64, 0x1000), (MACHO_X86_64, 0x100)] {
        let guest = Guest::new(name);
        let cut =
            Module::from_bytes("cut", guest.file()[..guest.file().len() - lost].to_vec()).unwrap();
        assert!(cut.is_cut_short() && guest.is_exact_with::<X86_64>(&cut), "{name}");
    }
}
