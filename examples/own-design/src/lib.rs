//! A restack that pushes only its bottom layer, and leaves the others to their authors.

use stackwright_core::{
    Answer, Circumstances, Commit, Hardened, Job, Protocol, Purpose, Request, Step,
};

/// The shipped design, but for what a publish moves.
#[derive(Clone)]
pub struct BottomOnly;

impl<C: Commit> Protocol<C> for BottomOnly {
    type Row = Job<C>;

    fn begin(&self, row: &Job<C>, now: Circumstances) -> Step<Job<C>, C> {
        Hardened.begin(row, now)
    }

    fn resume(
        &self,
        row: &Job<C>,
        request: &Request<C>,
        answer: Answer<C>,
        now: Circumstances,
    ) -> Step<Job<C>, C> {
        let mut step = Hardened.resume(row, request, answer, now);
        if let Step::Send(Request::Transact(transaction)) = &mut step
            && transaction.purpose == Purpose::Publish
        {
            transaction.moves.truncate(1);
        }
        step
    }

    fn is_paced(&self, row: &Job<C>) -> bool {
        Hardened.is_paced(row)
    }
}
