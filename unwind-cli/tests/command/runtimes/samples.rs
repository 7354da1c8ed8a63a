//! Samples in one form, whoever took them.

use std::process::Stdio;

use unwind_core::{FileAddress, Frame};
use unwind_process::Module;
use unwind_profile::Symbolizer;
use unwind_remote::{Recorder, Stack};

use crate::recorded::RECORD;
use crate::test_dir::{TestDir, frames, functions};

const ENOUGH_SAMPLES: usize = 600;
const MOST_RUNS: usize = 6;

#[derive(Debug)]
pub(super) struct Sample {
    /// Root first, without inlined functions. A frame without a name has an empty one.
    pub(super) functions: Vec<String>,
    pub(super) stop: String,
    pub(super) is_guessed: bool,
}

impl Sample {
    pub(super) fn is_complete(&self) -> bool {
        self.stop == "complete"
    }

    pub(super) fn has(&self, part: &str) -> bool {
        self.functions.iter().any(|name| mentions(name, part))
    }

    /// For each frame of a function of `chain`, its place in `chain`.
    pub(super) fn places_in(&self, chain: &[&str]) -> Vec<usize> {
        let place = |name: &String| chain.iter().position(|part| mentions(name, part));
        self.functions.iter().filter_map(place).collect()
    }

    /// Whether the frames of `chain` are its first ones, each once and in order.
    fn follows(&self, chain: &[&str]) -> bool {
        self.places_in(chain).into_iter().enumerate().all(|(depth, place)| depth == place)
    }

    /// Whether each caller in `chain` has its frame, though maybe no name yet. V8 lists a function in
    /// its perf map some time after it first runs.
    fn has_room_for(&self, chain: &[&str]) -> bool {
        let Some(&last) = self.places_in(chain).last() else { return false };
        self.functions.windows(last + 1).any(|frames| {
            mentions(&frames[last], chain[last])
                && frames
                    .iter()
                    .zip(chain)
                    .all(|(name, part)| name.is_empty() || mentions(name, part))
        })
    }
}

pub(super) struct Samples {
    title: String,
    pub(super) all: Vec<Sample>,
}

impl Samples {
    /// From `perf record`.
    pub(super) fn by_perf(dir: &TestDir, line: &str) -> Self {
        dir.run(&format!(
            "{RECORD} -N -F 1499 -m 4096 -e cpu-clock:u --call-graph dwarf,32768 -- {line}"
        ));
        let samples = dir.samples("");
        remove_perf_map(&samples[0]["pid"]);
        let all = samples.iter().map(|sample| Sample {
            functions: functions(sample).into_iter().rev().map(str::to_owned).collect(),
            stop: sample["stop"].as_str().unwrap().to_owned(),
            is_guessed: frames(sample).iter().any(|frame| frame["guessed"] == true),
        });
        Self { title: format!("perf record {line}"), all: all.collect() }
    }

    /// From the recorder that `unwind record` uses.
    pub(super) fn by_recorder(dir: &TestDir, line: &str) -> Self {
        // Names come afterwards, since samples are lost while a large binary's symbols are read.
        let mut taken = Vec::new();
        // On a busy machine one run gives few. The samples of every run count.
        for _ in 0..MOST_RUNS {
            let take = |stack: &Stack<'_>| {
                let places: Vec<_> =
                    stack.frames().iter().rev().map(|it| Place::of(it, stack)).collect();
                taken.push((places, stack.stop(), stack.frames().iter().any(Frame::is_guessed)));
            };
            let mut command = dir.command(line);
            let recorder = Recorder::new().with_frequency(1499);
            let (mut child, _) =
                recorder.record_command(command.stdout(Stdio::null()), take).unwrap();
            remove_perf_map(child.id());
            assert!(child.wait().unwrap().success(), "{line}");
            if taken.len() >= ENOUGH_SAMPLES {
                break;
            }
        }
        let mut symbolizer = Symbolizer::new();
        let all = taken.into_iter().map(|(places, stop, is_guessed)| Sample {
            functions: places.into_iter().map(|place| place.name(&mut symbolizer)).collect(),
            stop: stop.name().to_owned(),
            is_guessed,
        });
        Self { title: format!("unwind record {line}"), all: all.collect() }
    }

    #[track_caller]
    pub(super) fn assert_complete(&self, percent: f64) {
        self.assert_share("complete", percent, self.all.iter().collect(), Sample::is_complete);
    }

    /// Of the samples within `chain`, `percent` must have it right and be complete. None may lack a
    /// caller unless it says that it guessed or stopped short.
    #[track_caller]
    pub(super) fn assert_chain(&self, chain: &[&str], percent: f64) {
        let within: Vec<_> = self
            .all
            .iter()
            .filter(|it| it.places_in(chain).iter().any(|&place| place > 0))
            .collect();
        for sample in within.iter().filter(|sample| !sample.is_guessed) {
            let has_no_gap = sample.places_in(chain).windows(2).all(|pair| pair[0] + 1 == pair[1]);
            let is_true = if sample.is_complete() { sample.follows(chain) } else { has_no_gap };
            assert!(is_true || sample.has_room_for(chain), "{}: {sample:#?}", self.title);
        }
        self.assert_share("right in the chain", percent, within, |it| {
            it.is_complete() && it.follows(chain)
        });
    }

    #[track_caller]
    pub(super) fn assert_share(
        &self,
        what: &str,
        percent: f64,
        among: Vec<&Sample>,
        is_good: impl Fn(&Sample) -> bool,
    ) {
        let bad: Vec<_> = among.iter().filter(|sample| !is_good(sample)).collect();
        let share = |count: usize| 100.0 * count as f64 / among.len() as f64;
        let good = share(among.len() - bad.len());
        let guessed = share(among.iter().filter(|sample| sample.is_guessed).count());
        println!(
            "{}: {good:.2}% of {} {what}, {guessed:.2}% with a guess",
            self.title,
            among.len()
        );
        assert!(among.len() >= 100 && good >= percent, "such as {:#?}", &bad[..bad.len().min(5)]);
    }
}

/// Whether `words` stand in `name` as whole words. Each runtime puts its own marks around a name.
fn mentions(name: &str, words: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    name.split_once(words).is_some_and(|(before, after)| {
        !before.ends_with(is_in_word) && !after.starts_with(is_in_word)
    })
}

enum Place {
    Named(String),
    InModule(Module, FileAddress),
}

impl Place {
    fn of(frame: &Frame, stack: &Stack<'_>) -> Self {
        let address = frame.lookup_address();
        match (
            stack.jit_symbols().and_then(|symbols| symbols.find(address)),
            stack.mapping_at(address),
        ) {
            (Some(symbol), _) => Self::Named(symbol.name().to_owned()),
            (_, Some(mapping)) => {
                Self::InModule(mapping.module().clone(), mapping.file_address(address))
            }
            _ => Self::Named(String::new()),
        }
    }

    fn name(self, symbolizer: &mut Symbolizer) -> String {
        match self {
            Self::Named(name) => name,
            Self::InModule(module, address) => {
                let outermost = symbolizer.name(&module, address).functions().last();
                outermost.map(|function| function.name().to_owned()).unwrap_or_default()
            }
        }
    }
}

fn remove_perf_map(pid: impl std::fmt::Display) {
    let _ = std::fs::remove_file(format!("/tmp/perf-{pid}.map"));
}
