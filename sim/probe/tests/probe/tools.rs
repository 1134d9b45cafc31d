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

pub(crate) fn shell_in(source: Source, script: &str) -> Probe {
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

/// The properties that have findings.
pub(crate) fn broken(report: &Report) -> Vec<&'static str> {
    assert_eq!(report.undecided, []);
    let names = report.findings.iter().map(|finding| finding.case.property());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

/// From now on ptrace fails in this thread and in all that it starts, as it does in many containers.
pub(crate) fn forbid_ptrace() {
    let op = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        op(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_ptrace as u32, 1),
        op(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        op(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the only pointer is to `program`, which outlives the call that copies it.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program), 0);
    }
}
