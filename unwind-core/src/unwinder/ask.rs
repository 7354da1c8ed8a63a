//! Asking unwinders about a frame, one after another, until an answer passes the checks.

use crate::{Answer, Arch, Cause, Note, Step};

impl<A: Arch> Step<'_, A> {
    /// Asks the stages in turn, as a [`Chain`](crate::Chain) asks its unwinders, and gives the first
    /// answer that passes the walk's checks.
    ///
    /// This is for an unwinder whose stages share work on the frame, which they keep in `state`.
    #[inline]
    pub fn ask_in_turn<S>(
        &mut self,
        state: &mut S,
        stages: &[fn(&mut S, &mut Step<'_, A>) -> Answer],
    ) -> Answer {
        let mut so_far = Answer::NotMine;
        for stage in stages {
            so_far = self.ask_after(so_far, |step| stage(state, step));
            if self.is_final(so_far) {
                break;
            }
        }
        so_far
    }

    /// The same for two stages, whose calls can then be inlined.
    #[inline(always)]
    pub(crate) fn ask_both<S>(
        &mut self,
        state: &mut S,
        first: impl FnOnce(&mut Self, &mut S) -> Answer,
        next: impl FnOnce(&mut Self, &mut S) -> Answer,
    ) -> Answer {
        match self.ask(|step| first(step, state)) {
            answer if self.is_final(answer) => answer,
            answer => self.ask_after(answer, |step| next(step, state)),
        }
    }

    /// Whether nobody else should be asked. If the memory or the budget ran out, another unwinder
    /// could only invent a caller. If a register was lacking, the walk recovers it and asks again.
    #[inline(always)]
    fn is_final(&self, answer: Answer) -> bool {
        match answer {
            Answer::NotMine => false,
            Answer::Failed(Cause::OverBudget | Cause::OtherStack) => true,
            Answer::Failed(cause) => cause == Cause::StackCopyEnded || self.lacked_register(),
            _ => true,
        }
    }

    /// Asks one more unwinder. If it finds no caller either, an `earlier` failure stands.
    #[inline(always)]
    fn ask_after(&mut self, earlier: Answer, unwinder: impl FnOnce(&mut Self) -> Answer) -> Answer {
        match (earlier, self.ask(unwinder)) {
            (_, over_budget @ Answer::Failed(Cause::OverBudget)) => over_budget,
            (Answer::Failed(first), Answer::NotMine | Answer::Failed(_)) => self.fail(first),
            (_, answer) => answer,
        }
    }

    /// Asks one unwinder, and turns an answer that fails the checks into a failure.
    #[inline]
    pub(crate) fn ask(&mut self, unwinder: impl FnOnce(&mut Self) -> Answer) -> Answer {
        self.caller.forget_all();
        self.accepted = None;
        match unwinder(self) {
            // Whatever an analysis concludes from a search that was cut short is worthless.
            _ if self.context.is_over_budget() => self.fail(Cause::OverBudget),
            Answer::NotMine => Answer::NotMine,
            Answer::Rule(rule) if self.defers_rules && !self.read_sample.get() => {
                self.deferred = true;
                Answer::Rule(rule)
            }
            answer => self.judge(answer),
        }
    }

    fn judge(&mut self, answer: Answer) -> Answer {
        if let Answer::Failed(cause) = answer {
            return self.fail(cause);
        }
        // A chain within has checked it already.
        if self.is_supposed || self.accepted == Some(answer) {
            return answer;
        }
        let depends_on_sample = self.read_sample.get() || matches!(answer, Answer::Caller(_));
        self.cacheable = (!depends_on_sample).then_some(answer);
        match self.check(&answer) {
            Ok(()) => {
                self.accepted = Some(answer);
                answer
            }
            Err(cause) => {
                if !self.lacked_register() {
                    self.context.tell(Note::Rejected(cause));
                    self.note(format_args!("rejected: {cause}"));
                }
                self.fail(cause)
            }
        }
    }

    /// After a failure, which unwinder answers depends on the sample. Only a rule that ran out of
    /// stack stays cacheable, since nobody is asked after it.
    #[inline]
    fn fail(&mut self, cause: Cause) -> Answer {
        self.read_sample.set(true);
        if cause != Cause::StackCopyEnded {
            self.cacheable = None;
        }
        Answer::Failed(cause)
    }
}
