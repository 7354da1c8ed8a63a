//! Names the shared library, and tells the tests what they are built for.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=TARGET={}", env::var("TARGET").unwrap_or_default());
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // The number changes only if a program built against an older header could break.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libunwind_c.so.0");
        // Unloading it would leak all its workspaces.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
