//! `flaws`: the catalogue.

use serde_json::json;
use stackwright_model::Flaw;
use stackwright_sim::NodeFlaw;
use strum::IntoEnumIterator;

use super::output::Output;

/// In place of a model, for a flaw that only free runs can find.
const NODE: &str = "node";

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
    let protocols =
        Flaw::all().map(|flaw| row(&flaw, &flaw.bounds().model, &flaw.property(), flaw.summary()));
    let nodes = NodeFlaw::iter().map(|flaw| row(&flaw, &NODE, &flaw.property(), flaw.summary()));
    let entry = |flaw: Flaw| {
        let published = Flaw::published().any(|other| other == flaw);
        json!({
            "name": flaw, "model": flaw.bounds().model, "property": flaw.property(),
            "summary": flaw.summary(), "published": published,
        })
    };
    let node_entry = |flaw: NodeFlaw| {
        json!({
            "name": flaw, "model": NODE, "property": flaw.property(),
            "summary": flaw.summary(), "published": false,
        })
    };
    Output {
        text: row(&"FLAW", &"MODEL", &"BREAKS", "WHAT IT DOES")
            + &protocols.chain(nodes).collect::<String>(),
        json: Flaw::all().map(entry).chain(NodeFlaw::iter().map(node_entry)).collect(),
        code: 0,
    }
}
