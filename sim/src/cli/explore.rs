//! `explore`: stateright's explorer, over what `check` searches.

use std::net::{Ipv4Addr, TcpListener};

use serde_json::json;

use super::output::{BadInput, Output, Verdict};
use super::searches::SearchArgs;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    searches: SearchArgs,
    /// The port on localhost
    #[arg(long, default_value_t = 3000)]
    port: u16,
}

pub(super) fn run(args: &Args) -> Result<Output, BadInput> {
    let all = args.searches.bounds()?;
    // stateright panics on a port that is taken, so it is tried first.
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port))
        .and_then(|listener| listener.local_addr());
    let address = free.map_err(|error| {
        BadInput(format!(
            "cannot listen on port {}: {error}. Choose another with --port",
            args.port
        ))
    })?;
    all.iter().for_each(|bounds| eprintln!("Exploring {bounds}"));
    eprintln!(
        "Open http://{address}/#/steps/0 and press \"Run to completion\" for the verdicts. Ctrl-C here stops it."
    );
    let searches = Vec::from_iter(all.into_iter().map(|bounds| args.searches.search(bounds, 0)));
    stackwright_model::explore(&searches, address)?;
    Ok(Output::new(Verdict::Inconclusive, Vec::new(), json!({}), String::new()))
}
