//! A stand-in for the API server, which keeps the requests that it gets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub body: Value,
}

pub struct Server {
    pub kubeconfig: PathBuf,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub fn refusal(code: u16) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": "no", "reason": "No"})
}

pub fn listing(items: &[Value]) -> Value {
    json!({"metadata": {"resourceVersion": "1"}, "items": items})
}

pub fn object(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "namespace": "default", "uid": name, "resourceVersion": "1"}, "spec": spec})
}

/// For a server at this address, whose user is `user`.
pub fn kubeconfig(listener: &TcpListener, user: Value) -> PathBuf {
    let address = listener.local_addr().unwrap();
    let config = json!({
        "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{address}")}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "users": [{"name": "a", "user": user}],
    });
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("server-{}", address.port()));
    std::fs::write(&file, config.to_string()).unwrap();
    file
}

impl Server {
    /// An answer that is a string is sent as it is, as a watch's lines are.
    pub fn start(mut answer: impl FnMut(&Request) -> Value + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { kubeconfig: kubeconfig(&listener, json!({})), requests: Arc::default() };
        let requests = server.requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let mut reader = BufReader::new(stream.unwrap());
                let Some(request) = read(&mut reader) else { continue };
                let reply = answer(&request);
                requests.lock().unwrap().push(request);
                let code = reply["code"].as_u64().unwrap_or(200);
                let body = reply.as_str().map_or_else(|| reply.to_string(), str::to_owned);
                let head = format!("Connection: close\r\nContent-Length: {}", body.len());
                let _ = write!(reader.get_mut(), "HTTP/1.1 {code} -\r\n{head}\r\n\r\n{body}");
            }
        });
        server
    }

    /// The exit code, and the words that were printed.
    pub fn run(&self, args: &str) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
        command.env_clear().env("KUBECONFIG", &self.kubeconfig).args(args.split(' '));
        let Output { status, stdout, stderr } = command.output().unwrap();
        let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
        (status.code().unwrap(), printed.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn says(&self, args: &str, code: i32, part: &str) {
        let (ended, printed) = self.run(args);
        assert!(ended == code && printed.contains(part), "{args}: {ended}: {printed}");
    }

    pub fn requests(&self, method: &str) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|it| it.method == method).cloned().collect()
    }
}

fn read(reader: &mut impl BufRead) -> Option<Request> {
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    let mut body = Vec::new();
    Read::take(reader, length.unwrap_or(0)).read_to_end(&mut body).ok()?;
    let mut words = head.first()?.split(' ');
    let (method, target) = (words.next()?.to_owned(), words.next()?);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Some(Request { method, path: path.to_owned(), query: query.to_owned(), body })
}
