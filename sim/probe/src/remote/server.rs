//! Serves `origin` over `git://` on this machine, which every git library speaks. Git's own
//! `upload-pack` and `receive-pack` do the work, and the director says how each exchange goes.

use std::fs::OpenOptions;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread;

use super::wire::{self, Greeting};
use super::{REFUSALS, REFUSED};
use crate::Error;
use crate::director::{Admission, Director, Kind};
use crate::git::Git;

pub(crate) struct Server {
    repository: PathBuf,
    listener: TcpListener,
    address: SocketAddr,
    /// Any user of this machine can connect, so the path is a secret.
    path: String,
    is_closing: AtomicBool,
}

impl Server {
    pub(crate) fn new(repository: PathBuf) -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(Error::Serve)?;
        let address = listener.local_addr().map_err(Error::Serve)?;
        // The standard library takes its hashers' keys from the system's random source.
        let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
        let path = format!("/{high:016x}{low:016x}/origin.git");
        Ok(Self { repository, listener, address, path, is_closing: AtomicBool::new(false) })
    }

    pub(crate) fn url(&self) -> String {
        format!("git://{}{}", self.address, self.path)
    }

    /// Makes this the `origin` of a copy, and the only `git://` address that git will reach from it.
    pub(crate) fn introduce(&self, git_dir: &Path) -> Result<(), Error> {
        let (url, address, path) = (self.url(), self.address, git_dir.join("config"));
        // The first proxy that fits counts, and `false` is a program that fails.
        let settings = format!(
            "[remote \"origin\"]\n\turl = {url}\n\
             [core]\n\tgitProxy = none for {address}\n\tgitProxy = false\n"
        );
        let file = OpenOptions::new().append(true).open(&path);
        file.and_then(|mut file| file.write_all(settings.as_bytes())).map_err(Error::at(&path))
    }

    /// Serves until `work` is done.
    pub(crate) fn during<T>(&self, director: &Director, work: impl FnOnce() -> T) -> T {
        self.is_closing.store(false, SeqCst);
        thread::scope(|scope| {
            scope.spawn(|| self.accept(director));
            let result = work();
            self.is_closing.store(true, SeqCst);
            // This wakes the listener.
            let _only_full_if_awake = TcpStream::connect(self.address);
            result
        })
    }

    fn accept(&self, director: &Director) {
        thread::scope(|scope| {
            let mut clients = Vec::new();
            for client in self.listener.incoming().take_while(|_| !self.is_closing.load(SeqCst)) {
                let client = match client {
                    Ok(client) => Arc::new(client),
                    Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => continue,
                    Err(cause) => return director.fail(Error::Serve(cause)),
                };
                clients.retain(|it: &Weak<_>| it.strong_count() > 0);
                clients.push(Arc::downgrade(&client));
                scope.spawn(move || {
                    // An error here is a client that has gone away, which it is free to do.
                    let _gone = self.serve(&client, director);
                    let _gone = client.shutdown(Shutdown::Both);
                });
            }
            for client in clients.iter().filter_map(|it| it.upgrade()) {
                let _gone = client.shutdown(Shutdown::Both);
            }
        });
    }

    fn serve(&self, mut client: &TcpStream, director: &Director) -> io::Result<()> {
        client.set_nodelay(true)?;
        let greeting = wire::read_packet(&mut client)?.and_then(|it| Greeting::parse(&it));
        let greeting = greeting.filter(|it| it.path.trim_end_matches('/') == self.path);
        let (kind, protocol) = match greeting {
            Some(it) if it.service == "git-upload-pack" => (Kind::Fetch, it.protocol),
            Some(it) if it.service == "git-receive-pack" => (Kind::Push, it.protocol),
            _ => return client.write_all(&wire::packet(b"ERR no such repository or service")),
        };
        match director.admit(kind) {
            Admission::Dropped => Ok(()),
            Admission::Refused => client.write_all(&wire::packet(b"ERR not now")),
            Admission::Step(number) if kind == Kind::Push => self.receive(client, number, director),
            Admission::Step(_) => {
                let mut command = self.git(&["uploadpack.allowAnySHA1InWant=true"]);
                command.args(["upload-pack", "."]).env("GIT_PROTOCOL", protocol);
                command.stdin(OwnedFd::from(client.try_clone()?));
                command.stdout(OwnedFd::from(client.try_clone()?));
                start(&mut command, director)?.wait().map(drop)
            }
        }
    }

    /// The two halves of a push are two runs of `receive-pack`, as they are over HTTP.
    fn receive(&self, mut client: &TcpStream, step: usize, director: &Director) -> io::Result<()> {
        let mut listing = self.receive_pack(None);
        listing.arg("--advertise-refs").stdin(Stdio::null());
        client.write_all(&start(&mut listing, director)?.wait_with_output()?.stdout)?;

        let packets = wire::read_list(&mut client)?;
        let (updates, others): (Vec<_>, Vec<_>) =
            packets.iter().partition(|it| wire::updated_ref(it).is_some());
        let refs = Vec::from_iter(updates.iter().filter_map(|it| wire::updated_ref(it)));
        if refs.is_empty() {
            return Ok(());
        }
        let reply = director.receive(step, refs, |count, refused| {
            let request = wire::list(others.iter().chain(&updates[..count]).copied());
            let mut child = start(self.receive_pack(refused).stdin(Stdio::piped()), director)?;
            let mut input = child.stdin.take().expect("it is piped");
            let mut pack = io::Cursor::new(request).chain(client.try_clone()?);
            // It ends when the connection does, which is after the reply.
            thread::spawn(move || relay(&mut pack, &mut input));
            child.wait_with_output().map(|output| output.stdout)
        });
        client.write_all(&reply?)
    }

    fn receive_pack(&self, refused: Option<&str>) -> Command {
        let hooks = format!("core.hooksPath={REFUSALS}");
        let mut settings = vec!["receive.advertisePushOptions=true", "receive.autogc=false"];
        settings.extend(refused.map(|_| hooks.as_str()));
        let mut command = self.git(&settings);
        command.args(["receive-pack", "--stateless-rpc", "."]).stdout(Stdio::piped());
        command.env(REFUSED, refused.unwrap_or_default()).env_remove("GIT_PROTOCOL");
        command
    }

    fn git(&self, settings: &[&str]) -> Command {
        let mut command = Git::in_copy(&self.repository).command();
        command.args(settings.iter().flat_map(|setting| ["-c", setting])).stderr(Stdio::null());
        command
    }
}

/// A server that cannot start is the probe's failure, and no fault to judge the command by.
fn start(command: &mut Command, director: &Director) -> io::Result<Child> {
    command.spawn().inspect_err(|cause| director.fail(Error::Serve(io::Error::from(cause.kind()))))
}

/// `io::copy` would splice, which holds the pipe's lock while it waits for the socket.
fn relay(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 1 << 14];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}
