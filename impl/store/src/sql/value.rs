//! The two column types that both databases share: 64-bit integers and text.

use serde::de::DeserializeOwned;
use stackwright_node::{CommitId, EntryId, JobId};

use crate::StoreError;
use crate::error::Result;

/// A statement's parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Param<'a> {
    Integer(i64),
    Text(&'a str),
}

impl From<u64> for Param<'_> {
    /// No row has a number near the limit, so a larger one compares and matches as it should.
    fn from(number: u64) -> Self {
        Self::Integer(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<usize> for Param<'_> {
    fn from(count: usize) -> Self {
        (count as u64).into()
    }
}

impl From<i32> for Param<'_> {
    fn from(number: i32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<bool> for Param<'_> {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl From<JobId> for Param<'_> {
    fn from(job: JobId) -> Self {
        job.0.into()
    }
}

impl From<EntryId> for Param<'_> {
    fn from(entry: EntryId) -> Self {
        entry.0.into()
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Param<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

/// One column of one row.
#[derive(Debug)]
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Text(String),
}

/// A row, whose columns are taken from left to right.
#[derive(Debug)]
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl FromIterator<Cell> for Row {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        Self(Vec::from_iter(cells).into_iter())
    }
}

fn expected(what: &str) -> StoreError {
    StoreError::Unreadable(format!("a column does not hold {what}"))
}

impl Row {
    pub(crate) fn optional_number(&mut self) -> Result<Option<u64>> {
        match self.0.next() {
            Some(Cell::Null) => Ok(None),
            Some(Cell::Integer(number @ 0..)) => Ok(Some(number.unsigned_abs())),
            Some(Cell::Integer(_) | Cell::Text(_)) | None => Err(expected("a natural number")),
        }
    }

    pub(crate) fn optional_text(&mut self) -> Result<Option<String>> {
        match self.0.next() {
            Some(Cell::Null) => Ok(None),
            Some(Cell::Text(text)) => Ok(Some(text)),
            Some(Cell::Integer(_)) | None => Err(expected("text")),
        }
    }

    pub(crate) fn number(&mut self) -> Result<u64> {
        self.optional_number()?.ok_or_else(|| expected("a number"))
    }

    pub(crate) fn signed(&mut self) -> Result<i32> {
        let Some(Cell::Integer(number)) = self.0.next() else { return Err(expected("an integer")) };
        number.try_into().map_err(|_| expected("a small integer"))
    }

    pub(crate) fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        self.optional_text()?.ok_or_else(|| expected("text"))
    }

    pub(crate) fn commit(&mut self) -> Result<CommitId> {
        self.text()?.parse().map_err(|_| expected("a commit id"))
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}
