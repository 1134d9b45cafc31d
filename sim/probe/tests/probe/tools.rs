//! The shell tools under test. Each restacks `layer-1` and `layer-2` onto `main`.

use stackwright_probe::{Error, Probe, Report, Source};

pub(crate) const NO_USER_CONFIG: &str =
    "set -e; export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1";

/// Sets `old1`, `old2`, `new1` and `new2`. The new ids differ on every run.
const PREPARE: &str = r#"
    old1=$(git rev-parse layer-1) old2=$(git rev-parse layer-2)
    rebuild() { git commit-tree -m "$$ $1" -p "$2" "$(git merge-tree --write-tree main "$1")"; }
    new1=$(rebuild $old1 main)
    new2=$(rebuild $old2 $new1)
"#;

pub(crate) const LEASED: &str = "
    git update-ref refs/heads/layer-1 $new1 $old1
    git update-ref refs/heads/layer-2 $new2 $old2";

pub(crate) const FORCED: &str = "
    git update-ref refs/heads/layer-1 $new1
    git update-ref refs/heads/layer-2 $new2";

/// One rename moves both branches. A push writes a loose ref, which outranks the packed one.
pub(crate) const ATOMIC: &str = r#"
    printf '%s refs/heads/%s\n' $new1 layer-1 $new2 layer-2 $(git rev-parse main) main >.git/next
    mv .git/next .git/packed-refs"#;

pub(crate) fn shell(script: &str) -> Probe {
    shell_in(Source::Layers(2), script)
}

fn shell_in(source: Source, script: &str) -> Probe {
    Probe::new(source, ["sh", "-c", &format!("{NO_USER_CONFIG}\n{script}")])
}

pub(crate) fn publishing_in(source: Source, publish: &str) -> Probe {
    shell_in(source, &format!("{PREPARE}{publish}"))
}

pub(crate) fn publishing(publish: &str) -> Probe {
    publishing_in(Source::Layers(2), publish)
}

pub(crate) fn with_packed_refs(mut probe: Probe) -> Probe {
    probe.setup = Some(format!("{NO_USER_CONFIG}; git pack-refs --all").into());
    probe
}

pub(crate) fn run(probe: &Probe) -> Report {
    probe.run(|_, _| true).unwrap()
}

pub(crate) fn only(mut probe: Probe, case: &str) -> Report {
    probe.only = Some(case.parse().unwrap());
    run(&probe)
}

pub(crate) fn refusal(probe: &Probe) -> Error {
    probe.run(|_, _| true).unwrap_err()
}

pub(crate) fn cases(report: &Report) -> Vec<String> {
    report.findings.iter().map(|finding| finding.case.to_string()).collect()
}
