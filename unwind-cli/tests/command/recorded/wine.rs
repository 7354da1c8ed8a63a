//! A Windows program, as perf records it under Wine.

use std::process::Stdio;

use super::RECORD;
use crate::test_dir::{TestDir, assert_has, frames, functions};

const PROGRAM: &str = r#"
#include <windows.h>
#define KEEP __attribute__((noinline, noclone))
static volatile unsigned sink;
KEEP void leaf(void) { for (int i = 0; i < 20; i++) sink++; }
/* Its frame is so large that it calls ___chkstk_ms. */
KEEP void middle(void) { volatile char pages[9000]; pages[sink & 4095] = 1; leaf(); sink++; }
KEEP void outer(void) { for (int i = 0; i < 20000000; i++) middle(); }
KEEP DWORD WINAPI worker(void *unused) { outer(); return 0; }
int main(void) { WaitForSingleObject(CreateThread(0, 0, worker, 0, 0, 0), INFINITE); outer(); return 0; }
"#;

/// Ends Wine's server and services, whether or not the test passes.
struct Prefix<'a>(&'a TestDir);

impl Prefix<'_> {
    fn command(&self, line: &str) -> String {
        // The overrides keep Wine from looking for Mono and Gecko.
        let settings = "WINEDEBUG=-all WINEDLLOVERRIDES=mscoree=;mshtml=;winemenubuilder.exe=";
        format!("env WINEPREFIX={} {settings} {line}", self.0.path("wine").display())
    }
}

impl Drop for Prefix<'_> {
    fn drop(&mut self) {
        let _ = self.0.command(&self.command("wineserver -k")).status();
        let _ = self.0.command(&self.command("wineserver -w")).status();
    }
}

#[test]
#[ignore = "needs perf, wine and x86_64-w64-mingw32-gcc"]
fn its_code_is_anonymous_memory_and_still_has_its_tables_and_names() {
    let dir = TestDir::new();
    dir.write("chain.c", PROGRAM).run("x86_64-w64-mingw32-gcc -O2 chain.c -o chain.exe");
    let prefix = Prefix(&dir);
    // Wine's services start outside perf. They outlive the command, so they must not hold its output.
    let mut boot = dir.command(&prefix.command("wine wineboot --init"));
    assert!(boot.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    let record = format!("{RECORD} -e cpu-clock:u --call-graph dwarf,16384 -- wine chain.exe");
    let mut perf = dir.command(&prefix.command(&record));
    assert!(perf.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());

    let samples = dir.samples("");
    let is_in_chain = |sample: &&serde_json::Value| {
        let names = functions(sample);
        ["leaf", "___chkstk_ms", "middle", "outer"].contains(names.first().unwrap_or(&""))
    };
    let in_chain: Vec<_> = samples.iter().filter(is_in_chain).collect();
    assert!(in_chain.len() >= 50, "{} of {} samples", in_chain.len(), samples.len());
    for sample in &in_chain {
        let stack = functions(sample).join(" ");
        let callers =
            stack.trim_start_matches("leaf middle ").trim_start_matches("___chkstk_ms middle ");
        let callers = callers.trim_start_matches("middle ");
        let is_true = ["outer worker", "outer main __tmainCRTStartup mainCRTStartup"]
            .iter()
            .any(|own| callers == format!("{own} BaseThreadInitThunk RtlUserThreadStart"));
        assert!(is_true && sample["stop"] == "complete", "{sample}");
        assert_eq!(frames(sample).last().unwrap()["method"], "pe");
    }

    assert_has(&dir.run("unwind report --no-inline").out, "leaf  (chain.exe)");
    assert_has(&dir.run("unwind compare").out, "\npe ");
    let explained = dir.run(&format!("unwind explain --sample {}", in_chain[0]["index"])).out;
    assert_has(&explained, ".pdata: the entry for RVA");
    assert_has(&explained, "a root: the system starts threads in this function");
}
