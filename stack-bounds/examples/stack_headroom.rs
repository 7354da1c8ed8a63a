//! Only the stack bounds: a recursive parser that refuses deep input before it overflows its stack.

use stack_bounds::StackBounds;

/// What the deepest call, and the error's way out, may still need.
const RESERVE: usize = 64 << 10;

/// The depth of nested brackets, or the depth at which the stack ran short.
fn nesting(text: &[u8], stack: StackBounds) -> Result<usize, usize> {
    let here = std::hint::black_box(&raw const text).addr();
    match text {
        _ if here < stack.bottom() + RESERVE => Err(0),
        [b'[', rest @ ..] => nesting(rest, stack).map(|n| n + 1).map_err(|n| n + 1),
        _ => Ok(0),
    }
}

fn report(name: &str) -> std::io::Result<()> {
    let stack = StackBounds::current()?;
    let size = (stack.top() - stack.bottom()) >> 10;
    println!("{name}: {size} KiB below {:#x}", stack.top());
    for brackets in [100, 10_000_000] {
        match nesting(&vec![b'['; brackets], stack) {
            Ok(depth) => println!("  parsed {depth} levels"),
            Err(depth) => println!("  refused {brackets} levels after {depth}"),
        }
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    // Only needed where the system cannot say, as in a sandbox without /proc.
    stack_bounds::register_top();
    report("main thread")?;
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let thread = small.spawn(|| report("small thread"))?;
    thread.join().expect("the thread does not panic")
}
