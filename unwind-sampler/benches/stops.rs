//! How long a sample keeps a thread from running, as the thread itself sees it.
//!
//! Under Windows it is compared with the least that any sampler must do there.

use std::hint::black_box;
use std::time::{Duration, Instant};

use unwind_sampler::{Clock, Options, Sampler, ThreadId};

const FREQUENCY: u32 = 200;
const LENGTH: Duration = Duration::from_secs(3);

fn main() {
    for depth in [8, 64, 512] {
        let options = Options::new().with_clock(Clock::Wall).with_frequency(FREQUENCY);
        let sampler = Sampler::start(options.with_all_threads(false)).expect("a sampler");
        sampler.select(ThreadId::current()).expect("this thread");
        let gaps = gaps_below(depth);
        let ours = median_of_longest(gaps, sampler.stop().samples().len());
        print!("{depth:3} frames of 128 bytes or more: stopped for {ours:.1?}");
        #[cfg(windows)]
        {
            let bare = bare::stop(move || gaps_below(depth));
            print!("; a bare stop takes {bare:.1?}, which is {:.2}x", bare.div_duration_f64(ours));
        }
        println!();
    }
}

/// Reads the clock in a loop, and gives the times for which that was held up.
#[inline(never)]
fn gaps_below(depth: usize) -> Vec<Duration> {
    let room = black_box([0u8; 128]);
    if depth > 0 {
        return (gaps_below(depth - 1), black_box(&room)).0;
    }
    let (mut gaps, began) = (Vec::with_capacity(1 << 20), Instant::now());
    let mut last = began;
    while last - began < LENGTH {
        let now = Instant::now();
        gaps.extend(Some(now - last).filter(|gap| gap.as_micros() > 0));
        last = now;
    }
    gaps
}

/// The other gaps are the kernel's own interrupts.
fn median_of_longest(mut gaps: Vec<Duration>, count: usize) -> Duration {
    gaps.sort_unstable();
    gaps[gaps.len().saturating_sub(count.div_ceil(2).max(1))]
}

#[cfg(windows)]
mod bare {
    use std::os::windows::io::AsRawHandle;
    use std::time::Duration;
    use std::{mem, thread};

    use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, GetThreadContext};
    use windows_sys::Win32::System::Threading::{ResumeThread, SuspendThread};

    #[repr(C, align(16))]
    struct AlignedContext(CONTEXT);

    /// Suspends the thread, asks for its PC and SP, and resumes it, without a look at its stack.
    pub(super) fn stop(work: impl FnOnce() -> Vec<Duration> + Send + 'static) -> Duration {
        const CONTROL: u32 = if cfg!(target_arch = "x86_64") { 0x10_0001 } else { 0x40_0001 };
        let (worker, mut count) = (thread::spawn(work), 0);
        while !worker.is_finished() {
            thread::sleep(Duration::from_secs(1) / super::FREQUENCY);
            // SAFETY: the handle is open, and zeroes are a valid context.
            unsafe {
                let mut context =
                    AlignedContext(CONTEXT { ContextFlags: CONTROL, ..mem::zeroed() });
                SuspendThread(worker.as_raw_handle());
                GetThreadContext(worker.as_raw_handle(), &mut context.0);
                ResumeThread(worker.as_raw_handle());
            }
            count += 1;
        }
        super::median_of_longest(worker.join().expect("no panic"), count)
    }
}
