#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unwind_fuzz::guests::macho_file(bytes));
