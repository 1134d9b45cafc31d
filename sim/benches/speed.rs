//! The model checker beside stateright's own `2pc` example, and free runs beside runs in step.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Measured {
    output: String,
    seconds: f64,
    /// Linux only.
    peak_megabytes: u64,
}

fn measure(command: &mut Command) -> Result<Measured> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut peak_megabytes = 0;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
        });
        peak_megabytes = kilobytes.map_or(peak_megabytes, |kilobytes| kilobytes / 1000);
        std::thread::sleep(Duration::from_millis(10));
    }
    let seconds = start.elapsed().as_secs_f64();
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(Measured { output: String::from_utf8(output.stdout)?, seconds, peak_megabytes })
}

/// Builds the example from the source of the stateright release that the model uses.
fn build_two_phase_commit() -> Result<PathBuf> {
    let metadata: Value = serde_json::from_slice(
        &Command::new(env!("CARGO")).args(["metadata", "--format-version", "1"]).output()?.stdout,
    )?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == "stateright")
        .and_then(|package| package["manifest_path"].as_str());
    let source = Path::new(manifest.ok_or("stateright is not a dependency")?).with_file_name("");
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stateright");
    if !copy.exists() {
        measure(Command::new("cp").arg("-R").args([&source, &copy]))?;
        fs::write(
            copy.join("Cargo.toml"),
            fs::read_to_string(source.join("Cargo.toml"))? + "\n[workspace]\n",
        )?;
    }
    measure(
        Command::new(env!("CARGO"))
            .args(["build", "--quiet", "--release", "--example", "2pc", "--target-dir", "target"])
            .current_dir(&copy),
    )?;
    Ok(copy.join("target/release/examples/2pc"))
}

/// Prints and returns the rate of the count under `key`.
fn simulator(arguments: &str, key: &str) -> Result<f64> {
    let measured = measure(
        Command::new(env!("CARGO_BIN_EXE_stackwright-sim"))
            .args(arguments.split(' '))
            .arg("--json"),
    )?;
    Ok(report(
        arguments,
        serde_json::from_str::<Value>(&measured.output)?[key].as_f64().ok_or("no count")?,
        key,
        &measured,
    ))
}

fn report(
    what: &str,
    count: f64,
    unit: &str,
    Measured { seconds, peak_megabytes, .. }: &Measured,
) -> f64 {
    println!(
        "{what:62} {count:>9} {unit:6} {seconds:6.1} s {:>8.0}/s {peak_megabytes:>5} MB",
        count / seconds
    );
    count / seconds
}

fn main() -> Result<()> {
    // The example always takes one thread for each core, as `check` does by default.
    let peer = measure(Command::new(build_two_phase_commit()?).args(["check", "8"]))?;
    let unique = peer
        .output
        .rsplit("unique=")
        .next()
        .and_then(|rest| rest.split(',').next())
        .ok_or("no count")?;
    let peer = report("2pc check 8", unique.parse()?, "states", &peer);
    for bounds in [
        "restack --layers 3 --workers 2 --faults 2 --pushes 2",
        "merge",
        "queue --prs 3 --workers 2 --faults 1 --pushes 1",
        "combined",
    ] {
        println!(
            "  {:.2} times the rate of 2pc",
            simulator(&format!("check {bounds}"), "states")? / peer
        );
    }
    for arguments in ["--seeds 0..4000", "--seeds 0..300 --git disk"] {
        let in_step = simulator(&format!("run --threads 1 {arguments}"), "runs")?;
        let free = simulator(&format!("run --threads 1 --free {arguments}"), "runs")?;
        println!("  {:.2} times the rate in step", free / in_step);
    }
    Ok(())
}
