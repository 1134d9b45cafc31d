use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use crate::project::Project;

#[test]
fn a_terminal_is_told_of_a_slow_step_and_a_pipe_is_not() {
    let project = Project::stack();
    project.script(".git/hooks/pre-rebase", "until test -e ../go; do sleep 0.05; done");
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut child = project
        .stackwright("restack main a b c")
        .stdout(Stdio::null())
        .stderr(terminal.slave)
        .spawn()
        .unwrap();
    let (mut screen, mut shown) = (File::from(terminal.master), [0; 9]);
    screen.read_exact(&mut shown).unwrap();
    project.write("../go", "");
    assert!(child.wait().unwrap().success());
    assert_eq!(&shown, b"Rebasing.");

    project.script(".git/hooks/pre-rebase", "sleep 1.5");
    assert_eq!(project.run("move b --onto main").exits(0).stderr, "");
}
