//! The examples, built outside the checkout against what `scripts/install-c` installs.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};
use tempfile::TempDir;

use crate::build::{CRATE, STRICT, libraries, output_of};
use crate::header::functions;

/// A folder with the library in `prefix`, and a copy of the examples in `examples`.
struct Installation(TempDir);

impl Installation {
    fn new() -> Self {
        let this = Self(TempDir::new().unwrap());
        let mut install = Command::new(format!("{CRATE}/../scripts/install-c"));
        output_of(install.arg("--from").arg(libraries()).arg(this.path("prefix")));
        this.shell(&format!("cp -r '{CRATE}/examples' ."));
        this
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn shell(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.current_dir(&self.0).env("PKG_CONFIG_PATH", self.path("prefix/lib/pkgconfig"));
        output_of(command.env("LD_LIBRARY_PATH", self.path("prefix/lib")).args(["-ec", script]))
    }

    fn check_examples(&self, folder: &str) {
        let stack = self.shell(&format!("{folder}/copied_stack"));
        let names: Vec<_> =
            stack.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
        assert!(names.contains(&"compare") && names.contains(&"main"), "{stack}");
        assert!(stack.ends_with("\ncomplete\n"), "{stack}");

        let folded = self.shell(&format!("{folder}/sampler out.folded >/dev/null; cat out.folded"));
        for thread in ["main;", "helper;"] {
            let is_wanted =
                |line: &str| line.starts_with(thread) && line.contains(";counting rabbits;");
            assert!(folded.lines().any(is_wanted), "{folded}");
        }
    }

    fn build_examples(&self, folder: &str, flags: &str) {
        let strict = STRICT.join(" ");
        self.shell(&format!(
            "mkdir {folder}; for name in sampler copied_stack; do
                 cc -std=c99 -O2 -g -pthread {strict} -o {folder}/$name examples/$name.c {flags}
             done"
        ));
        self.check_examples(folder);
    }
}

#[test]
#[ignore = "needs pkg-config, CMake, Meson and the sanitizers"]
fn the_examples_build_in_every_way_and_run_clean() {
    let installation = Installation::new();
    let sanitizers = "-fsanitize=address,undefined -fno-sanitize-recover=all";
    installation
        .build_examples("shared", &format!("{sanitizers} $(pkg-config --cflags --libs unwind-c)"));
    assert!(installation.shell("readelf -d shared/sampler").contains("[libunwind_c.so.0]"));

    installation.shell("cmake -S examples -B by-cmake; cmake --build by-cmake");
    installation.check_examples("by-cmake");
    installation.shell("meson setup by-meson examples; meson compile -C by-meson");
    installation.check_examples("by-meson");

    installation.shell("rm prefix/lib/libunwind_c.so*");
    let flags = format!("{sanitizers} $(pkg-config --static --cflags --libs unwind-c)");
    installation.build_examples("static", &flags);
    assert_eq!(
        global_symbols(&fs::read(installation.path("prefix/lib/libunwind_c.a")).unwrap()),
        functions()
    );
}

fn global_symbols(archive: &[u8]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for member in ArchiveFile::parse(archive).unwrap().members() {
        let file = object::File::parse(member.unwrap().data(archive).unwrap()).unwrap();
        let defined = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        names.extend(defined.map(|symbol| symbol.name().unwrap().to_owned()));
    }
    names
}
