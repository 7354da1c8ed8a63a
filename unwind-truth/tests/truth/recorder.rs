//! The recorder on small native programs, whose stacks are known from their source.

use std::collections::BTreeSet;
use std::process::Command;

use object::{Object, ObjectSymbol};
use unwind_core::{FrameKind, Memory, X86_64};
use unwind_truth::{Error, Recorder, Recording};

fn record(source: &str, adjust: fn(Recorder) -> Recorder) -> Result<Recording, Error> {
    const PRELUDE: &str = "#include <pthread.h>\n#include <setjmp.h>\n#include <signal.h>\n\
        #include <ucontext.h>\nvoid probe(void) {}\n";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.c"), format!("{PRELUDE}{source}")).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-O0", "-pthread", "-Wl,-z,now", "test.c", "-o", "test"]).current_dir(&folder);
    assert!(compiler.status().unwrap().success());
    adjust(Recorder::new(folder.path().join("test"))).record()
}

/// The program's own functions on each true stack that ends in `probe`, with `!` if interrupted.
fn stacks_of_probe(source: &str) -> BTreeSet<String> {
    let recording = record(source, |recorder| recorder).unwrap();
    let image = &recording.images()[0];
    let file = object::File::parse(image.bytes()).unwrap();
    let symbols: Vec<_> = file.symbols().filter(|symbol| symbol.size() > 0).collect();
    let mut stacks = BTreeSet::new();
    for (sample, truth) in recording.samples::<X86_64>().unwrap() {
        for frame in truth.iter().filter(|frame| frame.kind() == FrameKind::Return) {
            let slot = frame.sp().exact().map(|sp| sample.memory().read_u64(sp - 8));
            assert!(slot.is_none_or(|slot| slot == Some(frame.address())), "{truth:#?}");
        }
        let names = truth.iter().enumerate().filter_map(|(depth, frame)| {
            let address = image.bias()?.to_file(frame.lookup_address()).get();
            let symbol = symbols
                .iter()
                .find(|symbol| address.wrapping_sub(symbol.address()) < symbol.size())?;
            let mark = if depth > 0 && frame.kind() == FrameKind::Instruction { "!" } else { "" };
            Some(format!("{}{mark}", symbol.name().ok()?))
        });
        stacks.insert(names.collect::<Vec<_>>().join(" "));
    }
    stacks.retain(|stack| stack.starts_with("probe"));
    stacks
}

fn set(stacks: &[&str]) -> BTreeSet<String> {
    stacks.iter().map(|&stack| stack.to_owned()).collect()
}

#[test]
fn follows_a_fault_onto_the_alternate_stack_and_a_jump_out_of_it() {
    let stacks = stacks_of_probe(
        "sigjmp_buf back; char spare[65536];
         void handler(int number) { probe(); siglongjmp(back, 1); }
         void faults(void) { *(volatile int *)8 = 0; }
         int main(void) {
             sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
             sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
             if (!sigsetjmp(back, 1)) faults();
             probe();
         }",
    );
    assert_eq!(stacks, set(&["probe handler faults! main _start", "probe main _start"]));
}

#[test]
fn a_call_that_jumps_away_at_full_speed_does_not_spoil_the_truth() {
    let stacks = stacks_of_probe(
        "jmp_buf back;
         void sometimes(int turn) { if (turn == 9) longjmp(back, 1); }
         void repeats(void) { for (int turn = 0;; turn++) sometimes(turn); }
         int main(void) { if (!setjmp(back)) repeats(); probe(); }",
    );
    assert_eq!(stacks, set(&["probe main _start"]));
}

#[test]
fn each_thread_has_its_own_stack() {
    let stacks = stacks_of_probe(
        "void *worker(void *unused) { probe(); return 0; }
         int main(void) { pthread_t id; pthread_create(&id, 0, worker, 0); probe(); pthread_join(id, 0); }",
    );
    assert_eq!(stacks, set(&["probe main _start", "probe worker"]));
}

#[test]
fn no_sample_is_taken_on_a_stack_past_the_limit() {
    let stacks = stacks_of_probe(
        "void fits(void) { volatile char room[1000 << 10]; probe(); }
         void too_deep(void) { volatile char room[1 << 20]; probe(); }
         int main(void) { too_deep(); fits(); }",
    );
    assert_eq!(stacks, set(&["probe fits main _start"]));
}

#[test]
fn an_endless_program_is_ended_at_the_step_limit() {
    let recording =
        record("int main(void) { for (;;); }", |recorder| recorder.with_max_steps(500)).unwrap();
    assert!((50..=500).contains(&recording.samples::<X86_64>().unwrap().len()));
}

#[test]
fn what_cannot_be_recorded_is_refused_with_its_cause() {
    let refusal = |result: Result<Recording, Error>| result.err().unwrap().to_string();
    let crash = record("int main(void) { return *(volatile int *)8; }", |recorder| recorder);
    assert!(refusal(crash).ends_with("it was killed by signal 11"));
    let fiber = record(
        "ucontext_t fiber, home; char spare[65536];
         int main(void) {
             getcontext(&fiber);
             fiber.uc_stack = (stack_t){.ss_sp = spare, .ss_size = sizeof spare};
             fiber.uc_link = &home;
             makecontext(&fiber, probe, 0);
             swapcontext(&home, &fiber);
         }",
        |recorder| recorder,
    );
    assert!(refusal(fiber).contains("a stack of its own making"));
    assert!(refusal(Recorder::new("Cargo.toml").record()).ends_with("it is not an ELF file"));
}
