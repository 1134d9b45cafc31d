//! An HTTP server on localhost that can fail on purpose.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn query(&self) -> BTreeMap<&str, String> {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name, decode(&value.replace('+', " ")))).collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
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
        Some(Self { method: parsed.method?.into(), target: parsed.path?.into(), headers, body })
    }
}

pub fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..Self::empty(status) }
            .with("content-type", "application/json")
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        let documentation_url = "https://docs.github.com/rest";
        Self::json(
            status,
            &serde_json::json!({"message": message, "documentation_url": documentation_url}),
        )
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    fn write(&self, mut stream: &TcpStream) {
        let mut head = format!("HTTP/1.1 {} -\r\nconnection: close\r\n", self.status);
        head += &format!("content-length: {}\r\n", self.body.len());
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let _the_client_may_have_left =
            stream.write_all(&[head.as_bytes(), b"\r\n", &self.body].concat());
    }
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
        let Some(request) = Request::read(stream) else { return };
        let rule = self.rule.lock().unwrap().clone();
        let fault = rule.and_then(|rule| rule(&request));
        if let Some(Fault::Answer(response)) = fault {
            return response.write(stream);
        }
        let response = handler(&request);
        self.log.lock().unwrap().push((request, response.clone()));
        if fault.is_none() {
            response.write(stream);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}
