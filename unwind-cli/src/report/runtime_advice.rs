//! What helps with the generated code of each runtime.

use unwind_process::Runtime;

/// How to have its functions named.
pub(super) fn for_names(runtime: Option<Runtime>) -> &'static str {
    match runtime {
        Some(Runtime::V8) => "run node with `--perf-basic-prof`",
        Some(Runtime::HotSpot) => {
            "run java with `-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`"
        }
        Some(Runtime::CPython) => "run python with `-X perf`",
        Some(Runtime::LuaJit) => "build LuaJIT with LUAJIT_USE_PERFTOOLS",
        _ => "have the runtime write one",
    }
}

/// How to have it unwound, where a recording by perf lacks its bytes.
pub(super) fn for_stacks(runtime: Option<Runtime>, has_monotonic_clock: bool) -> String {
    let clock = if has_monotonic_clock { "" } else { ", and record with `-k mono`" };
    let otherwise = match runtime {
        Some(Runtime::V8) => format!(", or run node with `--perf-prof` for a jitdump{clock}"),
        Some(Runtime::HotSpot) => ", or run java with `-XX:+PreserveFramePointer`".into(),
        Some(Runtime::CPython) => {
            format!(", or run Python 3.13 with `-X perf_jit` for a jitdump{clock}")
        }
        Some(Runtime::LuaJit | Runtime::Pcre2) => String::new(),
        _ => format!(", or have the runtime write a jitdump{clock}"),
    };
    format!("use `unwind record`, which reads the code{otherwise}")
}
