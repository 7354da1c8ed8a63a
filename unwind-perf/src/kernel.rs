//! Names for kernel addresses, from kallsyms or a `vmlinux`.

use std::cell::OnceCell;
use std::fmt::{self, Write};
use std::fs;
use std::path::PathBuf;

use object::{Object, ObjectSymbol, SymbolKind};
use unwind_core::FrameKind;
use unwind_process::linux::MappingName;

use crate::Warning;
use crate::files::ReferencedFiles;
use crate::format::build_ids::KERNEL;
use crate::format::record::Mmap;

/// kallsyms has no sizes. An address this far past a symbol is in code that it does not list.
const MAX_FUNCTION_LEN: u64 = 1 << 20;

/// One frame of the kernel's own stack.
#[derive(Clone, Copy)]
pub struct KernelFrame<'a> {
    pub(crate) address: u64,
    pub(crate) kind: FrameKind,
    pub(crate) kernel: &'a Kernel,
    pub(crate) files: &'a ReferencedFiles,
}

impl<'a> KernelFrame<'a> {
    /// The address, as the kernel gave it.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Whether it is the instruction that was sampled, or a caller's return address.
    pub fn kind(&self) -> FrameKind {
        self.kind
    }

    /// The function's name and start. The first call reads the kernel's symbols.
    pub fn symbol(&self) -> Option<(&'a str, u64)> {
        let symbols = self.kernel.symbols.get_or_init(|| self.kernel.load(self.files));
        find(symbols, self.kind.lookup_address(self.address))
    }
}

impl fmt::Debug for KernelFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelFrame")
            .field("address", &format_args!("{:#x}", self.address))
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

type Symbols = Vec<(u64, Box<str>)>;

#[derive(Default)]
pub(crate) struct Kernel {
    /// One symbol and its address during the recording. The kernel is loaded elsewhere at each
    /// boot, and this tells by how much a list of symbols must be moved.
    anchor: Option<(String, u64)>,
    build_id: Option<Vec<u8>>,
    /// What perf calls the kernel in its list of build ids: the path of a `vmlinux`, if it found one.
    listed_path: PathBuf,
    symbols: OnceCell<Symbols>,
}

impl Kernel {
    /// `listed` is the path and the build id that perf lists for the kernel.
    pub(crate) fn map(&mut self, mmap: &Mmap, listed: Option<(&[u8], &[u8])>) {
        if let Some(symbol) = mmap.path.strip_prefix(KERNEL.as_bytes()) {
            self.anchor = Some((String::from_utf8_lossy(symbol).into_owned(), mmap.file_offset));
            let (path, build_id) = listed.unzip();
            self.build_id = mmap.build_id.or(build_id).map(<[u8]>::to_vec);
            self.listed_path = MappingName::new(path.unwrap_or(KERNEL.as_bytes())).to_path();
        }
    }

    fn load(&self, files: &ReferencedFiles) -> Symbols {
        let symbols = self
            .load_running(files)
            .or_else(|| self.load_cached(files))
            .or_else(|| self.load_image(files));
        symbols.unwrap_or_else(|| {
            files.warn(Warning::NoKernelSymbols);
            Symbols::new()
        })
    }

    /// The running kernel's list is right for modules too, if it has not rebooted since.
    fn load_running(&self, files: &ReferencedFiles) -> Option<Symbols> {
        let is_same_build = match &self.build_id {
            Some(id) => {
                fs::read("/sys/kernel/notes").ok()?.windows(id.len()).any(|bytes| bytes == id)
            }
            None => !files.has_sysroot(),
        };
        let text = is_same_build.then(|| fs::read("/proc/kallsyms").ok())??;
        let (symbols, shift) = self.parse(&text)?;
        (shift == 0 || self.build_id.is_some()).then_some(symbols)
    }

    fn load_cached(&self, files: &ReferencedFiles) -> Option<Symbols> {
        let id = self.build_id.as_ref()?.iter().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        });
        let listed = self.listed_path.strip_prefix("/").unwrap_or(&self.listed_path);
        let cache = files.build_id_cache()?;
        [cache.join(KERNEL), cache.join(listed)].iter().find_map(|entry| {
            let path = Some(entry.join(&id).join("kallsyms")).filter(|path| path.is_file())?;
            Some(self.parse(&fs::read(path).ok()?)?.0)
        })
    }

    /// A `vmlinux` knows nothing of modules.
    fn load_image(&self, files: &ReferencedFiles) -> Option<Symbols> {
        let image = files.loader.load(&self.listed_path, 0, Some(self.build_id.as_ref()?)).ok()?;
        let file = object::File::parse(image.bytes()?).ok()?;
        let (anchor, recorded) = self.anchor.as_ref().filter(|(_, address)| *address != 0)?;
        let shift = recorded.wrapping_sub(file.symbol_by_name(anchor)?.address());
        let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let mut symbols: Symbols = functions
            .filter_map(|f| Some((f.address().wrapping_add(shift), f.name().ok()?.into())))
            .collect();
        symbols.sort_by_key(|(address, _)| *address);
        Some(symbols)
    }

    /// The functions at their recorded addresses, and how far they had to move.
    fn parse(&self, text: &[u8]) -> Option<(Symbols, u64)> {
        let text = String::from_utf8_lossy(text);
        let entries = text.lines().filter_map(|line| {
            let mut fields = line.split_ascii_whitespace();
            let address =
                u64::from_str_radix(fields.next()?, 16).ok().filter(|&address| address != 0)?;
            Some((address, fields.next()?, fields.next()?, fields.next().is_some()))
        });
        let (anchor, recorded) = self.anchor.as_ref().filter(|(_, address)| *address != 0)?;
        let shift = recorded.wrapping_sub(entries.clone().find(|entry| entry.2 == anchor)?.0);
        // Modules move on their own, so another boot's list says nothing of them.
        let mut symbols: Symbols = entries
            .filter(|&(_, kind, _, in_module)| {
                matches!(kind, "t" | "T" | "w" | "W") && (shift == 0 || !in_module)
            })
            .map(|(address, _, name, _)| (address.wrapping_add(shift), name.into()))
            .collect();
        symbols.sort_by_key(|(address, _)| *address);
        Some((symbols, shift))
    }
}

fn find(symbols: &Symbols, address: u64) -> Option<(&str, u64)> {
    let (start, name) =
        symbols[..symbols.partition_point(|(start, _)| *start <= address)].last()?;
    (address - start < MAX_FUNCTION_LEN).then_some((name, *start))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &[u8] =
        b"ff001000 T _text\nff001100 t read\nff001180 D table\nff900000 t probe\t[usb]\n";

    fn kernel_at(address: u64) -> Kernel {
        Kernel { anchor: Some(("_text".into(), address)), ..Kernel::default() }
    }

    #[test]
    fn the_same_boot_names_modules_too() {
        let (symbols, _) = kernel_at(0xff00_1000).parse(LIST).unwrap();
        assert_eq!(find(&symbols, 0xff00_1190), Some(("read", 0xff00_1100)));
        assert_eq!(find(&symbols, 0xff90_0004), Some(("probe", 0xff90_0000)));
        assert_eq!(find(&symbols, 0xff00_0fff), None);
    }

    #[test]
    fn another_boot_is_moved_and_loses_its_modules() {
        let (symbols, _) = kernel_at(0xfe00_1000).parse(LIST).unwrap();
        assert_eq!(find(&symbols, 0xfe00_1104), Some(("read", 0xfe00_1100)));
        assert_eq!(find(&symbols, 0xfe90_0004), None);
    }

    #[test]
    fn hidden_addresses_give_no_symbols() {
        assert!(kernel_at(0xff00_1000).parse(b"00000000 T _text\n").is_none());
    }
}
