//! `replay`: one trace, on a real repository.

use std::path::PathBuf;

use serde_json::json;
use stackwright_core::Host;
use stackwright_model::{Design, Story, Trace};
use stackwright_sim::{Replay, ReplayError, Replayed};

use super::output::{BadInput, Output, Traces, quoted};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The trace file
    trace: PathBuf,
    /// Run the hardened design through the same faults and pushes, until it is at rest
    #[arg(long)]
    fixed: bool,
    /// Leave the repository at DIR/repo.git, as of the violation or else the end
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub(super) fn run(args: &Args, traces: &Traces) -> Result<Output, BadInput> {
    let unusable = BadInput::in_file(&args.trace);
    let (mut trace, mut unplaced) = (Trace::read(&args.trace).map_err(&unusable)?, Vec::new());
    if args.fixed {
        let adapted = trace.adapted_to(&Design::hardened()).map_err(&unusable)?;
        (trace, unplaced) = (adapted.trace, adapted.unplaced);
    }
    let story = Story::new(&trace, &trace.design()).map_err(&unusable)?;
    let replay = Replay::new(&trace);
    let replayed = match &args.keep {
        Some(folder) => replay.keep(folder),
        None => replay,
    };
    let replayed = replayed.run().map_err(|error| match error {
        ReplayError::Trace(error) => unusable(error),
        other => other.into(),
    })?;

    let flaws: Vec<_> = trace.flaws.iter().map(ToString::to_string).collect();
    let design = if flaws.is_empty() {
        "the hardened design".into()
    } else {
        format!("a design with {}", flaws.join(", "))
    };
    let host = if trace.scenario.host == Host::Atomic { "atomic" } else { "unfenced" };
    let mut text =
        format!("Replaying {design} on a real repository, as an {host} host.\n\n{story}\n");
    for (number, step) in &unplaced {
        text += &format!("The hardened design has no place for step {number}: {}\n", json!(step));
    }
    let (mut violations, mut divergence) = (Vec::new(), json!(null));
    match &replayed {
        Replayed::Holds => {
            text += "The repository matched the model after every step, and every property holds.\n"
        }
        Replayed::Violated(property) => {
            text += "The repository matched the model after every step, and shows the same violation.\n";
            let path =
                if args.fixed { traces.save("hardened", &trace)?.path } else { args.trace.clone() };
            violations.push(json!({ "property": property, "trace": path.to_string_lossy() }));
            if !flaws.is_empty() {
                text += &format!(
                    "\nSee the hardened design survive it:\n  stackwright-sim replay --fixed {}\n",
                    quoted(&args.trace)
                );
            }
        }
        Replayed::Diverged { step, difference } => {
            text += &format!("The engine diverged from the model at step {step}: {difference}\n");
            divergence = json!({ "step": step, "difference": difference });
        }
    }
    if let Some(folder) = &args.keep {
        text += &format!(
            "\nLook at the repository:\n  git -C {} log --graph --oneline --branches\n",
            quoted(&folder.join("repo.git"))
        );
    }
    let unplaced: Vec<_> =
        unplaced.iter().map(|(number, step)| json!({ "step": number, "action": step })).collect();
    let saved =
        (args.fixed && traces.is_wanted()).then(|| traces.save("fixed", &trace)).transpose()?;
    let keys = json!({ "trace": saved.map(|saved| saved.path.to_string_lossy().into_owned()), "steps": trace.steps.len(), "unplaced": unplaced, "divergence": divergence });
    Ok(Output::new((&replayed).into(), violations, keys, text))
}
