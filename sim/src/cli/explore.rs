//! `explore`: stateright's explorer, over what `check` searches.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};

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
    let (address, _held) = reserve(args.port).map_err(|error| {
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

/// stateright binds its own socket, panics if the port is taken, and does not say which one it got.
/// So the port is tried first. While the connection is open, the system gives the port to no one
/// who asks for any, but stateright can still bind it by number.
fn reserve(port: u16) -> io::Result<(SocketAddr, [TcpStream; 2])> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let address = listener.local_addr()?;
    Ok((address, [TcpStream::connect(address)?, listener.accept()?.0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_goes_only_to_whoever_names_it() {
        let (address, _held) = reserve(0).unwrap();
        // Linux draws from about 7,000 ports.
        for _ in 0..40_000 {
            assert_ne!(
                TcpListener::bind((address.ip(), 0)).unwrap().local_addr().unwrap(),
                address
            );
        }
        TcpListener::bind(address).unwrap();
    }
}
