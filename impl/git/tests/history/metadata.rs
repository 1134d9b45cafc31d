//! What a rewritten commit keeps, and how it is signed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use stackwright_git::history::HistoryError;

use crate::sandbox::{NOW, Sandbox};

#[test]
fn author_message_and_headers_are_kept_byte_for_byte_and_a_stale_signature_is_not() {
    let repo = Sandbox::new().with_stack();
    let author = &b"author Ren\xe9 <r@example.com> 1234567890 -0330\n"[..];
    let (headers, message) = (
        &b"encoding ISO-8859-1\nchange-id zzzz\n"[..],
        &b"\n# caf\xe9  \r\n\n\ngpgsig no line end"[..],
    );
    let links = format!("tree {}\nparent {}\n", repo.id("a^{tree}"), repo.id("a~"));
    let signature = b"gpgsig -----BEGIN-----\n \n stale\n -----END-----\n";
    repo.write(
        ".git/raw",
        [
            links.as_bytes(),
            author,
            b"committer C <c@example.com> 1 +0000\n",
            headers,
            signature,
            message,
        ]
        .concat(),
    );
    repo.git(&format!("branch -f a {}", repo.git("hash-object -t commit -w .git/raw")));

    let rewritten = repo.run(["cat-file", "commit", &repo.restack("a")[0].to_string()]).stdout;
    assert_eq!(rewritten.split_inclusive(|&byte| byte == b'\n').nth(2), Some(author));
    assert!(
        rewritten.ends_with(&[format!("> {NOW} +0000\n").as_bytes(), headers, message].concat())
    );
}

/// Gives the tip of `a` these lines after its parent, and restacks it.
fn rewrite(repo: &Sandbox, rest: &[u8]) -> String {
    let links = format!("tree {}\nparent {}\n", repo.id("a^{tree}"), repo.id("a~"));
    repo.write(".git/raw", [links.as_bytes(), rest].concat());
    repo.git(&format!("branch -f a {}", repo.git("hash-object --literally -t commit -w .git/raw")));
    repo.restack("a")[0].to_string()
}

#[test]
fn every_name_reads_rightly_under_the_encoding_header() {
    for (committer, encoding) in [("Zoë", "ISO-8859-1"), ("山田", "")] {
        let repo = Sandbox::new().with_stack();
        repo.git(&format!("config user.name {committer}"));
        let new = rewrite(
            &repo,
            b"author Ren\xe9 <r@example.com> 1 +0000\ncommitter C <c@example.com> 1 +0000\n\
              encoding ISO-8859-1\n\ncaf\xe9\n",
        );
        let shown = repo.git(&format!("log -1 --encoding=UTF-8 --format=%an,%cn,%s {new}"));
        assert_eq!(shown, format!("René,{committer},café"));
        let stored = repo.git(&format!("cat-file commit {new}"));
        assert_eq!(
            stored.lines().find_map(|it| it.strip_prefix("encoding ")).unwrap_or(""),
            encoding
        );
    }
}

#[test]
fn author_line_that_fsck_rejects_is_mended() {
    let repo = Sandbox::new().with_stack();
    for (broken, mended) in [
        ("A <a@b> 1313584730 +051800", "A <a@b> 1313584730 +0000"),
        ("A<a@b>007 -0330", "A <a@b> 7 -0330"),
        ("A <B <a@b>> 5 +0100", "A <B > 5 +0100"),
        ("<a@b>", " <a@b> 0 +0000"),
        ("A", "A <> 0 +0000"),
    ] {
        let rest = format!("author {broken}\ncommitter C <c@example.com> 1 +0000\n\ntext\0hidden");
        let commit = repo.run(["cat-file", "commit", &rewrite(&repo, rest.as_bytes())]).stdout;
        let commit = String::from_utf8(commit).unwrap();
        assert!(commit.contains(&format!("\nauthor {mended}\n")), "{commit}");
        assert!(commit.ends_with("\n\ntext"), "{commit}");
        // Without `--literally`, this makes the checks of `git fsck`.
        repo.write(".git/raw", commit);
        repo.git("hash-object -t commit .git/raw");
    }
}

#[test]
fn committer_is_the_one_that_git_names() {
    let repo = Sandbox::new();
    for (key, value) in [
        ("user.name", "Plain Name"),
        ("user.name", " 'Quoted', "),
        ("user.name", "An <odd> name"),
        ("committer.name", "Preferred"),
        ("committer.email", "<preferred@example.com>"),
        ("committer.email", ""),
    ] {
        assert!(repo.run(["config", key, value]).status.success());
        let ours = String::from_utf8(repo.history().committer().unwrap().to_vec()).unwrap();
        // As in `History`, git runs with this process's variables.
        let mut git = Command::new("git");
        let theirs = git.current_dir(repo.path("")).args(["var", "GIT_COMMITTER_IDENT"]).output();
        assert!(theirs.unwrap().stdout.starts_with(ours.as_bytes()), "{value}: {ours}");
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS takes only UTF-8 names")]
fn files_with_names_in_any_encoding_merge() {
    let repo = Sandbox::new();
    for branch in ["-c a", "main"] {
        repo.git(&format!("switch {branch}"));
        for folder in ["日本語".as_ref(), OsStr::from_bytes(b"caf\xe9")] {
            repo.write(repo.path(folder).join(branch), branch);
        }
        repo.git("add -A; commit -m ünïcode");
    }
    assert!(repo.agrees_with_rebase());
}

#[test]
fn marker_is_a_valid_commit_that_other_commits_cannot_pass_for() {
    let repo = Sandbox::new();
    repo.git("config commit.gpgSign true; config gpg.program false");
    let marker = repo.history().write_marker("job 7\n", None, NOW).unwrap();
    repo.git(&format!("update-ref refs/marker {marker}; fsck --strict; gc -q"));
    assert_eq!(repo.history().read_marker(marker).unwrap(), "job 7\n");
    assert!(matches!(
        repo.history().read_marker(repo.id("main")),
        Err(HistoryError::Malformed { .. })
    ));
}

/// Makes the signature a hash of the signer's arguments and input, which git must then reproduce.
#[test]
fn signing_program_gets_what_git_would_give_it() {
    const GPG: &str = "#!/bin/sh\necho >&2; echo '[GNUPG:] SIG_CREATED ' >&2\necho \"$@\"; echo; git hash-object --stdin\n";
    const SSH: &str =
        "#!/bin/sh\necho $1 $2 $3 $4 $5 $(cat $6) $7 > $8.sig; git hash-object $8 >> $8.sig\n";
    for (script, settings) in [
        (GPG, vec![("gpg.format", "openpgp"), ("user.signingKey", "KEY")]),
        (GPG, vec![("gpg.format", "x509"), ("user.signingKey", "KEY")]),
        (SSH, vec![("gpg.format", "ssh"), ("user.signingKey", "key::ssh-ed25519 AAAA")]),
    ] {
        let repo = Sandbox::new().with_stack();
        let program = repo.path(".git/signer");
        // Written by another process: a file that this one has open for writing cannot be run.
        Command::new("sh")
            .args(["-c", "printf %s \"$1\" > \"$0\""])
            .arg(&program)
            .arg(script)
            .status()
            .unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        repo.git(&format!(
            "config commit.gpgSign true; config gpg.{}.program {}",
            settings[0].1,
            program.display()
        ));
        for (key, value) in settings {
            assert!(repo.run(["config", key, value]).status.success());
        }
        let ours = repo.restack("a")[0];

        let field = |format: &str| repo.git(&format!("log -1 --date=raw --format={format} {ours}"));
        let mut git = Command::new("git");
        git.current_dir(repo.path(".")).args([
            "commit-tree",
            "-S",
            "-p",
            "main",
            "-m",
            "a",
            &field("%T"),
        ]);
        for (variable, format) in [("NAME", "n"), ("EMAIL", "e"), ("DATE", "d")] {
            git.env(format!("GIT_AUTHOR_{variable}"), field(format!("%a{format}").as_str()));
            git.env(format!("GIT_COMMITTER_{variable}"), field(format!("%c{format}").as_str()));
        }
        assert_eq!(String::from_utf8(git.output().unwrap().stdout).unwrap(), format!("{ours}\n"));
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn git_verifies_an_ssh_signature() {
    let repo = Sandbox::new().with_stack();
    let key = repo.path(".git/key");
    assert!(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(&key)
            .status()
            .unwrap()
            .success()
    );
    repo.write(
        ".git/signers",
        format!("* {}", fs::read_to_string(key.with_extension("pub")).unwrap()),
    );
    repo.git("config commit.gpgSign true; config gpg.format ssh; config gpg.ssh.allowedSignersFile .git/signers");
    repo.git(&format!("config user.signingKey {}", key.display()));
    let tips = repo.restack("a b");
    repo.git(&format!("verify-commit {} {}", tips[0], tips[1]));
}

#[test]
fn failed_signing_is_an_error_and_writes_nothing() {
    for program in ["false", "true", "/no/such/program"] {
        let repo = Sandbox::new().with_stack();
        repo.git(&format!("config commit.gpgSign true; config gpg.format openpgp; config gpg.openpgp.program {program}"));
        assert!(matches!(repo.try_restack("a b"), Err(HistoryError::Signing(_))));
        assert_eq!(repo.path(".git/objects/pack").read_dir().unwrap().count(), 0);
    }
}
