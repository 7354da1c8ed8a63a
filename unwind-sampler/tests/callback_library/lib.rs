//! A library for the `portable` test to load and unload.

/// Calls back from a frame of this library.
#[unsafe(no_mangle)]
pub extern "C" fn in_the_library(callback: extern "C" fn()) {
    callback();
    std::hint::black_box(());
}
