//! Fat files and the dyld shared cache.

use std::fs;
use std::mem::offset_of;
use std::path::Path;

use object::macho::DyldCacheHeader;
use object::{LittleEndian, Object, ObjectSegment};
use unwind_core::{Aarch64, Architecture, X86_64};
use unwind_process::Loader;

use super::*;

const SLICE_SIZE: usize = 0x1_0000;
const LIBRARY: &str = "/usr/lib/libguest.dylib";
const SYSTEM_CACHE: &str = "System/Library/dyld/dyld_shared_cache_x86_64";

fn fat(slices: &[&[u8]], is_64: bool) -> Vec<u8> {
    let mut words = vec![0xcafe_babe + u32::from(is_64), slices.len() as u32];
    for (index, slice) in (1..).zip(slices) {
        let word = |at: usize| u32::from_le_bytes(slice[at..at + 4].try_into().unwrap());
        let (offset, size) = (index * SLICE_SIZE as u32, slice.len() as u32);
        let place: &[u32] = if is_64 { &[0, offset, 0, size, 14, 0] } else { &[offset, size, 14] };
        words.extend([word(4), word(8)].iter().chain(place));
    }
    let mut file: Vec<u8> = words.into_iter().flat_map(u32::to_be_bytes).collect();
    for slice in slices {
        file.resize(file.len().next_multiple_of(SLICE_SIZE), 0);
        file.extend(*slice);
    }
    file
}

#[test]
fn a_fat_file_gives_the_image_that_an_id_an_offset_or_the_architecture_picks() {
    let (x86_64, arm64) = (Guest::new(MACHO_X86_64), Guest::new(MACHO_AARCH64));
    let mut arm64e = Guest::new("llvm22-macho-aarch64-pac").file().to_vec();
    arm64e[8..12].copy_from_slice(&0x8000_0002_u32.to_le_bytes());
    let id_of_arm64e = Module::from_bytes("", arm64e.clone()).unwrap().build_id().unwrap().to_vec();
    for is_64 in [false, true] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, fat(&[x86_64.file(), arm64.file(), &arm64e], is_64)).unwrap();
        let load = |architecture, offset, id| {
            Loader::new().with_architecture(architecture).load(&file, offset, id).unwrap()
        };
        assert!(x86_64.is_exact_with::<X86_64>(&load(Architecture::X86_64, 0, None)));
        assert!(arm64.is_exact_with::<Aarch64>(&load(Architecture::Aarch64, 0, None)));
        assert_eq!(load(Architecture::X86_64, 0, Some(&id_of_arm64e)).bytes().unwrap(), arm64e);

        let offset = 2 * SLICE_SIZE as u64;
        let (module, mut space) =
            (load(Architecture::X86_64, offset, None), arm64.host_alone::<Aarch64>());
        space.map_module(1 << 32..(1 << 32) + 0x4000, offset, &module).unwrap();
        assert!(arm64.is_exact(&space));
    }
}

/// A file of a cache, which maps `contents` at `address`.
fn cache_file(uuid: u8, address: u64, contents: &[u8]) -> Vec<u8> {
    let mut file = vec![0; 0x1000];
    put(&mut file, 0, b"dyld_v1  x86_64\0");
    // The list of mappings follows the header, and so tells its size.
    put(&mut file, offset_of!(Header, mapping_offset), &pair(0x200, 1));
    put(&mut file, offset_of!(Header, mapping_with_slide_offset), &pair(0x200, 1));
    put(&mut file, offset_of!(Header, uuid), &[uuid; 16]);
    put(&mut file, 0x200, &[address, contents.len() as u64, 0x1000].map(u64::to_le_bytes).concat());
    [&file, contents].concat()
}

type Header = DyldCacheHeader<LittleEndian>;

fn put(file: &mut [u8], offset: usize, bytes: &[u8]) {
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
}

fn pair(offset: u32, count: u32) -> Vec<u8> {
    [offset, count].map(u32::to_le_bytes).concat()
}

/// As in a real cache, the symbols are in another file than the code.
fn write_cache(guest: &Guest, path: &Path) {
    let parsed = guest.parsed();
    let segment =
        |name| parsed.segments().find(|segment| segment.name() == Ok(Some(name))).unwrap();
    let (text, link_edit) = (segment("__TEXT"), segment("__LINKEDIT"));
    let mut main = cache_file(1, text.address(), text.data().unwrap());
    put(&mut main, offset_of!(Header, images_offset), &pair(0x300, 1));
    put(&mut main, 0x300, &[text.address(), 0, 0, 0x400].map(u64::to_le_bytes).concat());
    put(&mut main, 0x400, LIBRARY.as_bytes());
    put(&mut main, offset_of!(Header, sub_cache_array_offset), &pair(0x500, 1));
    put(&mut main, 0x500, &[&[2; 16][..], &[0; 8], b".01"].concat());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, main).unwrap();
    let subcache = cache_file(2, link_edit.address(), link_edit.data().unwrap());
    fs::write(path.with_extension("01"), subcache).unwrap();
}

#[test]
fn a_library_that_is_no_file_comes_from_the_shared_cache() {
    let (guest, root) = (Guest::new(MACHO_X86_64), tempfile::tempdir().unwrap());
    let cache = root.path().join(SYSTEM_CACHE);
    write_cache(&guest, &cache);
    for loader in
        [Loader::new().with_shared_cache(&cache).unwrap(), Loader::new().with_sysroot(root.path())]
    {
        let module = loader.load(LIBRARY, 0, guest.module().build_id()).unwrap();
        assert!(guest.is_exact_with::<X86_64>(&module));
        assert!(module.symbol_names().any(|(_, name)| *name == *b"guest_main"));
        let problem = |path, id| loader.load(path, 0, id).unwrap_err().to_string();
        assert!(problem(LIBRARY, Some(&[7; 16])).contains("the one that ran was 0707"));
        assert!(problem("/usr/lib/libother.dylib", None).contains("libother.dylib: No such file"));
    }

    fs::remove_file(cache.with_extension("01")).unwrap();
    let errors = [
        Loader::new().with_shared_cache(&cache).unwrap_err(),
        Loader::new().with_sysroot(root.path()).load(LIBRARY, 0, None).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("x86_64.01: No such file")));
}
