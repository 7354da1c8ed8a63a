//! Code that is generated at run time, and that nobody describes.

use super::samples::Samples;
use super::with_programs;

const CHAIN: [&str; 3] = ["outer", "middle", "inner"];

#[test]
#[ignore = "needs perf events and a JDK"]
fn java_without_frame_pointers() {
    let dir = with_programs(&["Calls.java"]);
    dir.run("javac Calls.java");
    let java = "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
                -XX:CompileCommand=dontinline,Calls::*";
    let chain = ["StubRoutines", "outer", "middle", "inner", "innermost"];
    // The interpreter's frames have no method's name, so the chain must be compiled from the start.
    for compiler in ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"] {
        let at_once = "-Xcomp -XX:CompileCommand=compileonly,Calls::*";
        Samples::by_recorder(&dir, &format!("{java} {at_once} {compiler} Calls"))
            .assert_chain(&chain, 98.0);
    }
    // Compiled as it loops, `forever` has no way to a `ret`.
    let samples =
        Samples::by_recorder(&dir, &format!("{java} -XX:-TieredCompilation Calls forever"));
    samples.assert_complete(98.0);
    for line in ["java Calls", "java -Xint Calls"] {
        Samples::by_recorder(&dir, line).assert_complete(98.0);
    }
}

#[test]
#[ignore = "needs perf and a JDK"]
fn java_with_frame_pointers_from_perf() {
    let dir = with_programs(&["Calls.java"]);
    dir.run("javac Calls.java");
    Samples::by_perf(&dir, "java -XX:+PreserveFramePointer Calls").assert_complete(90.0);
}

#[test]
#[ignore = "needs perf and python3.12"]
fn pythons_trampolines() {
    let (dir, line) = (with_programs(&["calls.py"]), "python3.12 -X perf calls.py");
    Samples::by_recorder(&dir, line).assert_chain(&CHAIN, 98.0);
    Samples::by_perf(&dir, line).assert_chain(&CHAIN, 95.0);
}

#[test]
#[ignore = "needs perf events and luajit"]
fn luajits_traces() {
    let samples = Samples::by_recorder(&with_programs(&["traces.lua"]), "luajit traces.lua");
    samples.assert_share("under main", 95.0, samples.all.iter().collect(), |it| {
        it.is_complete() && it.has("lua_cpcall")
    });
}

#[test]
#[ignore = "needs perf events and PCRE2"]
fn pcre2s_patterns_that_take_each_others_place() {
    let dir = with_programs(&["patterns.c"]);
    dir.run("cc -O2 patterns.c -o patterns -lpcre2-8");
    let samples = Samples::by_recorder(&dir, "./patterns");
    samples.assert_complete(95.0);
    samples.assert_chain(&["main", "search", "pcre2_match_8"], 95.0);
}

#[test]
#[ignore = "needs perf, node, clang and lld"]
fn webassembly() {
    let dir = with_programs(&["module.c", "module.js"]);
    dir.run(
        "clang --target=wasm32 -O1 -nostdlib -Wl,--no-entry,--export-all module.c -o module.wasm",
    );
    let line = "node --perf-basic-prof module.js";
    Samples::by_recorder(&dir, line).assert_chain(&CHAIN, 99.0);
    // Without the bytes, a sample in a prologue loses a caller, and says that it guessed.
    Samples::by_perf(&dir, line).assert_chain(&CHAIN, 70.0);
}
