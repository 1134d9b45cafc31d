//! Three services on one Postgres, while they and Postgres keep crashing.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use crate::project::{CHECK, Project, Running, text};

const LIMIT: Duration = Duration::from_secs(170);

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; source .ci/postgres"))
}

/// Creates a database of this test's own, and gives its URL.
fn new_database() -> String {
    let server = variable("STACKWRIGHT_TEST_POSTGRES");
    let name = format!("cluster_{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros());
    let create = format!("CREATE DATABASE {name}");
    assert!(Command::new("psql").args([&server, "-Xqc", &create]).status().unwrap().success());
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

#[test]
#[ignore = "needs Postgres"]
fn every_good_change_lands_once_and_no_bad_one() {
    let (project, url) = (Project::new(), new_database());
    let name = |n| format!("{}-{n:03}", if n % 20 == 13 { "bad" } else { "good" });
    let names: Vec<_> = (0..200).map(name).collect();
    project.branches(&names);
    let add = ["--store", &url, "queue", "add"].into_iter().chain(names.iter().map(String::as_str));
    project.expect(0, &add.collect::<Vec<_>>());

    // The pause leaves time for enough kills on a fast machine.
    let check = format!("sleep 0.1; {CHECK}");
    let config = format!(
        "listen = '127.0.0.1:0'\nstore = {{ env = 'STORE' }}\n[queue]\ncheck = '''{check}'''"
    );
    std::fs::write(project.path("config.toml"), config).unwrap();
    let start = || {
        let log = File::options().append(true).create(true).open(project.path("log")).unwrap();
        let mut serve = project.command(&["serve", "--config", "../config.toml"]);
        Running(serve.env("STORE", &url).stdout(Stdio::null()).stderr(log).spawn().unwrap())
    };
    let entries = || -> Option<Vec<Value>> {
        let list = project.command(&["--store", &url, "--json", "queue", "list"]).output().unwrap();
        serde_json::from_slice(&list.stdout).ok()
    };
    let is_finished = |entry: &&Value| !matches!(text(&entry["state"]), "queued" | "testing");

    let (began, mut services) = (Instant::now(), [start(), start(), start()]);
    let (mut random, mut kills, mut restarts) = (0x5eed_u64, 0, 0);
    loop {
        let finished = entries().map(|entries| entries.iter().filter(is_finished).count());
        assert!(began.elapsed() < LIMIT, "{finished:?} finished:\n{}", project.read("log"));
        match finished {
            Some(200) => break,
            Some(finished) if finished >= 50 * restarts + 20 => {
                let restart = variable("STACKWRIGHT_TEST_POSTGRES_RESTART");
                assert!(Command::new("bash").args(["-c", &restart]).status().unwrap().success());
                restarts += 1;
            }
            Some(_) | None => {}
        }
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        std::thread::sleep(Duration::from_millis((random >> 33) % 500));
        let victim = &mut services[(random >> 50) as usize % 3];
        kills += usize::from(victim.0.try_wait().unwrap().is_none());
        victim.0.kill().unwrap();
        *victim = start();
    }
    drop(services);
    println!("{kills} kills and {restarts} restarts of Postgres in {:.0?}", began.elapsed());
    assert!(kills >= 10 && restarts >= 2);

    let entries = entries().unwrap();
    assert_eq!(entries.len(), names.len());
    for (entry, name) in entries.iter().zip(&names) {
        let state = if name.starts_with("bad") { "ejected" } else { "merged" };
        assert_eq!((text(&entry["branch"]), text(&entry["state"])), (name.as_str(), state));
    }
    let good = names.iter().filter(|name| name.starts_with("good"));
    let subjects: String = good.map(|name| format!("\nwrite {name}")).collect();
    assert_eq!(project.sh("git log --reverse --format=%s main"), format!("start{subjects}"));
    // This finishes whatever the last kills cut short, such as a line of the reflog.
    project.expect(0, &["--store", &url, "queue", "run", "--until-empty", "--check", &check]);
    project.assert_every_tip_was_tested();
    project.assert_tidy();
    let password = url.split([':', '@']).nth(2).filter(|_| url.contains('@'));
    assert!(password.is_none_or(|password| !project.read("log").contains(password)));
}
