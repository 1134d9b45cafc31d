//! A free run's record as JSON, with an act or a fault on each line.

use std::fmt;

use serde::Serialize;

use super::{FORMAT, FreeTrace};

/// The key that tells a free run's file from a trace of the model. Its value is the format's version.
const FORMAT_KEY: &str = "stackwright-free-run";

/// Why a text is no free run's record.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidFreeTrace(String);

impl FreeTrace {
    /// Reads a file's text. `None` if it is not marked as a free run's.
    pub fn parse(text: &str) -> Result<Option<Self>, InvalidFreeTrace> {
        let text = text.trim_start_matches('\u{feff}');
        let keys = serde_json::from_str::<serde_json::Value>(text).unwrap_or_default();
        match keys.get(FORMAT_KEY) {
            None => return Ok(None),
            Some(version) if *version == FORMAT => {}
            Some(other) => {
                let why = format!("its format is version {other}, and this release reads {FORMAT}");
                return Err(InvalidFreeTrace(why));
            }
        }
        let trace: Self =
            serde_json::from_str(text).map_err(|it| InvalidFreeTrace(it.to_string()))?;
        trace.fault().map_or(Ok(Some(trace)), |why| Err(InvalidFreeTrace(why)))
    }
}

impl fmt::Display for FreeTrace {
    /// An act or a fault to a line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn line(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("every key is text")
        }
        fn lines(items: &[impl Serialize]) -> String {
            let items: Vec<_> = items.iter().map(|item| format!("\n    {}", line(item))).collect();
            format!("[{}\n  ]", items.join(","))
        }
        let keys = [
            (FORMAT_KEY, line(&self.format)),
            ("flaws", line(&self.flaws)),
            ("node-flaws", line(&self.node_flaws)),
            ("violates", line(&self.violates)),
            ("judged", line(&self.judged)),
            ("schedule", line(&self.schedule)),
            ("setting", line(&self.setting)),
            ("acts", lines(&self.acts)),
            ("faults", lines(&self.faults)),
        ];
        let keys = keys.into_iter().filter(|&(key, _)| key != "judged" || !self.judged.is_all());
        let keys = Vec::from_iter(keys.map(|(key, value)| format!("  \"{key}\": {value}")));
        writeln!(f, "{{\n{}\n}}", keys.join(",\n"))
    }
}
