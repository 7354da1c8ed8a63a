//! The Firefox Profiler's processed format.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashMap;
use fxprof_processed_profile as fx;
use stack_merge::Tier;
use unwind_process::Module;

use crate::profile::{Stack, TimedSample};
use crate::sites::{Kind, Site};
use crate::text::{hex, library_name};
use crate::{Profile, Unit};

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let interval = fx::SamplingInterval::from_nanos(profile.interval());
    let start = profile.start_time.max(std::time::UNIX_EPOCH);
    let mut fx = fx::Profile::new(&profile.title, start.into(), interval);
    // Without this, the front end would ask a symbol server for names that the file already has.
    fx.set_symbolicated(true);

    let frames = add_frames(&mut fx, profile);
    let threads = add_threads(&mut fx, profile);
    let intern = |stack: &Stack| {
        let sites: Vec<u32> = profile.sites_of(*stack).collect();
        let frames = sites.iter().rev().flat_map(|&site| frames[site as usize].iter().cloned());
        (stack.thread as usize, fx.intern_stack_frames(threads[stack.thread as usize], frames))
    };
    let stacks: Vec<_> = profile.stacks.keys().map(intern).collect();

    let first = profile.span.map_or(0, |(first, _)| first);
    let mut counters = vec![WeightSplitter::new(profile); threads.len()];
    let mut add_sample = |TimedSample { time, stack, weight }| {
        let (thread, stack) = stacks[stack];
        let time = fx::Timestamp::from_nanos_since_reference(time - first);
        let cpu = if profile.unit == Unit::CpuNanoseconds { weight } else { 0 };
        let mut cpu = fx::CpuDelta::from_nanos(cpu);
        for count in counters[thread].count(weight) {
            fx.add_sample(threads[thread], time, stack, cpu, count);
            cpu = fx::CpuDelta::ZERO;
        }
    };
    match &profile.timeline {
        Some(timeline) => timeline.iter().copied().for_each(&mut add_sample),
        None => one_after_another(profile, first).for_each(&mut add_sample),
    }
    Ok(serde_json::to_writer(out, &fx)?)
}

/// One sample for each distinct stack, for a profile that did not keep their times.
fn one_after_another(profile: &Profile, first: u64) -> impl Iterator<Item = TimedSample> {
    let interval = profile.interval();
    let mut clocks = vec![first; profile.threads.len()];
    profile.stacks.iter().enumerate().map(move |(index, (stack, total))| {
        let clock = &mut clocks[stack.thread as usize];
        *clock = clock.saturating_add(total.samples.saturating_mul(interval));
        TimedSample { time: *clock, stack: index, weight: total.weight }
    })
}

/// Turns weights into the format's 32-bit counts. A time counts in intervals, and what rounding
/// leaves over goes to the thread's next sample.
#[derive(Clone)]
struct WeightSplitter {
    per_count: u64,
    left_over: u64,
}

impl WeightSplitter {
    /// The most samples that one weight is split into, so that a huge weight cannot fill the file.
    const MAX_PARTS: usize = 4096;

    fn new(profile: &Profile) -> Self {
        let per_count = if profile.unit.is_time() { profile.interval() } else { 1 };
        Self { per_count, left_over: per_count / 2 }
    }

    fn count(&mut self, weight: u64) -> impl Iterator<Item = i32> + use<> {
        const MAX: u64 = i32::MAX as u64;
        let weight = weight.saturating_add(self.left_over);
        self.left_over = weight % self.per_count;
        let rests = std::iter::successors(Some(weight / self.per_count), |&rest| {
            (rest > MAX).then(|| rest - MAX)
        });
        rests.map(|rest| rest.min(MAX) as i32).take(Self::MAX_PARTS)
    }
}

fn add_threads(fx: &mut fx::Profile, profile: &Profile) -> Vec<fx::ThreadHandle> {
    let start = fx::Timestamp::from_nanos_since_reference(0);
    let mut processes = HashMap::default();
    // Of the names that a main thread had, the last one is the program's.
    let main_threads: HashMap<_, _> = profile
        .threads
        .iter()
        .filter(|thread| thread.pid == thread.tid)
        .map(|t| (t.pid, t))
        .collect();
    let add = |thread: &crate::profile::Thread| {
        let main_thread = main_threads.get(&thread.pid).copied();
        let process = *processes.entry(thread.pid).or_insert_with(|| {
            fx.add_process(
                profile.sites.text(main_thread.unwrap_or(thread).name),
                thread.pid,
                start,
            )
        });
        let handle = fx.add_thread(process, thread.tid, start, main_thread == Some(thread));
        fx.set_thread_name(handle, profile.sites.text(thread.name));
        if profile.unit == Unit::Bytes {
            fx.set_thread_samples_weight_type(handle, fx::WeightType::Bytes);
        }
        handle
    };
    profile.threads.iter().map(add).collect()
}

/// For each site its frames, outermost first.
fn add_frames(fx: &mut fx::Profile, profile: &Profile) -> Vec<Vec<fx::FrameInfo>> {
    let libraries: Vec<_> = (profile.sites.by_library().iter())
        .map(|(module, sites)| fx.add_lib(library_info(profile, module, sites)))
        .collect();
    let mut categories = Categories::default();
    let frames = |site: &Site| {
        let flags = match site.kind {
            Kind::Script(_) => fx::FrameFlags::IS_JS,
            Kind::Label { .. } | Kind::Incomplete => fx::FrameFlags::IS_RELEVANT_FOR_JS,
            _ => fx::FrameFlags::empty(),
        };
        let mut in_library = match site.kind {
            Kind::Native { library, address } => relative(profile.sites.library(library), address)
                // This is a lookup address, so nobody may subtract from it again.
                .map(|address| {
                    fx::Frame::RelativeAddressFromAdjustedReturnAddress(
                        libraries[library as usize],
                        address,
                    )
                }),
            _ => None,
        };
        let frames = site.lines.iter().enumerate().map(|(depth, line)| {
            let name = profile.sites.text(line.name);
            // The writer has no inlined frames, so they are frames without an address.
            let frame =
                in_library.take().unwrap_or_else(|| fx::Frame::Label(fx.intern_string(name)));
            let category_pair = categories.of(fx, profile, site.kind, depth > 0);
            fx::FrameInfo { frame, category_pair, flags }
        });
        frames.collect()
    };
    profile.sites.iter().map(frames).collect()
}

fn relative(module: &Module, address: u64) -> Option<u32> {
    address.checked_sub(module.base_address().get())?.try_into().ok()
}

fn library_info(profile: &Profile, module: &Module, sites: &[(u64, &Site)]) -> fx::LibraryInfo {
    let mut symbols = Vec::<fx::Symbol>::new();
    let mut previous = None;
    for &(address, site) in sites {
        let name = profile.sites.text(site.lines[0].name);
        let start = address.saturating_sub(site.symbol_offset.unwrap_or(0));
        if symbols.last().is_none_or(|symbol| symbol.name != name || previous < Some(start)) {
            // Symbols may not overlap, so a function that goes on after another one inside it
            // needs a second entry.
            let start = if previous < Some(start) { start } else { address };
            let address = relative(module, start).or(relative(module, address));
            symbols.extend(address.map(|address| fx::Symbol {
                address,
                size: None,
                name: name.into(),
            }));
        }
        previous = Some(address);
    }

    let mut guid = [0; 16];
    guid.iter_mut().zip(module.build_id().unwrap_or_default()).for_each(|(to, from)| *to = *from);
    // Breakpad reads the start of a build id as a little-endian GUID.
    [0..4, 4..6, 6..8].into_iter().for_each(|field| guid[field].reverse());
    let (name, path) = (library_name(module), module.path().to_string_lossy().into_owned());
    fx::LibraryInfo {
        debug_name: name.clone(),
        name,
        debug_path: path.clone(),
        path,
        debug_id: fx::debugid::DebugId::from_breakpad(&(hex(&guid) + "0")).unwrap_or_default(),
        code_id: module.build_id().map(hex),
        arch: None,
        symbol_table: Some(Arc::new(fx::SymbolTable::new(symbols))),
    }
}

#[derive(Default)]
struct Categories<'a> {
    categories: HashMap<&'a str, fx::CategoryHandle>,
    subcategories: HashMap<(&'a str, &'a str), fx::CategoryPairHandle>,
}

impl<'a> Categories<'a> {
    fn of(
        &mut self,
        fx: &mut fx::Profile,
        profile: &'a Profile,
        kind: Kind,
        inlined: bool,
    ) -> fx::CategoryPairHandle {
        use fx::CategoryColor::*;
        let (name, color, detail) = match kind {
            Kind::Native { .. } => ("Native", Yellow, inlined.then_some("inlined")),
            Kind::Kernel => ("Kernel", Purple, None),
            Kind::Script(tier) => ("JIT", Green, tier.map(Tier::name)),
            Kind::Label { category } => {
                (category.map_or("Label", |name| profile.sites.text(name)), Blue, None)
            }
            Kind::Incomplete => ("Incomplete", Red, None),
            Kind::Unknown => return fx::CategoryHandle::OTHER.into(),
        };
        let category = *self.categories.entry(name).or_insert_with(|| fx.add_category(name, color));
        detail.map_or(category.into(), |detail| {
            *self
                .subcategories
                .entry((name, detail))
                .or_insert_with(|| fx.add_subcategory(category, detail))
        })
    }
}
