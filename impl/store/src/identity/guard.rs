//! A connection that checks, in every transaction, that its store is still the same.

use super::marker::Marker;
use super::{Identity, Mark, Owner};
use crate::error::Result;
use crate::sql::{Access, Connection, Param, Row};
use crate::{Loss, StoreError};

pub(super) struct Guard {
    inner: Box<dyn Connection>,
    name: String,
    marker: Marker,
    /// The furthest that this connection has seen the store get.
    seen: Mark,
    owner: Owner,
    may_number_rows: bool,
}

impl Guard {
    pub(super) fn new(
        inner: Box<dyn Connection>,
        name: String,
        marker: Marker,
        Identity { mark, owner }: Identity,
    ) -> Self {
        Self { inner, name, marker, seen: mark, owner, may_number_rows: false }
    }

    fn check(&mut self) -> Result<Mark> {
        let lost = |loss| StoreError::Lost { store: self.name.clone(), loss };
        let Identity { mark, owner } =
            Identity::read(&mut *self.inner)?.ok_or_else(|| lost(Loss::Replaced))?;
        if let Some(loss) = self.seen.loss(&mark) {
            return Err(lost(loss));
        }
        let is_mirror = !owner.forge.is_empty() && owner.forge == self.owner.forge;
        if owner.id != self.owner.id && !is_mirror {
            let (theirs, ours) = (owner.describe(), self.owner.describe());
            return Err(StoreError::OtherRepository { store: self.name.clone(), theirs, ours });
        }
        Ok(mark)
    }
}

impl Connection for Guard {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.inner.begin(access)?;
        self.seen = self.check()?;
        self.may_number_rows = access == Access::Exclusive;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let reached = self.may_number_rows.then(|| self.check()).transpose()?;
        self.inner.commit()?;
        // Only a commit that raised a number has surely synced, and with it all that came before.
        if let Some(reached) = reached.filter(|reached| *reached != self.seen) {
            // The write has succeeded, and a marker that lags raises no false alarm.
            let _lags = self.marker.raise(&reached);
            self.seen = reached;
        }
        Ok(())
    }

    fn query(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.inner.query(sql, params)
    }

    fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> Result<u64> {
        self.inner.execute(sql, params)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.inner.script(sql)
    }

    fn has_schema(&mut self) -> Result<bool> {
        self.inner.has_schema()
    }

    fn translate(&self, migration: &str) -> String {
        self.inner.translate(migration)
    }
}
