//! `forecast`.

use crate::shell::Shell;

#[test]
fn with_slots_to_spare_and_nothing_bad_each_change_waits_for_one_check_of_its_own() {
    let (code, waits) = Shell::new().json(
        "forecast --slots 16 --per-hour 6 --check-time 10m --bad 0 --changes 50 --seeds 0..2",
    );
    let keys = ["median_seconds", "p95_seconds", "checks_per_change", "good_ejected"];
    assert_eq!((code, keys.map(|key| waits[key].as_f64().unwrap())), (0, [600.0, 600.0, 1.0, 0.0]));
    assert!(waits["by_slots"][0]["p95_seconds"].as_f64().unwrap() > 900.0, "{waits}");
}

#[test]
fn flakes_eject_some_good_changes_and_a_seed_always_gives_the_same() {
    let (shell, command) =
        (Shell::new(), "forecast --slots 3 --flaky 0.4 --changes 60 --seeds 3..5");
    let (code, waits) = shell.json(command);
    assert!(code == 0 && waits["good_ejected"].as_f64().unwrap() > 0.0, "{waits}");
    assert_eq!(shell.json(command), (0, waits));
}

#[test]
fn the_table_and_the_plot_have_each_number_of_slots() {
    let shell = Shell::new();
    let (code, text) = shell.run("forecast --slots 5 --changes 40 --seeds 0..2 --html plot.html");
    assert_eq!(code, 0);
    insta::assert_snapshot!(text);
    assert_eq!(
        std::fs::read_to_string(shell.path("plot.html")).unwrap().matches("<circle").count(),
        10
    );
    let (code, text) = shell.run("forecast --bad 1 --changes 5 --seeds 0..1 --html plot.html");
    assert!(code == 0 && text.contains("none landed"), "{text}");
}

#[test]
fn a_number_out_of_range_is_named() {
    for bad in
        ["--slots 0", "--per-hour 0", "--bad NaN", "--flaky 1", "--check-time 0", "--seeds 0.."]
    {
        let (code, text) = Shell::new().run(&format!("forecast {bad}"));
        assert!(code == 2 && text.contains(bad[2..].split(' ').next().unwrap()), "{text}");
    }
}
