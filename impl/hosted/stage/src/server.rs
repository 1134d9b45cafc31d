//! An HTTP server on localhost that can fail on purpose.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub use stackwright_fake_github::{Request, Response};

fn read(stream: &TcpStream) -> Option<Request> {
    let (mut reader, mut head) = (BufReader::new(stream), Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        reader.read_until(b'\n', &mut head).ok().filter(|&read| read > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let header = |header: &httparse::Header<'_>| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    };
    let headers: BTreeMap<_, _> = parsed.headers.iter().map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request { method: parsed.method?.into(), target: parsed.path?.into(), headers, body })
}

fn write(response: &Response, mut stream: &TcpStream) {
    let mut head = format!("HTTP/1.1 {} -\r\nconnection: close\r\n", response.status);
    head += &format!("content-length: {}\r\n", response.body.len());
    head.extend(response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    let _the_client_may_have_left =
        stream.write_all(&[head.as_bytes(), b"\r\n", &response.body].concat());
}

pub enum Fault {
    /// The request takes no effect, and gets this answer.
    Answer(Response),
    /// The request takes effect, and the connection is then dropped.
    LoseReply,
}

type Rule = Arc<dyn Fn(&Request) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
struct Shared {
    rule: Mutex<Option<Rule>>,
    log: Mutex<Vec<(Request, Response)>>,
    stopped: AtomicBool,
}

pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let (shared, handler) = (server.shared.clone(), Arc::new(handler));
        std::thread::spawn(move || {
            let running = |_: &TcpStream| !shared.stopped.load(Ordering::SeqCst);
            for stream in listener.incoming().flatten().take_while(running) {
                let (shared, handler) = (shared.clone(), handler.clone());
                std::thread::spawn(move || shared.serve(&stream, &*handler));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Has `rule` look at every request from now on, before the request takes effect.
    pub fn interfere(&self, rule: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Arc::new(rule));
    }

    pub fn behave(&self) {
        self.interfere(|_| None);
    }

    /// Every request that was let through, with its answer.
    pub fn log(&self) -> Vec<(Request, Response)> {
        self.shared.log.lock().unwrap().clone()
    }
}

impl Shared {
    fn serve(&self, stream: &TcpStream, handler: &impl Fn(&Request) -> Response) {
        let Some(request) = read(stream) else { return };
        let rule = self.rule.lock().unwrap().clone();
        let fault = rule.and_then(|rule| rule(&request));
        if let Some(Fault::Answer(response)) = fault {
            return write(&response, stream);
        }
        let response = handler(&request);
        self.log.lock().unwrap().push((request, response.clone()));
        if fault.is_none() {
            write(&response, stream);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}
