//! A profiler that keeps only a module's exported rows must get the stacks that a walk gets.

use unwind_core::{Answer, Arch, Row, RowKind, Step, Unwinder, for_architecture};
use unwind_process::{AddressSpace, Scratch};
use unwind_truth::{Recording, Score, Verdict};

/// It leaves to the default chain only what a row cannot say.
struct ByRows<'a, A: Arch> {
    space: &'a AddressSpace<A>,
    /// Those of each mapping, by its start.
    rows: Vec<(u64, Vec<Row>)>,
}

impl<A: Arch> Unwinder<A> for ByRows<'_, A> {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        let Some(mapping) = self.space.mapping_at(step.lookup_address()) else {
            return self.space.step(step, scratch);
        };
        let (_, rows) = self.rows.iter().find(|it| it.0 == mapping.range().start).unwrap();
        let address = mapping.file_address(step.lookup_address()).get();
        let row = rows.get(rows.partition_point(|row| row.range().end <= address));
        match row.filter(|row| row.range().contains(&address)).map(Row::kind) {
            // Rows say nothing of the registers beside the frame pointers.
            _ if step.wants_registers() => self.space.step(step, scratch),
            Some(RowKind::Rule(rule)) => Answer::Rule(rule),
            Some(RowKind::Root) => Answer::Root,
            Some(_) => self.space.step(step, scratch),
            None => Answer::NotMine,
        }
    }
}

fn score<A: Arch>(recording: &Recording) -> Score {
    let space = recording.address_space::<A>().unwrap();
    let rows = space.mappings().map(|it| (it.range().start, it.module().rows().collect()));
    recording.score(&ByRows { space: &space, rows: rows.collect() }, &space).unwrap()
}

pub(crate) fn assert_as_good_as(walks: &Score, name: &str, recording: &Recording) {
    let rows = for_architecture!(recording.architecture(), A => score::<A>(recording));
    let [of_rows, of_walks] = [&rows, walks].map(|score| score.share(Verdict::Exact));
    assert!(of_rows > of_walks - 0.01, "{name}: rows give {of_rows}, and walks {of_walks}");
    // Only the sample shows that an exception is landing.
    if !name.contains("-cpp-") {
        assert_eq!(rows.count(Verdict::WrongWithoutGuess), 0, "{name}, by rows");
    }
}
