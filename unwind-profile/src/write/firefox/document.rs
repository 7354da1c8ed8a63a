//! The whole file: its threads, its libraries, and what it says of itself.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use foldhash::HashMap;
use serde_json::{Value, json};
use unwind_process::Module;

use super::categories::Categories;
use super::frames::FrameTables;
use super::samples;
use super::table::table;
use crate::Profile;
use crate::profile::{Thread, TimedSample};
use crate::sites::Kind;
use crate::text::library_name;

/// Threads are written one at a time, so that only one is ever held as JSON.
pub(crate) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let (samples, mut categories) = (samples::by_thread(profile), Categories::new());
    out.write_all(br#"{"threads":["#)?;
    for (place, (index, description)) in describe_threads(profile).into_iter().enumerate() {
        let mut thread = thread_tables(profile, &samples[index], &mut categories);
        for (key, value) in description.as_object().into_iter().flatten() {
            thread[key] = value.clone();
        }
        out.write_all(if place > 0 { b"," } else { b"" })?;
        serde_json::to_writer(&mut *out, &thread)?;
    }
    let (meta, libraries) = (meta(profile, &categories), profile.sites.libraries().map(library));
    write!(out, r#"],"meta":{meta},"libs":{}"#, Value::from_iter(libraries))?;
    out.write_all(br#","pages":[],"profilerOverhead":[],"counters":[]}"#)
}

fn thread_tables<'a>(
    profile: &'a Profile,
    samples: &[TimedSample],
    categories: &mut Categories<'a>,
) -> Value {
    let (mut tables, mut rows) = (FrameTables::new(profile), HashMap::default());
    let samples = samples::to_json(profile, samples, |stack| {
        let add = || tables.add(*profile.stacks.get_index(stack)?.0, categories);
        *rows.entry(stack).or_insert_with(add)
    });
    let mut thread = tables.into_json();
    thread["samples"] = samples;
    thread["markers"] = table(["category", "data", "endTime", "name", "phase", "startTime"], []);
    thread
}

/// Each thread's index and what is known of it, by process, with the main thread first.
fn describe_threads(profile: &Profile) -> Vec<(usize, Value)> {
    // Of the names that a main thread had, the last one is the program's.
    let main_threads = profile.threads.iter().filter(|thread| thread.pid == thread.tid);
    let mut leaders: HashMap<u32, &Thread> = main_threads.map(|t| (t.pid, t)).collect();
    let is_main = |thread: &Thread, leader: Option<&&Thread>| {
        thread.pid == thread.tid && leader == Some(&thread)
    };
    let mut threads: Vec<_> = profile.threads.iter().enumerate().collect();
    threads.sort_by_key(|(_, t)| (t.pid, !is_main(t, leaders.get(&t.pid)), t.tid));

    let mut uses_of_tid = HashMap::<u32, u32>::default();
    let describe = |(index, thread)| {
        let &Thread { pid, tid, name } = thread;
        let leader = *leaders.entry(pid).or_insert(thread);
        // A thread that renamed itself is here twice, and the front end needs two ids for it.
        let tid = match *uses_of_tid.entry(tid).and_modify(|uses| *uses += 1).or_default() {
            0 => tid.to_string(),
            earlier => format!("{tid}.{earlier}"),
        };
        let description = json!({
            "name": profile.sites.text(name),
            "isMainThread": is_main(thread, Some(&leader)),
            "tid": tid,
            "registerTime": 0.0,
            "unregisterTime": null,
            "pid": pid.to_string(),
            "processName": profile.sites.text(leader.name),
            "processType": "default",
            "processStartupTime": 0.0,
            "processShutdownTime": null,
            "pausedRanges": [],
            "showMarkersInTimeline": false,
        });
        (index, description)
    };
    threads.into_iter().map(describe).collect()
}

fn meta(profile: &Profile, categories: &Categories<'_>) -> Value {
    let start = profile.start_time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let is_for_scripts =
        |kind| matches!(kind, Kind::Script(_) | Kind::Label { .. } | Kind::Incomplete);
    json!({
        "preprocessedProfileVersion": 55,
        "version": 24,
        "product": profile.title,
        "startTime": start.as_secs_f64() * 1000.0,
        "interval": profile.interval() as f64 / 1e6,
        "categories": categories.to_json(),
        "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "µs"},
        // Without this, the front end would ask a symbol server for names that the file already has.
        "symbolicated": true,
        "usesOnlyOneStackType": !profile.sites.iter().any(|site| is_for_scripts(site.kind)),
        "sourceCodeIsNotOnSearchfox": true,
        "debug": false,
        "processType": 0,
        "extensions": table(["baseURL", "id", "name"], []),
        "pausedRanges": [],
        "markerSchema": [],
    })
}

fn library(module: &Module) -> Value {
    let (name, path) = (library_name(module), module.path().to_string_lossy());
    // Symbol servers know a Windows binary by its PDB, whose path is seldom one of this system.
    let pdb_name = module.pdb_path().and_then(|pdb| pdb.rsplit(['\\', '/']).next());
    json!({
        "name": name,
        "path": path,
        "debugName": pdb_name.unwrap_or(&name),
        "debugPath": module.pdb_path().unwrap_or(&path),
        "breakpadId": module.debug_id().unwrap_or_else(|| "0".repeat(33)),
        "codeId": module.code_id(),
        "arch": null,
    })
}
