//! `flaws`: the catalogue.

use serde_json::json;
use stackwright_model::Flaw;

use super::output::Output;

pub(super) fn run() -> Output {
    let row =
        |name: &dyn ToString, model: &dyn ToString, property: &dyn ToString, summary: &str| {
            format!(
                "{:22} {:9} {:21} {summary}\n",
                name.to_string(),
                model.to_string(),
                property.to_string()
            )
        };
    let rows =
        Flaw::all().map(|flaw| row(&flaw, &flaw.bounds().model, &flaw.property(), flaw.summary()));
    let entry = |flaw: Flaw| {
        let published = Flaw::published().any(|other| other == flaw);
        json!({ "name": flaw, "model": flaw.bounds().model, "property": flaw.property(), "summary": flaw.summary(), "published": published })
    };
    Output {
        text: row(&"FLAW", &"MODEL", &"BREAKS", "WHAT IT DOES") + &rows.collect::<String>(),
        json: Flaw::all().map(entry).collect(),
        code: 0,
    }
}
