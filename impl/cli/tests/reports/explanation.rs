//! Holds the histories of real jobs against the shipped core and the judge.

use std::fs;
use std::process::{Command, Output};

use stackwright_model::{Story, Trace};

#[track_caller]
fn tell(output: &Output) -> String {
    assert!(output.status.success(), "{output:?}");
    let (file, report) =
        (tempfile::NamedTempFile::new().unwrap(), String::from_utf8_lossy(&output.stdout));
    fs::write(&file, &output.stdout).unwrap();
    let trace = Trace::read(file.path()).unwrap_or_else(|error| panic!("{error}\n{report}"));
    let story = Story::new(&trace, &trace.design()).unwrap().to_string();
    assert_eq!(trace.violates, None, "{story}\n{report}");
    story
}

/// The story of the report that this command prints. It must break no property.
#[track_caller]
pub(crate) fn story(mut report: Command) -> String {
    tell(&report.output().unwrap())
}

/// The same for each job that `stackwright`, as this closure runs it, has a report of.
#[track_caller]
pub(crate) fn stories(stackwright: impl Fn() -> Command) -> Vec<String> {
    let mut stories = Vec::new();
    for job in 1.. {
        let output = stackwright().args(["report", &job.to_string()]).output().unwrap();
        if String::from_utf8_lossy(&output.stderr).contains("there is no job") {
            break;
        }
        stories.push(tell(&output));
    }
    assert!(!stories.is_empty(), "there is no job");
    if stories.len() > 1 {
        let mut together = stackwright();
        together.args(["report", &format!("1-{}", stories.len().min(100))]);
        story(together);
    }
    stories
}
