//! Recordings that are built in place, of binaries that really exist.

use std::fs;

use crate::builder::{Builder, USER, padded, pair, words};
use crate::test_dir::{TestDir, assert_has, functions};

pub(crate) const BUILD_ID: &str = "0102030405060708090a0b0c0d0e0f1011121314";

/// The field of a record that holds [`BUILD_ID`], padded to its 24 bytes.
fn build_id_field(before: &[u8]) -> Vec<u8> {
    before.iter().copied().chain(1..=20).chain([0; 4]).take(24).collect()
}

fn address_of(dir: &TestDir, binary: &str, symbol: &str) -> u64 {
    let symbols = dir.run(&format!("nm {binary}")).out;
    let line = symbols.lines().find(|line| line.ends_with(&format!(" {symbol}"))).unwrap();
    u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap()
}

/// Builds `workload`, and a recording of one sample in its `leaf`.
pub(crate) fn sampled_in_leaf() -> TestDir {
    let dir = TestDir::with_workload(&format!("-fPIE -pie -Wl,--build-id=0x{BUILD_ID}"));
    let (start, has_build_id) = (0x10_0000, 1 << 14);
    let mapping = [
        words(&[pair(7, 7), start, 0x10_0000, 0]),
        build_id_field(&[20, 0, 0, 0]),
        words(&[pair(5, 2)]),
        padded(dir.path("workload").as_os_str().as_encoded_bytes()),
    ];
    let mut builder = Builder::new();
    builder.machine = std::env::consts::ARCH;
    builder.timed(1, 10, USER | has_build_id, &mapping.concat());
    builder.sample(2, 7, 7, &[start + address_of(&dir, "workload", "leaf")]);
    dir.write("perf.data", builder.file());
    dir
}

#[test]
fn a_binary_that_is_cut_short_costs_one_warning() {
    let dir = sampled_in_leaf();
    assert_eq!(dir.run("unwind script").err, "");
    let bytes = fs::read(dir.path("workload")).unwrap();
    let printed = dir.write("workload", &bytes[..bytes.len() - 100]).run("unwind script");
    assert_has(&printed.err, "/workload: the file is cut short");
    assert_has(&printed.out, "workload+0x");
    assert_eq!(printed.err.lines().count(), 1);
}

#[test]
fn a_kernel_that_is_listed_as_a_vmlinux_has_names() {
    let dir = TestDir::new();
    dir.write("kernel.c", "void _text(void) {} void schedule(void) {}");
    dir.run(&format!(
        "cc -nostdlib -static -Wl,-e_text,--build-id=0x{BUILD_ID} kernel.c -o vmlinux"
    ));
    let (text, kernel) = (0xffff_ffff_8100_0000, 1);
    let schedule =
        text + address_of(&dir, "vmlinux", "schedule") - address_of(&dir, "vmlinux", "_text");

    let mut builder = Builder::new();
    let vmlinux = dir.path("vmlinux").display().to_string();
    for (path, id) in [(&*vmlinux, build_id_field(&[])), ("/lib/ext4.ko.xz", vec![9; 24])] {
        builder.raw(67, kernel, &[&[0xff; 4][..], &id, &padded(path.as_bytes())].concat());
    }
    let mapping = [words(&[u64::MAX, text, 0x1000, text]), padded(b"[kernel.kallsyms]_text")];
    builder.timed(1, 1, kernel, &mapping.concat());
    builder.raw(9, kernel, &words(&[schedule, pair(7, 7), 2, 10, 0]));
    dir.write("perf.data", builder.pipe());
    assert_eq!(functions(&dir.samples("")[0]), ["schedule"]);

    let cached = format!(".debug/[kernel.kallsyms]/{BUILD_ID}");
    fs::create_dir_all(dir.path(&cached)).unwrap();
    dir.write(&format!("{cached}/kallsyms"), "1000 T _text\n1001 t from_kallsyms\n");
    assert_eq!(functions(&dir.samples("")[0]), ["from_kallsyms"]);
}
