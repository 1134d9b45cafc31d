//! Which store a URL names.

use std::path::{Path, PathBuf};

use crate::StoreError;
use crate::error::Result;
use crate::sql::Postgres;

pub(crate) enum Address {
    File(PathBuf),
    Server(Box<Postgres>),
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let path = if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            return Ok(Self::Server(Box::new(Postgres::new(url)?)));
        } else if let Some(path) = url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")) {
            Some(path)
        } else if url.contains(":/") && !Path::new(url).is_absolute() || url.contains("password=") {
            // As a path, a mistyped URL would put its password in a file name.
            None
        } else {
            Some(url)
        };
        let expected = "expected `postgres://…`, `sqlite:PATH` or a path";
        let path = path.filter(|path| !path.is_empty());
        path.map(|path| Self::File(path.into())).ok_or(StoreError::BadUrl(expected.to_owned()))
    }
}
