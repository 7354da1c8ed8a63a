//! Tells the linker what the shared library needs, and the tests what they are built for.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=TARGET={}", env::var("TARGET").unwrap_or_default());
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Unloading it would leak all its workspaces.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
        // It defines the symbols that it forwards to libgcc_s, so the linker sees no need for that.
        println!("cargo::rustc-link-arg-cdylib=-Wl,--no-as-needed,-lgcc_s");
    }
}
