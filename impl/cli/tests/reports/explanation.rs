//! Holds the histories of real jobs against the model.

use std::fs;
use std::process::Command;

use stackwright_model::{Story, Trace};

/// The story of each job that `stackwright`, as this closure runs it, has a report of. The model
/// must explain every one, and find no property broken.
#[track_caller]
pub(crate) fn stories(stackwright: impl Fn() -> Command) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut stories = Vec::new();
    for job in 1.. {
        let output = stackwright().args(["report", &job.to_string()]).output().unwrap();
        if String::from_utf8_lossy(&output.stderr).contains("there is no job") {
            break;
        }
        assert!(output.status.success(), "{output:?}");
        fs::write(&file, &output.stdout).unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        let trace = Trace::read(file.path()).unwrap_or_else(|error| panic!("{error}\n{report}"));
        let story = Story::new(&trace, &trace.design()).unwrap().to_string();
        assert!(!story.contains("Broken:"), "{story}\n{report}");
        stories.push(story);
    }
    assert!(!stories.is_empty(), "there is no job");
    stories
}
