//! An HTTP client that keeps cookies, follows no redirect, and sends the headers that it is told to.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use crate::support::git_http::provider;
use crate::support::rig::Daemon;

#[derive(Clone)]
pub struct Browser {
    pub address: String,
    pub headers: BTreeMap<&'static str, String>,
    pub cookies: BTreeMap<String, String>,
    /// With this, it speaks TLS to `localhost`.
    pub trusted: Option<CertificateDer<'static>>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

pub struct Events(Box<dyn BufRead>);

impl Browser {
    pub fn new(address: &str, host: &str) -> Self {
        Self {
            address: address.into(),
            headers: [("host", host.into())].into(),
            cookies: BTreeMap::new(),
            trusted: None,
        }
    }

    pub fn at(daemon: &Daemon) -> Self {
        let started = daemon.logged("started");
        let address = started["address"].as_str().unwrap();
        Self::new(address, address)
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut copy = self.clone();
        copy.headers.insert(header, value.into());
        copy
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn get(&mut self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "accept: */*", "").unwrap()
    }

    /// As a person does.
    pub fn open(&mut self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "accept: text/html", "").unwrap()
    }

    pub fn post(&mut self, path: &str) -> Answer {
        self.send(&format!("POST {path}"), "content-type: application/json", "{}").unwrap()
    }

    pub fn submit(&mut self, path: &str, form: &str) -> Answer {
        self.send(&format!("POST {path}"), "content-type: application/x-www-form-urlencoded", form).unwrap()
    }

    #[track_caller]
    pub fn apps(&mut self) -> Vec<String> {
        ids(&self.get("/api/v1/apps").json())
    }

    pub fn events(&self) -> Events {
        Events(self.ask("GET /api/v1/events", "accept: text/event-stream", "").unwrap())
    }

    pub fn send(&mut self, request: &str, header: &str, body: &str) -> std::io::Result<Answer> {
        let mut bytes = Vec::new();
        if let Err(error) = self.ask(request, header, body)?.read_to_end(&mut bytes)
            && bytes.is_empty()
        {
            return Err(error);
        }
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
        let headers = head.lines().skip(1).filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let answer = Answer { status: head[9..12].parse().unwrap(), headers, body: body.into() };
        for (_, line) in answer.headers.iter().filter(|(name, _)| name == "set-cookie") {
            let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
            assert!(name.len() + value.len() <= 4096, "a browser would drop {name}");
            self.cookies.insert(name.into(), value.into());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        Ok(answer)
    }

    fn ask(&self, request: &str, header: &str, body: &str) -> std::io::Result<Box<dyn BufRead>> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let cookies = Vec::from_iter(self.cookies.iter().map(|(name, value)| format!("{name}={value}"))).join("; ");
        let length = body.len();
        let text = format!(
            "{request} HTTP/1.0\r\n{headers}{header}\r\ncookie: {cookies}\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let Some(certificate) = &self.trusted else {
            stream.write_all(text.as_bytes())?;
            return Ok(Box::new(BufReader::new(stream)));
        };
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone()).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions();
        let config = config.unwrap().with_root_certificates(roots);
        let connection = ClientConnection::new(Arc::new(config.with_no_client_auth()), "localhost".try_into().unwrap());
        let mut stream = StreamOwned::new(connection.unwrap(), stream);
        stream.write_all(text.as_bytes())?;
        Ok(Box::new(BufReader::new(stream)))
    }
}

impl Answer {
    /// The first of that name, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    #[track_caller]
    pub fn ok(&self) -> &str {
        self.is(200, "");
        &self.body
    }

    #[track_caller]
    pub fn is(&self, status: u16, text: &str) {
        assert!(self.status == status && self.body.contains(text), "expected {status} with {text:?}: {self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).unwrap()
    }

    #[track_caller]
    pub fn location(&self) -> String {
        self.is(303, "");
        self.header("location").into()
    }
}

impl Iterator for Events {
    type Item = Value;

    /// The data of the next event. Comments keep a stream alive, so a limit on them stands in for a deadline.
    fn next(&mut self) -> Option<Value> {
        for line in (&mut self.0).lines().take(40) {
            if let Some(data) = line.unwrap().strip_prefix("data:") {
                return Some(serde_json::from_str(data).unwrap());
            }
        }
        assert!(self.0.fill_buf().unwrap().is_empty(), "the stream neither ends nor has news");
        None
    }
}

pub fn ids(apps: &Value) -> Vec<String> {
    let mut ids = Vec::from_iter(apps.as_array().unwrap().iter().map(|app| app["id"].as_str().unwrap().to_owned()));
    ids.sort();
    ids
}
