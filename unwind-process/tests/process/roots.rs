//! The functions in which Windows and macOS start threads and processes.

use std::fs;
use std::process::Command;

use unwind_core::{Aarch64, Arch, Frame, LoadBias, Registers, StackSlice, X86_64};
use unwind_process::{AddressSpace, Module, Workspace};

use crate::program::run;

/// Whether a walk is complete that starts in a function with this symbol.
fn is_root<A: Arch>(symbol: &str, target: &str, linking: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        "int f(void (*run)(void)) __asm__(\"{symbol}\"); int f(void (*run)(void)) {{ run(); return 7; }}"
    );
    fs::write(folder.path().join("root.c"), source).unwrap();
    let flags =
        format!("--target={target} -O2 -nostdlib -fuse-ld=lld root.c -o root.bin {linking}");
    run(Command::new("clang").args(flags.split(' ')).current_dir(&folder));

    let module = Module::open(folder.path().join("root.bin")).unwrap();
    let mut space = AddressSpace::<A>::new();
    space.add_module(&module, LoadBias::new(0)).unwrap();
    let (start, _) =
        module.symbol_names().find(|(_, name)| symbol.as_bytes().ends_with(name)).unwrap();
    let (registers, stack) =
        (Registers::new(start.get() + 4, 0x7000), StackSlice::new(0x7000, &[0; 64]));
    space
        .walk(&stack, &registers, &mut Workspace::new())
        .fill(&mut [Frame::default(); 4])
        .1
        .is_complete()
}

#[test]
#[ignore = "needs clang and lld"]
fn on_windows_they_are_exports() {
    fn check<A: Arch>(target: &str) {
        for (name, expected) in
            [("RtlUserThreadStart", true), ("LdrInitializeThunk", true), ("Other", false)]
        {
            let linking = format!("-shared -Wl,/noentry,/export:{name}");
            assert_eq!(is_root::<A>(name, target, &linking), expected, "{name}");
        }
    }
    check::<X86_64>("x86_64-pc-windows-msvc");
    check::<Aarch64>("aarch64-pc-windows-msvc");
}

#[test]
#[ignore = "needs clang and lld"]
fn on_macos_they_are_symbols_of_the_systems_own_libraries() {
    fn check<A: Arch>(target: &str) {
        for (name, library, expected) in [
            ("_thread_start", "/usr/lib/system/libsystem_pthread.dylib", true),
            ("_start_wqthread", "/usr/lib/system/libsystem_pthread.dylib", true),
            ("start", "/usr/lib/dyld", true),
            ("_thread_start", "/opt/libthreads.dylib", false),
        ] {
            let linking = format!("-mlinker-version=600 -dynamiclib -install_name {library}");
            assert_eq!(is_root::<A>(name, target, &linking), expected, "{name} in {library}");
        }
    }
    check::<X86_64>("x86_64-apple-macos11");
    check::<Aarch64>("arm64-apple-macos11");
}
