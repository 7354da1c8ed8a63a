//! A JIT that tells the sampler of its code: names, tiers, labels and an unwinder of its own.
//!
//! The unwinder is in `support/frame_sizes.rs`.

#[path = "support/codegen.rs"]
mod codegen;
#[path = "support/frame_sizes.rs"]
mod frame_sizes;

use std::collections::BTreeMap;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use codegen::{Function, Style};
use frame_sizes::FrameSizes;
use unwind_sampler::stack_merge::Tier;
use unwind_sampler::unwind_profile::Symbolizer;
use unwind_sampler::{JitRange, Options, Sampler, label};
use unwind_sampler::{register_jit, resume_point, unregister_jit};

#[inline(never)]
extern "C" fn builtin(count: usize) -> usize {
    (0..count / 4).fold(0, |sum, item| black_box(sum ^ item))
}

#[inline(never)]
fn run(module: &str, enter: &dyn Fn() -> usize) {
    label!("module", category: "jit", text: module);
    let end = Instant::now() + Duration::from_millis(400);
    while Instant::now() < end {
        black_box(enter());
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let sampler = Sampler::start(Options::new())?;

    let optimized = Function::compile(Style::Bare);
    let range = JitRange::new(optimized.range(), "sum_rows")
        .with_tier(Tier::Optimized)
        .with_source("table.toy", 12);
    // SAFETY: `FrameSizes` only does arithmetic, as code in a signal handler may.
    register_jit(unsafe { range.with_unwinder(FrameSizes(optimized)) });
    run("table.toy", &|| optimized.call(500_000, builtin));
    // Samples that were taken in it keep its name.
    unregister_jit(optimized.range());

    // Nothing says how to unwind this one, so its stacks go on from the resume point.
    let opaque = Function::compile(Style::Bare);
    register_jit(JitRange::new(opaque.range(), "match_pattern"));
    run("regex.toy", &|| {
        let _entry = resume_point();
        opaque.call(500_000, builtin)
    });

    let mut symbolizer = Symbolizer::new().with_inlines(false);
    let mut totals = BTreeMap::<String, Duration>::new();
    for sample in sampler.stop().samples() {
        let names = sample.stack().names(&mut symbolizer);
        let from_run = names.iter().position(|name| name == "jit_engine::run").unwrap_or(0);
        *totals.entry(names[from_run..].join(" > ")).or_default() += sample.weight();
    }
    for (stack, time) in totals {
        println!("{:>4} ms  {stack}", time.as_millis());
    }
    Ok(())
}
