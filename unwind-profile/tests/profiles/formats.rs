//! What each format holds, and how files are saved.

use std::fs;
use std::io::Read;

use serde_json::{Value, json};
use stack_merge::JitFunction;
use unwind_profile::{Format, Profile, Sample, StackFrame, Unit};

use crate::samples::{HOSTILE, INCOMPLETE, everything, hostile, label, written};

fn firefox(profile: &Profile) -> Value {
    serde_json::from_str(&written(profile, Format::Firefox)).unwrap()
}

#[test]
fn folded_stacks_fold_the_tiers() {
    assert_eq!(
        written(&everything(Profile::new("")), Format::Folded),
        format!(
            "server;libvm.so+0x1234;GET /a;sort 60000000\nworker;{INCOMPLETE};schedule 40000000\n"
        )
    );
}

#[test]
fn tiers_may_be_split() {
    let profile = everything(Profile::new("").with_split_tiers(true));
    let leaves: Vec<_> =
        profile.hottest_stacks().iter().map(|stack| *stack.names().last().unwrap()).collect();
    assert_eq!(leaves, ["schedule", "sort [optimized]", "sort [baseline]", "sort [interpreter]"]);
}

#[test]
fn recursion_counts_once_toward_a_total() {
    let mut profile = Profile::new("");
    profile.add_sample(Sample::new(1, 1, "").with_weight(5), ["f", "f", "g"].map(label));
    profile.add_sample(Sample::new(1, 1, "").with_weight(2), ["f", "f"].map(label));
    profile.add_sample(Sample::new(1, 1, ""), []);
    let functions = profile.hottest_functions();
    let rows: Vec<_> =
        functions.iter().map(|f| (f.name(), f.self_weight(), f.total_weight())).collect();
    assert_eq!(rows, [("g", 5, 5), ("f", 2, 7), ("[unknown]", 1, 1)]);
    assert_eq!(profile.hottest_stacks()[0].thread_name(), "thread 1");
}

#[test]
fn hostile_names_stay_text() {
    let profile = hostile();
    let folded = written(&profile, Format::Folded);
    assert_eq!(folded.lines().count(), HOSTILE.len());
    assert!(folded.lines().all(|line| line.split(';').count() == 3 && line.ends_with(" 10")));
    assert!(folded.contains("\na:b;a:b;a:b 10\n") && folded.contains(r";two\r\nlines\u{2028};"));

    // inferno must neither skip a line nor take one for a differential profile.
    let mut redrawn = Vec::new();
    inferno::flamegraph::from_lines(&mut Default::default(), folded.lines(), &mut redrawn).unwrap();
    for svg in [String::from_utf8(redrawn).unwrap(), written(&profile, Format::Svg)] {
        assert!(svg.contains("all (90 samples, 100%)") && !svg.contains("<script>document"));
        assert!(!svg.contains(['\0', '\u{1b}', '\u{ffff}']));
    }

    let json = firefox(&profile);
    let threads = json["threads"].as_array().unwrap();
    assert!(
        HOSTILE.iter().all(|name| threads.iter().any(|thread| thread["stringArray"][0] == *name))
    );
}

#[test]
fn firefox_gets_threads_times_libraries_and_categories() {
    let json = firefox(&everything(Profile::new("").with_timeline(true)));
    assert_eq!(json["libs"][0]["breakpadId"], "0403020106050807090A0B0C0D0E0F100");
    assert_eq!(json["libs"][0]["codeId"], "0102030405060708090a0b0c0d0e0f1011121314");
    let [main, worker] = [0, 1].map(|index| &json["threads"][index]);
    assert_eq!(
        (&main["isMainThread"], &worker["name"], &worker["tid"]),
        (&json!(true), &json!("worker"), &json!("8"))
    );
    assert_eq!(main["samples"]["weight"], json!([10, 20, 30]));
    assert_eq!(worker["samples"]["timeDeltas"], json!([60.0, 15.0]));
    assert_eq!(main["frameTable"]["address"][0], 0x1234);

    let categories = |thread: &Value| -> Vec<String> {
        let column = |name| {
            thread["frameTable"][name]
                .as_array()
                .unwrap()
                .iter()
                .map(|n| n.as_u64().unwrap() as usize)
        };
        let describe = |(category, detail): (usize, usize)| {
            let category = &json["meta"]["categories"][category];
            format!("{}/{}", category["name"], category["subcategories"][detail]).replace('"', "")
        };
        column("category").zip(column("subcategory")).map(describe).collect()
    };
    assert_eq!(
        categories(main),
        ["Native/Other", "Network/Other", "JIT/interpreter", "JIT/baseline", "JIT/optimized"]
    );
    assert_eq!(categories(worker), ["Incomplete/Other", "Kernel/Other"]);
    assert_eq!(main["funcTable"]["length"], 3, "the tiers are one function");
}

#[test]
fn firefox_weights_add_up_however_large_or_small() {
    let total = |profile: Profile, weights: &[u64]| {
        let mut profile =
            profile.with_timeline(true).with_interval(std::time::Duration::from_nanos(100));
        for &weight in weights {
            profile.add_sample(Sample::new(1, 1, "").with_weight(weight), [label("f")]);
        }
        let json = firefox(&profile);
        json["threads"][0]["samples"]["weight"]
            .as_array()
            .unwrap()
            .iter()
            .map(|w| w.as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!(total(Profile::new("").with_unit(Unit::Bytes), &[1, 5 << 30]), 1 + (5 << 30));
    assert_eq!(total(Profile::new("").with_unit(Unit::WallNanoseconds), &[30; 100]), 30);
}

#[test]
fn scripts_functions_of_one_name_stay_apart() {
    let mut profile = Profile::new("");
    let functions =
        [("run", "/a/db.py"), ("only", "/a/db.py"), ("run", "/a/web.py"), ("run", "/b/web.py")];
    for (line, (name, file)) in (1..).zip(functions.repeat(2)) {
        let script = StackFrame::jit(JitFunction::new(name).with_source(file, line));
        profile.add_sample(Sample::new(1, 1, "t"), [script, StackFrame::kernel("k")]);
    }
    let names = ["only", "run [/a/web.py]", "run [/b/web.py]", "run [db.py]"];
    assert_eq!(
        written(&profile, Format::Folded),
        names.map(|name| format!("t;{name};k 2\n")).concat()
    );
    let scripts = profile.hottest_script_functions();
    let listed: Vec<_> = scripts.iter().map(|f| (f.name(), f.self_weight())).collect();
    assert_eq!(
        (listed, scripts[0].script()),
        (names.map(|name| (name, 2)).into(), Some("/a/db.py"))
    );
}

#[test]
fn extreme_profiles_are_written() {
    let mut extreme = Profile::new("").with_timeline(true);
    for (name, time) in [("a", u64::MAX), ("b", 0)] {
        extreme.add_sample(Sample::new(1, 1, "").at(time).with_weight(u64::MAX), [label(name)]);
    }
    for format in [Format::Folded, Format::Svg, Format::Firefox, Format::Pprof] {
        extreme.write(format, std::io::sink()).unwrap();
        assert_eq!(Profile::new("").write(format, std::io::sink()).is_ok(), format != Format::Svg);
    }
}

#[test]
fn a_files_name_decides_its_format_and_compression() {
    let formats = ["a.svg", "a.b.JSON.GZ", "a.pb.gz", "a.pprof", "a.folded", "a.gz", "svg"]
        .map(Format::from_path);
    use Format::*;
    assert_eq!(
        formats,
        [Some(Svg), Some(Firefox), Some(Pprof), Some(Pprof), Some(Folded), None, None]
    );

    let (directory, profile) = (tempfile::tempdir().unwrap(), hostile());
    let unzipped = |format| {
        let (path, mut bytes) = (directory.path().join("out.gz"), Vec::new());
        profile.save(format, &path).unwrap();
        flate2::read::GzDecoder::new(fs::File::open(path).unwrap())
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    };
    assert_eq!(unzipped(Folded), written(&profile, Folded).as_bytes());
    assert!(unzipped(Pprof).windows(3).any(|window| window == b"a;b"), "it is gzipped once");
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.svg");
    fs::write(&path, "old").unwrap();
    Profile::new("").save(Format::Svg, &path).unwrap_err();
    assert_eq!(fs::read_to_string(path).unwrap(), "old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_save_goes_through_a_symbolic_link() {
    let directory = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| directory.path().join(name));
    fs::write(&file, "old").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    hostile().save(Format::Folded, &link).unwrap();
    assert!(link.is_symlink() && fs::read_to_string(file).unwrap().contains("a:b"));
}
