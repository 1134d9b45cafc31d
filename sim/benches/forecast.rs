//! The waits that 8 slots give under three loads, beside those of one slot and the targets.

use std::process::ExitCode;

use stackwright_sim::Forecast;

/// Changes an hour and the shares that are bad and flaky. Then the most allowed: the median wait
/// and its 95th percentile, in checks, and the checks for each change.
const LOADS: [([f64; 3], [f64; 3]); 3] = [
    ([9.0, 0.05, 0.0], [1.1, 2.0, 1.3]),
    ([9.0, 0.05, 0.05], [1.15, 3.0, 1.6]),
    ([24.0, 0.03, 0.02], [1.7, 4.8, 1.05]),
];
const MOST_EJECTED: f64 = 0.005;

fn main() -> ExitCode {
    let mut holds = true;
    for ([per_hour, bad, flaky], targets) in LOADS {
        println!(
            "{per_hour} an hour, {bad} bad, {flaky} flaky (targets: {targets:?}, {MOST_EJECTED} ejected)"
        );
        for slots in [1, 8] {
            let mut forecast = Forecast::default();
            (forecast.slots, forecast.per_hour, forecast.bad, forecast.flaky) =
                (slots, per_hour, bad, flaky);
            let waits = forecast.run().unwrap();
            let in_checks = |wait: Option<f64>| wait.unwrap() / forecast.check_time.as_secs_f64();
            let found = [
                in_checks(waits.median_seconds),
                in_checks(waits.p95_seconds),
                waits.checks_per_change,
            ];
            println!("  {slots} slots: {found:.2?}, {:.4} ejected", waits.good_ejected);
            let is_within = found.iter().zip(targets).all(|(&found, target)| found <= target);
            holds &= slots == 1 || is_within && waits.good_ejected <= MOST_EJECTED;
        }
    }
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
