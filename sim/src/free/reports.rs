//! The reports of a free run's jobs.

use stackwright_core::JobState;
use stackwright_node::{Catalogue, JobId, PortError};
use stackwright_store::{Disclosure, Report};

use super::FreeRuns;
use super::world::at_once;
use crate::Replayed;

impl FreeRuns {
    /// Runs a seed with the journal on. It gives the run's own verdict, and the report of each job
    /// with the state that the job is left in. Last comes one report of them all, with real names.
    #[doc(hidden)]
    pub fn reports(&mut self, seed: u64) -> Result<(Replayed, Vec<(String, JobState)>), PortError> {
        let (mut trace, dice) = self.generate(seed);
        trace.setting.journal = true;
        let (replayed, _) = trace.run(Some(dice), None, false, &mut self.store);

        let store = self.store.as_ref().ok_or_else(|| PortError::new("the run has no store"))?;
        let jobs = at_once(store.jobs(None, Report::MAX_JOBS))?;
        let report = |ids: &[JobId], disclosure| {
            let report =
                store.report(ids, disclosure)?.map_err(|_| PortError::new("a job is gone"))?;
            Ok::<_, PortError>(report.to_string())
        };
        let mut reports = Vec::new();
        for job in jobs.iter().rev() {
            reports.push((report(&[job.id], Disclosure::Anonymous)?, job.record.row.state()));
        }
        if let Some(newest) = jobs.first() {
            let all = Vec::from_iter(jobs.iter().map(|job| job.id));
            reports.push((report(&all, Disclosure::Real)?, newest.record.row.state()));
        }
        Ok((replayed, reports))
    }
}
