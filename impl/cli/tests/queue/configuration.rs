//! The service's configuration file.

use std::fs;

use crate::project::{Project, eventually, text};
use crate::service::Service;

const FORGE: &str = "[forge]\nkind = 'gitea'\nrepository = 'o/r'\ntoken = { env = 'HOME' }\n";

#[test]
fn a_bad_key_gets_its_line_and_a_hint_and_no_secret_is_repeated() {
    let project = Project::new();
    let no_scheme = format!("{FORGE}url = 'localhost'");
    let checked_twice = format!("[queue]\ncheck = 'true'\n{FORGE}url = 'http://localhost'");
    for (config, line, says) in [
        ("\n[queue]\nbacth = 3", 3, "did you mean `batch`?"),
        ("colour = 3", 1, "`workers`"),
        ("[queue]\nmethod = 'sqash'", 2, "did you mean `squash`?"),
        ("[queue]\n\nbatch = 65", 3, "between 1 and 64"),
        ("workers = 'two'", 1, "a whole number"),
        ("version = 2", 1, "knows only 1"),
        ("listen = '7480'", 1, "127.0.0.1:7480"),
        ("[queue]\ncheck_timeout = 'soon'", 2, "`90s`"),
        ("[queue]\ncheck = ' '", 2, "empty"),
        ("workers = 1\nworkers = 2", 2, "duplicate"),
        ("\ntokens = 'hunter2'", 2, "expected a map"),
        ("[tokens]\nalice = 'hunter2'", 2, "env = "),
        ("[tokens]\nalice = 'hunter2", 2, "expected `'`"),
        ("[tokens]\n\nalice = { env = 'UNSET' }", 3, "UNSET"),
        ("store = 'postgres://me:hunter2@localhost/db'", 1, "env = "),
        ("hosts = [\n'a.test',\n'https://me:hunter2@b.test/',\n]", 3, "entry 2 of `hosts`"),
        ("hosts = ['*.a.test']", 1, "entry 1 of `hosts`"),
        ("hosts = ['a.test/queue']", 1, "entry 1 of `hosts`"),
        ("hosts = ['a.test:https']", 1, "entry 1 of `hosts`"),
        ("hosts = ['a.test, b.test']", 1, "entry 1 of `hosts`"),
        ("hosts = ['']", 1, "entry 1 of `hosts`"),
        ("tokens.a.env = 'HOME'\nread_tokens.b.env = 'HOME'", 2, "the same as `tokens.a`"),
        (&no_scheme, 5, "`url`"),
        (&checked_twice, 2, "required_checks"),
    ] {
        for ending in ["\n", "\r\n"] {
            fs::write(project.path("bad.toml"), config.replace('\n', ending)).unwrap();
            let failure = &project.expect(2, &["serve", "--config", "../bad.toml"])["failure"];
            let said = format!("{} {}", text(&failure["message"]), text(&failure["hints"][0]));
            assert!(said.starts_with(&format!("../bad.toml, line {line}: ")), "{said}");
            assert!(said.contains(says) && !said.contains("hunter2"), "{said}");
        }
    }
    let missing = project.expect(2, &["serve", "--config", "missing.toml"]);
    assert!(text(&missing["failure"]["message"]).starts_with("cannot read missing.toml"));
}

#[test]
fn a_file_saved_on_windows_works_and_its_paths_start_at_its_folder() {
    let project = Project::new();
    project.branches(&["a"]);
    fs::write(project.path("token"), "correct-horse\r\n").unwrap();
    let config = "\u{feff}# The queue\n\n  listen='127.0.0.1:0'  \nrepository = 'repo'\n\
        store = 'jobs.db'\ntokens.bob.file = 'token'\n\n[queue]\nmethod\t= 'merge'\n\
        check_timeout = 600\ncheck = '''\ntest -f readme\n'''\n";
    let service = Service::configured(&project, &config.replace('\n', "\r\n"));
    service.post("queue/add", serde_json::json!({ "branches": ["a"] })).json(202);
    eventually("it lands", || project.files() == "a readme");
    assert_eq!(project.sh("git rev-parse main^2"), project.tip("a"));
    assert!(project.path("jobs.db").exists());
}

#[test]
fn an_address_in_use_is_named() {
    let (project, taken) = (Project::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let failure = &project.expect(1, &["serve", "--listen", &address])["failure"];
    assert!(text(&failure["message"]).contains(&address));
}
