//! A Postgres URL, the `PG*` variables and libpq's files mean what they mean to `psql`.

use std::net::{TcpListener, TcpStream};
use std::process::Output;

use serde_json::Value;

use crate::project::{Project, text};

/// The certificates of Postgres's manual, and some that no client should trust.
const CERTIFICATES: &str = r#"
    key() { openssl req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -keyout $1.key -out $1.csr -subj /CN=$2; }
    sign() { name=$1 by=$2; shift 2; openssl x509 -req -in $name.csr -CA $by.crt -CAkey $by.key -CAcreateserial -days 2 -out $name.crt "$@"; }
    echo basicConstraints=critical,CA:TRUE > authority
    echo subjectAltName=DNS:*.db.test,IP:127.0.0.1 > names
    openssl req -new -x509 -days 2 -nodes -text -out own.crt -keyout own.key -subj /CN=db.test
    for name in root other; do
        key $name $name; openssl x509 -req -in $name.csr -days 2 -extfile authority -signkey $name.key -out $name.crt
    done
    key middle middle; sign middle root -extfile authority
    key plain db.test; sign plain root
    key named db.test; sign named middle -extfile names; cat middle.crt >> named.crt
    key expired db.test; sign expired root -days -1
    key unfit db.test; sign unfit plain; cat plain.crt >> unfit.crt
    key client certified; sign client root
    printf '[ca]\ndefault_ca=it\n[it]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=2\n' > ca.cnf
    ca() { openssl ca -config ca.cnf -cert root.crt -keyfile root.key "$@"; }
    : > index; ca -gencrl -out empty.crl; ca -revoke plain.crt; ca -gencrl -out revoked.crl
    chmod 600 *.key
"#;

/// Logs in as `me` with the password `s3:cret`, and records whether each writer had TLS.
const SET_UP: &str = r#"
    echo 's3:cret' > password
    $OWNER "$BIN/initdb" --no-sync -D data -U me --pwfile password -A scram-sha-256
    cat > data/pg_hba.conf <<END
local all all trust
hostssl all certified 127.0.0.1/32 cert
hostssl all encrypted 127.0.0.1/32 trust
hostnossl all clear 127.0.0.1/32 trust
host all me 127.0.0.1/32 scram-sha-256
END
    cat >> data/postgresql.conf <<END
listen_addresses = '127.0.0.1'
port = $PORT
unix_socket_directories = '$PWD'
fsync = off
ssl_ca_file = '$PWD/root.crt'
include 'tls.conf'
END
"#;

const ENCRYPTION: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// A server of this test's own, with its files in the project's home folder.
struct Server {
    project: Project,
    port: u16,
    /// A connection on the port, so that the system gives it to no one else while the server is down.
    _held: [TcpStream; 2],
}

impl Drop for Server {
    fn drop(&mut self) {
        self.sh(r#"$OWNER "$BIN/pg_ctl" -D data -m immediate stop || true"#);
    }
}

impl Server {
    fn start(certificate: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let held = [TcpStream::connect(address).unwrap(), listener.accept().unwrap().0];
        drop(listener);
        let port = address.port();
        let server = Self { project: Project::new(), port, _held: held };

        server.project.branches(&["a"]);
        server.sh(&format!("chmod 755 .; mkdir pg .postgresql; cd pg; {CERTIFICATES}"));
        server.sh(&format!("[ -z \"$OWNER\" ] || chown -R postgres .; {SET_UP}"));
        server.present(certificate);
        server.sql(
            "CREATE ROLE certified LOGIN SUPERUSER; CREATE ROLE encrypted LOGIN SUPERUSER;
                    CREATE ROLE clear LOGIN SUPERUSER; CREATE TABLE seen (ssl boolean)",
        );
        let url = format!("postgres://me@/postgres?host={}&port={port}", server.folder());
        server.project.expect(0, &["--store", &url, "queue", "add", "a"]);
        server.sql(&format!(
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN INSERT INTO public.seen {ENCRYPTION}; RETURN NULL; END';
             CREATE TRIGGER note AFTER INSERT ON stackwright.entries EXECUTE FUNCTION note()"
        ));
        server
    }

    fn folder(&self) -> String {
        self.project.path("pg").display().to_string()
    }

    /// Runs in `pg`, once that exists. Postgres refuses to run as root.
    fn sh(&self, script: &str) {
        self.project.sh(&format!(
            "cd ..; [ ! -d pg ] || cd pg; PORT={} OWNER=
             BIN=$(dirname \"$(ls /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)\")
             [ $(id -u) != 0 ] || OWNER='setpriv --reuid postgres --regid postgres --clear-groups'
             {script}",
            self.port
        ));
    }

    /// Starts the server again with this certificate, or with no TLS.
    fn present(&self, name: &str) {
        let on = !name.is_empty();
        self.sh(&format!(
            r#"printf "ssl={on}\nssl_cert_file='../{name}.crt'\nssl_key_file='../{name}.key'\n" > data/tls.conf
               [ ! -e data/postmaster.pid ] || $OWNER "$BIN/pg_ctl" -D data -m fast stop
               $OWNER "$BIN/pg_ctl" -D data -l log -w start"#
        ));
    }

    fn sql(&self, sql: &str) -> String {
        let url = format!("postgres://me@/postgres?host={}&port={}", self.folder(), self.port);
        let output = self.project.program("psql").args([&url, "-XAtqc", sql]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// `case` is the end of a URL, and then variables. The ones before them lead to this server.
    fn run(&self, case: &str, is_ours: bool, arguments: &[&str]) -> Output {
        let case = case.replace('~', &self.folder()).replace("$PORT", &self.port.to_string());
        let mut words = case.split(' ');
        let url = format!("postgres://{}", words.next().unwrap());
        let mut command = match is_ours {
            true => self.project.command(&["--json", "--store"]),
            false => self.project.program("psql"),
        };
        command.env("PGHOST", "db.test").env("PGHOSTADDR", "127.0.0.1").env("PGUSER", "me");
        command.env("PGPORT", self.port.to_string()).env("PGDATABASE", "postgres");
        command.env("PGPASSWORD", "s3:cret").envs(words.map(|it| it.split_once('=').unwrap()));
        command.arg(url).args(arguments).output().unwrap()
    }

    /// Each case is what must happen to both programs (`tls`, `clear` or `no`), and how they connect.
    #[track_caller]
    fn assert_like_psql(&self, cases: &[(&str, &str)]) {
        let word = |flag: &str| if flag.trim() == "t" { "tls" } else { "clear" };
        for &(expected, case) in cases {
            let psql = self.run(case, false, &["-wXAtc", ENCRYPTION]);
            let answer = String::from_utf8_lossy(&psql.stdout);
            assert_eq!(
                if psql.status.success() { word(&answer) } else { "no" },
                expected,
                "{case}: {psql:?}"
            );
            self.sql(
                "DELETE FROM stackwright.claims; UPDATE stackwright.entries SET state = 'merged'",
            );
            let ours = self.run(case, true, &["queue", "add", "a"]);
            let found = match ours.status.code() {
                Some(0) => word(&self.sql("DELETE FROM seen RETURNING ssl")),
                Some(1 | 2) => "no",
                _ => "a crash, or advice to run it again",
            };
            assert_eq!(found, expected, "{case}: {ours:?}");
        }
    }

    #[track_caller]
    fn assert_refused(&self, case: &str, code: i32, reason: &str, words: &str) {
        let output = self.run(case, true, &["queue", "add", "a"]);
        let failure = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["failure"];
        assert_eq!(
            (output.status.code(), failure["reason"].as_str()),
            (Some(code), Some(reason)),
            "{case}: {failure}"
        );
        assert!(text(&failure["message"]).contains(words), "{case}: {failure}");
        assert!(!failure.to_string().contains("cret"), "{failure}");
    }
}

#[test]
#[ignore = "needs Postgres and openssl"]
fn each_sslmode_encrypts_and_verifies_as_in_psql() {
    let server = Server::start("own");
    server.assert_like_psql(&[
        ("tls", ""),
        ("clear", "?sslmode=disable"),
        ("clear", "?sslmode=allow"),
        ("tls", "encrypted@?sslmode=allow"),
        ("clear", "clear@?sslmode=prefer"),
        ("no", "clear@ PGSSLMODE=require"),
        ("no", "clear@ PGREQUIRESSL=1"),
        ("tls", "?sslmode=require PGSSLMODE=disable"),
        ("no", "?sslmode="),
        ("no", "?sslmode=verify-ca"),
        ("no", "?sslmode=require&sslrootcert=~/other.crt"),
        ("clear", "?sslmode=prefer&sslrootcert=~/other.crt"),
        ("tls", "?sslmode=verify-full&sslrootcert=~/own.crt"),
        ("tls", "?sslmode=verify-full&sslrootcert=~/own.crt&ssl_max_protocol_version=TLSv1.2"),
        ("no", "?sslmode=verify-full&sslrootcert=~/own.crt PGHOST=other.test"),
        ("no", "?sslmode=verify-full&sslrootcert=~/own.crt PGHOST="),
        ("tls", "?sslmode=verify-ca PGHOST=other.test PGSSLROOTCERT=~/own.crt"),
        ("tls", " PGCHANNELBINDING=require"),
        ("no", "?sslmode=disable PGCHANNELBINDING=require"),
    ]);
    server.sh("cp other.crt ../.postgresql/root.crt");
    server.assert_like_psql(&[("no", "?sslmode=require")]);
    server.sh("rm ../.postgresql/root.crt");
    // Older libpq has no `system`.
    let system = |roots| format!("?sslrootcert=system SSL_CERT_FILE=~/{roots}.crt");
    assert!(server.run(&system("own"), true, &["jobs"]).status.success());
    server.assert_refused(&system("other"), 1, "tls", "UnknownIssuer");
    server.assert_refused("?sslrootcert=system&sslmode=require", 2, "bad_url", "verify-full");

    server.present("");
    server.assert_like_psql(&[("clear", ""), ("no", " PGSSLMODE=require")]);
    server.assert_refused(" PGSSLMODE=require", 1, "tls", "does not support TLS");
}

#[test]
#[ignore = "needs Postgres and openssl"]
fn certificates_are_judged_as_in_psql() {
    let full = |rest| format!("?sslmode=verify-full&sslrootcert=~/root.crt{rest}");
    let server = Server::start("plain");
    server.sh("cp client.key ../own.key; cp client.key ../open.key; chmod 644 ../open.key");
    server.assert_like_psql(&[
        ("tls", &full("")),
        ("tls", &full("&ssl_max_protocol_version=TLSv1.2")),
        ("no", "?sslmode=verify-ca&sslrootcert=~/plain.crt"),
        ("tls", &full("&sslcrl=~/empty.crl")),
        ("no", &full(" PGSSLCRL=~/revoked.crl")),
        ("no", "certified@"),
        ("tls", "certified@ PGSSLCERT=~/client.crt PGSSLKEY=../own.key"),
        ("no", "certified@ PGSSLCERT=~/client.crt PGSSLKEY=../open.key"),
    ]);
    server.present("named");
    server.assert_like_psql(&[
        ("tls", &full("&host=a.db.test")),
        ("tls", &full("&host=127.0.0.1")),
        ("no", &full("&host=db.test")),
        ("no", &full("&host=a.b.db.test")),
        ("no", "?sslmode=verify-ca&sslrootcert=~/middle.crt"),
        ("no", &full("&host=a.db.test&sslcrl=~/empty.crl")),
    ]);
    for untrusted in ["expired", "unfit"] {
        server.present(untrusted);
        server.assert_like_psql(&[("no", &full("")), ("tls", "?sslmode=require")]);
    }
}

#[test]
#[ignore = "needs Postgres and openssl"]
fn variables_and_files_complete_a_url_as_in_psql() {
    let server = Server::start("own");
    server.sh(
        r"cd ..; printf '# mine\ndb.test:1:*:me:no\ndb.test:*:postgres:me:s3\\:cret\n' > .pgpass
        cp .pgpass open; chmod 600 .pgpass; chmod 644 open
        printf '[a]\nsslmode=require\n[b]\n# why\nsslmode=disable\n' > .pg_service.conf
        printf '[a]\nsslmode=disable\n' > services",
    );
    server.assert_like_psql(&[
        ("tls", " PGPASSWORD="),
        ("no", " PGPASSWORD= PGHOST=other.test"),
        ("no", " PGPASSWORD= PGPASSFILE=../open"),
        ("tls", "me:s3%3Acret@other.test:$PORT/postgres PGPASSWORD=no PGUSER=no PGDATABASE=no"),
        ("clear", " PGSERVICE=b PGSSLMODE=require"),
        ("tls", "?service=b&sslmode=require"),
        ("clear", "?service=a PGSERVICEFILE=../services"),
        ("no", " PGSERVICE=c"),
        ("clear", "?sslmode=require PGHOSTADDR= PGHOST=~"),
        ("clear", " PGHOSTADDR= PGHOST=~/data,~"),
        ("tls", " PGOPTIONS=-csearch_path=public PGAPPNAME=queue PGCONNECT_TIMEOUT=0"),
        ("tls", " PGTARGETSESSIONATTRS=primary"),
        ("tls", " PGTARGETSESSIONATTRS=prefer-standby"),
        ("no", " PGTARGETSESSIONATTRS=read-only"),
    ]);
    server.assert_refused(" PGPASSWORD=secret", 1, "login", "password authentication failed");
    server.assert_refused(" PGPASSWORD= PGPASSFILE=../open", 1, "login", "others have access");
    server.assert_refused("/absent", 1, "no_database", "absent");
    server.assert_refused(
        " PGOPTIONS=-cdefault_transaction_read_only=on",
        1,
        "read_only",
        "read-only",
    );
    server.assert_refused(" PGGSSENCMODE=require", 2, "bad_url", "PGGSSENCMODE");
    server.assert_refused("?require_auth=md5", 2, "bad_url", "require_auth");
    server.sql("ALTER ROLE clear NOSUPERUSER");
    server.assert_refused("clear@", 1, "permission", "permission denied");
}
