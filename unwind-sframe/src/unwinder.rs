//! Answers about frames, and rows for a table of your own.

use core::iter;

use unwind_core::{
    Answer, Arch, CacheKey, Caller, Cause, FileAddress, Method, Row, RowKind, Step, Unwinder,
};

use crate::Sframe;
use crate::function::Function;
use crate::recipe::{Recipe, Value};

impl<'a> Sframe<'a> {
    /// The rows of the entry that covers `address`, in the file's addresses. They end at any damage.
    pub fn rows_at<A: Arch>(&self, address: FileAddress) -> impl Iterator<Item = Row> + use<'a, A> {
        let function =
            self.function_at(address.get()).flatten().filter(|_| self.architecture == A::ID);
        let table = *self;
        function.into_iter().flat_map(move |function| {
            let blocks = function.code.clone().step_by(function.block_bytes as usize);
            // All blocks are alike, so if the first has no rows, none of very many has.
            let has_rows =
                table.rows_of_block::<A>(&function, function.code.start).next().is_some();
            blocks
                .take_while(move |_| has_rows)
                .flat_map(move |start| table.rows_of_block::<A>(&function, start))
        })
    }

    fn rows_of_block<A: Arch>(
        self,
        function: &Function<'a>,
        start: u64,
    ) -> impl Iterator<Item = Row> + use<'a, A> {
        let (mut rows, is_signal_frame) = (function.rows().peekable(), function.is_signal_frame);
        let length = function.block_bytes.min(function.code.end - start);
        let next = move || {
            let row = rows.next()??;
            let end = rows.peek().map_or(Some(length), |next| Some(next.as_ref()?.offset))?;
            let kind = Recipe::of::<A>(row, self.fixed_return_offset)?.kind();
            let kind = if is_signal_frame { RowKind::Expression } else { kind };
            Some(Row::new(
                start + row.offset.min(length)..start + end.min(length),
                kind,
                Method::Sframe,
            ))
        };
        iter::from_fn(next).filter(|row| !row.range().is_empty())
    }

    fn answer<A: Arch>(
        &self,
        step: &mut Step<'_, A>,
        function: &Function<'_>,
        address: u64,
    ) -> Result<Answer, Cause> {
        let (offset, mut found) = ((address - function.code.start) % function.block_bytes, None);
        for row in function.rows() {
            match row.ok_or(Cause::BadTables)? {
                row if row.offset > offset => break,
                row => found = Some(row),
            }
        }
        let Some(row) = found.filter(|_| !function.is_signal_frame) else {
            return Ok(Answer::NotMine);
        };
        let recipe = Recipe::of::<A>(row, self.fixed_return_offset).ok_or(Cause::BadTables)?;
        let Recipe::Caller { sp, return_address, frame_pointer } = recipe else {
            return Ok(Answer::Root);
        };
        if let RowKind::Rule(rule) = recipe.kind() {
            return Ok(Answer::Rule(rule));
        }
        let sp = evaluate(step, sp, 0)?;
        let return_address = match return_address {
            Some(value) => evaluate(step, value, sp)?,
            None => step.register(A::LR.ok_or(Cause::BadTables)?)?,
        };
        match frame_pointer.map(|value| evaluate(step, value, sp)) {
            Some(Ok(value)) => step.restore(A::FP, value),
            Some(Err(_)) => {}
            None => step.keep(A::FP),
        }
        Ok(Answer::Caller(Caller::new(Method::Sframe, return_address, sp)))
    }
}

fn evaluate<A: Arch>(step: &Step<'_, A>, value: Value, callers_sp: u64) -> Result<u64, Cause> {
    let base = value.base.map_or(Ok(callers_sp), |register| step.register(register))?;
    let sum = base.wrapping_add_signed(value.offset.into());
    if value.is_loaded { step.read_word(sum) } else { Ok(sum) }
}

impl<A: Arch> Unwinder<A> for Sframe<'_> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let address = self.bias.to_file(step.lookup_address()).get();
        match self.function_at(address).filter(|_| self.architecture == A::ID) {
            None => Answer::NotMine,
            Some(None) => Answer::Failed(Cause::BadTables),
            Some(Some(function)) => {
                step.note(format_args!("SFrame has an entry for {:#x?}", function.code));
                self.answer(step, &function, address).into()
            }
        }
    }

    fn cache_key(&self) -> CacheKey {
        let origin = self.bias.to_process(FileAddress::new(self.origin()));
        CacheKey::of::<Sframe<'static>>().with_slice(self.index).with(origin)
    }
}
