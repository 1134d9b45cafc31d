//! The dashboard's own files, which are part of the binary.

use super::reply::{self, Reply};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../dashboard/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "dashboard.css",
    "pictures.css",
    "dashboard.js",
    "pages/change.js",
    "pages/home.js",
    "pages/job.js",
    "pages/lists.js",
    "pages/log.js",
    "pages/queue.js",
    "parts/chain.js",
    "parts/checks.js",
    "parts/entry.js",
    "parts/job.js",
    "parts/layout.js",
    "parts/notices.js",
    "parts/plots.js",
    "parts/queue.js",
    "parts/terminal.js",
    "parts/time.js",
    "parts/words.js",
    "shell/address.js",
    "shell/api.js",
    "shell/changes.js",
    "shell/dom.js",
    "shell/navigation.js",
    "shell/question.js",
    "shell/session.js",
];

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
