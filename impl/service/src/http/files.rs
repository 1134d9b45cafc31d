//! The dashboard's own files, which are part of the binary.

use super::reply::{self, Reply};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../dashboard/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files!["index.html", "dashboard.css", "dashboard.js",];

pub(super) fn file(path: &str) -> Option<Reply> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        _ => "text/html; charset=utf-8",
    };
    Some(reply::text(kind, *content))
}
