//! The names that runtimes write into perf maps and jitdump files.

use crate::{JitFunction, Tier};

impl<'a> JitFunction<'a> {
    /// Takes the tier and the source out of a name from a perf map or a jitdump file.
    ///
    /// It knows V8's JavaScript and WebAssembly, and CPython. Any other name is kept whole.
    ///
    /// ```
    /// use stack_merge::{JitFunction, Tier};
    ///
    /// let fib = JitFunction::new("fib").with_tier(Tier::Optimized).with_source("/app/a.js", 3);
    /// assert_eq!(JitFunction::from_perf_name("JS:*fib /app/a.js:3:13"), fib);
    /// ```
    pub fn from_perf_name(name: &'a str) -> Self {
        v8(name).or_else(|| python(name)).unwrap_or(Self::new(name))
    }
}

/// `JS:*name file:line:column`, or `JS:name-index-compiler` for WebAssembly.
fn v8(text: &str) -> Option<JitFunction<'_>> {
    let (tag, rest) = text.split_once(':')?;
    let unnamed = match tag {
        "JS" | "LazyCompile" | "Function" | "InterpretedFunction" => "<anonymous>",
        "Script" | "Eval" => "<script>",
        _ => return None,
    };
    for (suffix, tier) in [("-liftoff", Tier::Baseline), ("-turbofan", Tier::Optimized)] {
        if let Some(name) = rest.strip_suffix(suffix) {
            let name = split_number(name, '-').map_or(name, |(name, _)| name);
            return Some(JitFunction::new(name).with_tier(tier));
        }
    }
    let marks = [
        ('~', Tier::Interpreter),
        ('^', Tier::Baseline),
        ('+', Tier::Intermediate),
        ('*', Tier::Optimized),
    ];
    let marked = marks.iter().find_map(|&(mark, tier)| Some((rest.strip_prefix(mark)?, tier)));
    // An apostrophe after the mark means code that is specialized for one closure.
    let rest = marked.map_or(rest, |(rest, _)| rest.strip_prefix('\'').unwrap_or(rest));

    let (name, source) =
        split_source(rest).map_or((rest, None), |(name, source)| (name, Some(source)));
    let function = JitFunction::new(if name.is_empty() { unnamed } else { name });
    let function = source.map_or(function, |(file, line)| function.with_source(file, line));
    Some(marked.map_or(function, |(_, tier)| function.with_tier(tier)))
}

fn split_source(text: &str) -> Option<(&str, (&str, u32))> {
    let (rest, last) = split_number(text, ':')?;
    let (rest, line) = split_number(rest, ':').unwrap_or((rest, last));
    // Both a name (`get size`) and a path may hold spaces.
    let space =
        [" /", " file:"].iter().find_map(|start| rest.find(start)).or_else(|| rest.rfind(' '))?;
    Some((rest.get(..space)?, (rest.get(space + 1..)?, line)))
}

fn split_number(text: &str, separator: char) -> Option<(&str, u32)> {
    let (rest, number) = text.rsplit_once(separator)?;
    Some((rest, number.parse().ok()?))
}

/// `py::name:file`
fn python(text: &str) -> Option<JitFunction<'_>> {
    let (name, file) = text.strip_prefix("py::")?.split_once(':')?;
    Some(JitFunction::new(name).with_tier(Tier::Interpreter).with_source(file, 0))
}
