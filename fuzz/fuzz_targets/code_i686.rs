#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unwind_fuzz::code::i686(bytes));
