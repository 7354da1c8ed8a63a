//! Our files in the programs that people open them with.

use serde_json::Value;
use unwind_core::FileAddress;
use unwind_profile::{Format, Profile, Sample, StackFrame, Symbolizer};

use crate::programs::{BuildDir, function};
use crate::samples::{HOSTILE, INCOMPLETE, MILLISECOND, everything, hostile, label};

/// Every kind of frame, and 7 ms in an inlined function of a real program.
fn real_profile(dir: &BuildDir) -> Profile {
    dir.run("cc -O1 -g -no-pie -Wl,--build-id=0xc0ffee12 calls.c -o calls");
    let module = dir.open("calls");
    let mut symbolizer = Symbolizer::new();
    let mut addresses = function(&module, "hidden").map(FileAddress::new);
    let leaf = addresses.find(|&at| symbolizer.name(&module, at).functions().len() == 2).unwrap();
    let frames = [FileAddress::new(function(&module, "main").start), leaf]
        .map(|at| StackFrame::native(&module, at));

    let mut profile = everything(Profile::new("all kinds").with_timeline(true));
    profile.add_sample(
        Sample::new(9, 9, "calls").at(5_050 * MILLISECOND).with_weight(7 * MILLISECOND),
        frames,
    );
    profile
}

/// Whether a line holds all of `parts`.
#[track_caller]
fn assert_line(text: &str, parts: &[&str]) {
    let spaced =
        |line: &str| format!(" {} ", line.split_whitespace().collect::<Vec<_>>().join(" "));
    assert!(
        text.lines().map(spaced).any(|line| parts.iter().all(|part| line.contains(part))),
        "{parts:?} in\n{text}"
    );
}

#[test]
#[ignore = "needs go"]
fn pprof_shows_the_same_totals() {
    let dir = BuildDir::new();
    let mut profile = real_profile(&dir);
    let launcher = unwind_process::Module::missing("/bin/env", None);
    let frames = [StackFrame::native(&launcher, FileAddress::new(1))];
    profile.add_sample(Sample::new(9, 9, "env").with_weight(MILLISECOND), frames);
    profile.save(Format::Pprof, dir.path("out.pb.gz")).unwrap();
    let pprof =
        |options| dir.run(&format!("PPROF_TMPDIR=. go tool pprof {options} out.pb.gz 2>&1"));

    let top = pprof("-top -unit=ms -nodefraction=0");
    assert_line(&top, &["File: calls"]);
    assert_line(&top, &["of 108ms total"]);
    let time =
        |weight| if weight == 0 { " 0 ".into() } else { format!(" {}ms ", weight / MILLISECOND) };
    for function in profile.hottest_functions() {
        assert_line(
            &top,
            &[&time(function.self_weight()), &time(function.total_weight()), function.name()],
        );
    }
    assert_line(&top, &["inlined (inline)"]);
    assert_line(&pprof("-top -tagfocus=thread=worker"), &["accounting for 40ms"]);

    let raw = pprof("-raw");
    assert_line(&raw, &["0x401000/", "/0x1000 ", "/calls c0ffee12"]);
    assert_line(&raw, &["/opt/libvm.so 0102030405060708090a0b0c0d0e0f1011121314"]);
    assert_line(&raw, &["[jit:optimized]"]);

    hostile().save(Format::Pprof, dir.path("out.pb.gz")).unwrap();
    let top = pprof("-top");
    assert!(top.contains("of 90 total") && HOSTILE.iter().all(|name| top.contains(name)), "{top}");
}

/// Clicks the box called `name`. Returns its width before and after, and the number of boxes.
fn click(dir: &BuildDir, profile: &Profile, name: &str) -> (f64, f64, u64) {
    profile.save(Format::Svg, dir.path("out.svg")).unwrap();
    let page = r#"<iframe src="out.svg" width="1200" height="600"></iframe><pre></pre><script>
        onload = () => setTimeout(() => {
            const boxes = [...frames[0].document.querySelectorAll('#frames > g')];
            const box = boxes.find(g => g.querySelector('title').textContent.startsWith(NAME + ' ('));
            const rect = box.querySelector('rect'), before = rect.getBoundingClientRect();
            frames[0].document.elementFromPoint(before.x + before.width / 2, before.y + before.height / 2)
                .dispatchEvent(new MouseEvent('click', { bubbles: true }));
            document.querySelector('pre').textContent =
                JSON.stringify([before.width, rect.getBoundingClientRect().width, boxes.length]);
        }, 500);
    </script>"#;
    let result = in_chromium(dir, &page.replace("NAME", &Value::from(name).to_string()));
    serde_json::from_value(result).unwrap()
}

/// Opens a page, and returns the JSON that its script puts in `<pre>`.
fn in_chromium(dir: &BuildDir, page: &str) -> Value {
    dir.write("page.html", page);
    let dom = dir.run(
        "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=browser \
         --allow-file-access-from-files --virtual-time-budget=5000 --dump-dom \"file://$PWD/page.html\"",
    );
    let result = dom.split_once("<pre>").and_then(|(_, rest)| rest.split_once("</pre>")).unwrap().0;
    serde_json::from_str(result).unwrap_or_else(|_| panic!("{dom}"))
}

#[test]
#[ignore = "needs chromium"]
fn the_flame_graph_zooms_on_a_click() {
    let dir = BuildDir::new();
    let mut profile = everything(Profile::new(""));
    profile
        .add_sample(Sample::new(1, 1, "deep").with_weight(60 * MILLISECOND), [label("again"); 200]);
    let (before, after, boxes) = click(&dir, &profile, INCOMPLETE);
    assert!((before / after - 0.25).abs() < 0.01 && after > 1100.0, "{before} {after}");
    assert_eq!(boxes, 8 + 201);

    let (before, after, boxes) = click(&dir, &hostile(), "request 12");
    assert!((after / before - HOSTILE.len() as f64).abs() < 0.1, "{before} {after}");
    assert_eq!(boxes, 1 + 3 * HOSTILE.len() as u64);
}

#[test]
#[ignore = "needs chromium"]
fn the_hot_frames_are_on_the_first_screen_and_the_deep_ones_a_scroll_away() {
    let page = r#"<iframe src="out.svg" width="1200" height="600"></iframe><pre></pre><script>
        onload = () => setTimeout(() => {
            const svg = frames[0], boxes = [...svg.document.querySelectorAll('#frames > g')];
            const isInView = name => {
                const box = boxes.find(g => g.querySelector('title').textContent.startsWith(name));
                const place = box.querySelector('rect').getBoundingClientRect();
                return box.contains(svg.document.elementFromPoint(place.x + place.width / 2, place.y + 8));
            };
            const seen = [isInView('hot'), svg.scrollY];
            svg.dispatchEvent(new WheelEvent('wheel'));
            seen.push(isInView('hot'));
            svg.scrollTo(0, 0);
            document.querySelector('pre').textContent = JSON.stringify([...seen, isInView('rare')]);
        }, 500);
    </script>"#;
    let dir = BuildDir::new();
    for hot_depth in [3, 80] {
        let mut profile = Profile::new("");
        for (leaf, depth, weight) in [("hot", hot_depth, 90), ("rare", 300, 10)] {
            let frames = vec![label("caller"); depth].into_iter().chain([label(leaf)]);
            profile.add_sample(Sample::new(1, 1, "t").with_weight(weight), frames);
        }
        profile.save(Format::Svg, dir.path("out.svg")).unwrap();
        assert_eq!(
            in_chromium(&dir, page),
            serde_json::json!([true, 0, true, true]),
            "{hot_depth}"
        );
    }
}

#[test]
#[ignore = "needs profiler-cli, of the npm package @firefox-devtools/profiler-cli"]
fn the_firefox_profiler_shows_the_same_totals() {
    let dir = BuildDir::new();
    let profile = real_profile(&dir);
    profile.save(Format::Firefox, dir.path("out.json.gz")).unwrap();
    let shown = dir.run(
        "export PROFILER_CLI_SESSION_DIR=\"$PWD/session\"; trap 'profiler-cli stop --all' EXIT
         # It waits only half a second for its daemon, which on a busy machine comes up later.
         profiler-cli load out.json.gz || for _ in $(seq 60); do profiler-cli status && break; sleep 1; done
         profiler-cli profile info
         for thread in t-0 t-1 t-2; do profiler-cli thread functions --thread $thread; done",
    );
    assert_line(&shown, &["3 threads across 2 processes"]);
    assert_line(&shown, &["t-1: worker [tid 8]"]);
    assert_line(&shown, &["calls!hidden"]);
    for function in profile.hottest_functions() {
        let own = format!("{} - self: {} (", function.name(), function.self_weight() / MILLISECOND);
        assert_line(
            &shown,
            &[&own, &format!("total: {} (", function.total_weight() / MILLISECOND)],
        );
    }
}
