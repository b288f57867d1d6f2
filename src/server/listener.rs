//! Takes connections, with or without TLS, and bounds what strangers can hold with them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::config::Config;

/// Half of the usual limit on open files, so that git and the cluster keep theirs.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD: usize = 64 << 10;
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
/// Also how long a connection may be idle, which should outlast the minute that proxies keep theirs.
const HEAD_PATIENCE: Duration = Duration::from_secs(75);

/// An extension of every request.
#[derive(Clone)]
pub struct Connection {
    pub is_tls: bool,
    is_vouched_for: Arc<AtomicBool>,
}

impl Connection {
    /// Someone who was let in has used it, so it is among the last to make way.
    pub fn vouch(&self) {
        self.is_vouched_for.store(true, Relaxed);
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Never ends.
pub async fn accept(listener: TcpListener, routes: Router, config: watch::Receiver<Arc<Config>>) {
    let mut open: VecDeque<(Connection, AbortHandle)> = VecDeque::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot take a connection");
                sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        open.retain(|(_, task)| !task.is_finished());
        // If the newcomer had to wait, idle connections could fail the liveness probe and have the daemon killed.
        if open.len() >= MAX_CONNECTIONS {
            let stranger = open.iter().position(|(connection, _)| !connection.is_vouched_for.load(Relaxed));
            if let Some((_, task)) = open.remove(stranger.unwrap_or(0)) {
                task.abort();
            }
        }
        let tls = config.borrow().access.tls.clone();
        let connection = Connection { is_tls: tls.is_some(), is_vouched_for: Arc::default() };
        let task = tokio::spawn(converse(stream, tls, connection.clone(), routes.clone()));
        open.push_back((connection, task.abort_handle()));
    }
}

async fn converse(stream: TcpStream, tls: Option<Arc<ServerConfig>>, connection: Connection, routes: Router) {
    let _ = stream.set_nodelay(true);
    let stream: Box<dyn Stream> = match tls {
        None => Box::new(stream),
        Some(tls) => match timeout(HANDSHAKE_PATIENCE, TlsAcceptor::from(tls).accept(stream)).await {
            Ok(Ok(stream)) => Box::new(stream),
            Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => return,
        },
    };
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: http::Request<Incoming>| {
        request.extensions_mut().insert(connection.clone());
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE).max_buf_size(MAX_HEAD);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
