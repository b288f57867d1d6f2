//! Credentials, TLS, proxies and redirects.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::{PrivatePkcs1KeyDer, pem::PemObject};
use serde_json::{Value, json};

use super::git_http::{HttpOptions, HttpServer, Listener, Request, Response, read_head};
use super::git_ssh::generate_key;
use super::rig::{Rig, SECRET, guarded, password, seeded, target, under, using};
use crate::git::{Credentials, GitHubApp, Settings, Target};

fn with_tls(client_cert: bool) -> HttpServer {
    HttpServer::with(HttpOptions { tls: true, client_cert, ..HttpOptions::default() })
}

fn trusting(server: &HttpServer) -> Credentials {
    Credentials { ca: Some(server.pem.as_ref().unwrap().ca.clone()), ..under(&server.origin()) }
}

fn record(server: &HttpServer) -> Arc<Mutex<Vec<Request>>> {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    server.set_filter(move |request, response| {
        log.lock().push(request.clone());
        response
    });
    requests
}

/// Sends requests for `/moved` on to `url`.
fn redirect(server: &HttpServer, url: String) -> String {
    server.set_filter(move |request, response| match request.target.strip_prefix("/moved") {
        Some(tail) => Response { headers: vec![format!("Location: {url}{tail}")], ..Response::empty(301) },
        None => response,
    });
    format!("{}/moved", server.origin())
}

#[test]
fn a_fetch_names_no_agent_to_a_server_that_names_none() {
    let ((repo, commit), server) =
        (seeded(), HttpServer::with(HttpOptions { old_protocol: true, ..HttpOptions::default() }));
    server.set_filter(|request, mut response| {
        let agent = |body: &[u8]| body.windows(6).position(|word| word == b"agent=");
        if let Some(at) = agent(&response.body).filter(|_| request.method == "GET") {
            response.body[at..at + 5].copy_from_slice(b"other");
        }
        if agent(&request.body).is_some() { Response::empty(400) } else { response }
    });
    assert_eq!(Rig::new(Settings::default()).poll(&server.url(&repo), "main").sha(), commit);
}

#[test]
fn a_password_is_asked_for_refused_and_accepted() {
    let ((repo, commit), server, rig) = (seeded(), guarded(), Rig::new(Settings::default()));
    let (url, requests) = (server.url(&repo), record(&server));
    rig.poll(&url, "main").fails_with("the server wants credentials (HTTP 401)");
    rig.git.configure(using(Credentials { password: Some(format!("{SECRET}x").into()), ..password(&url) }));
    assert!(!rig.poll(&url, "main").fails_with("refused the credentials").contains(SECRET));
    rig.git.configure(using(password(&url)));
    rig.until_at(&target(&url, "main"), &commit);
    assert!(requests.lock().iter().all(|request| !request.target.contains(SECRET)));
}

#[test]
fn a_login_in_the_url_works_and_is_never_shown() {
    let ((repo, commit), server, rig) = (seeded(), guarded(), Rig::new(Settings::default()));
    let url = |user| server.url(&repo).replace("://", &format!("://{user}:{SECRET}@"));
    assert_eq!(rig.poll(&url("me"), "main").sha(), commit);
    let errors = [rig.poll(&url("me"), "absent").error.unwrap(), rig.poll(&url("other"), "main").error.unwrap()];
    let shown = format!("{errors:?} {:?} {:?}", rig.requests.lock(), target(&url("me"), ""));
    assert!(!shown.contains(SECRET), "{shown}");
    rig.poll(&server.url(&repo), "main").fails_with("wants credentials");
}

#[test]
fn a_token_goes_as_a_bearer_or_as_a_password() {
    let ((repo, _), server) = (seeded(), HttpServer::start());
    let url = server.url(&repo);
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{SECRET}")));
    for (credentials, header) in [
        (Credentials { bearer_token: Some(SECRET.into()), ..under(&url) }, format!("Bearer {SECRET}")),
        (Credentials { password: Some(SECRET.into()), ..under(&url) }, basic),
    ] {
        let requests = record(&server);
        Rig::new(using(credentials)).poll(&url, "main").good();
        assert!(requests.lock().iter().all(|request| request.headers["authorization"] == header));
    }
    let unsendable = Credentials { bearer_token: Some(format!("{SECRET}\nx").into()), ..under(&url) };
    assert!(!Rig::new(using(unsendable)).poll(&url, "main").fails_with("").contains(SECRET));
}

#[test]
fn one_projects_credentials_open_nothing_for_another() {
    let ((repo, commit), server) = (seeded(), guarded());
    let url = server.url(&repo);
    let rig = Rig::new(using(Credentials { project: Some("team".into()), ..password(&url) }));
    for revision in ["main", &commit] {
        assert_eq!(rig.poll_target(&Target { project: "team".into(), ..target(&url, revision) }).sha(), commit);
        let other = rig.poll(&url, revision);
        other.fails_with("wants credentials");
        assert!(other.snapshot.is_none());
    }
}

#[test]
fn a_private_ca_must_be_named() {
    let ((repo, commit), server, other) = (seeded(), with_tls(false), with_tls(false));
    let poll = |settings| Rig::new(settings).poll(&server.url(&repo), "main");
    poll(Settings::default()).fails_with("certificate");
    poll(using(Credentials { url: server.origin(), ..trusting(&other) })).fails_with("certificate");
    poll(using(Credentials { ca: Some("text".into()), ..trusting(&server) })).fails_with("CA certificate configured");
    for settings in [
        using(trusting(&server)),
        using(Credentials { insecure: true, ..under(&server.origin()) }),
        Settings { host_cas: [("127.0.0.1".into(), trusting(&server).ca.unwrap())].into(), ..Settings::default() },
    ] {
        assert_eq!(poll(settings).sha(), commit);
    }
}

fn identified(server: &HttpServer) -> Credentials {
    let pem = server.pem.as_ref().unwrap();
    let (client_cert, client_key) = (Some(pem.client_cert.clone()), Some(pem.client_key.as_str().into()));
    Credentials { client_cert, client_key, ..trusting(server) }
}

#[test]
fn a_client_certificate_is_presented() {
    let ((repo, commit), server) = (seeded(), with_tls(true));
    let poll = |credentials| Rig::new(using(credentials)).poll(&server.url(&repo), "main");
    poll(trusting(&server)).fails_with("connection failed");
    let bad_key = Credentials { client_key: Some(SECRET.into()), ..identified(&server) };
    assert!(!poll(bad_key).fails_with("client certificate or key").contains(SECRET));
    assert_eq!(poll(identified(&server)).sha(), commit);
}

#[test]
fn credentials_follow_a_redirect_only_on_their_own_server() {
    let ((repo, commit), home, elsewhere) = (seeded(), guarded(), HttpServer::start());
    let poll = |url: String| Rig::new(using(password(&home.origin()))).poll(&url, "main");
    assert_eq!(poll(redirect(&home, home.url(&repo))).sha(), commit);

    let requests = record(&elsewhere);
    assert_eq!(poll(redirect(&home, elsewhere.url(&repo))).sha(), commit);
    assert!(requests.lock().iter().all(|request| !request.headers.contains_key("authorization")));
    let closed = guarded();
    poll(redirect(&home, closed.url(&repo))).fails_with("another host, which wants credentials");
}

#[test]
fn a_client_certificate_is_not_shown_to_another_server() {
    let ((repo, _), home, elsewhere) = (seeded(), HttpServer::start(), with_tls(true));
    let host_cas = [("127.0.0.1".into(), trusting(&elsewhere).ca.unwrap())].into();
    let rig = Rig::new(Settings { host_cas, ..using(Credentials { url: home.origin(), ..identified(&elsewhere) }) });
    rig.poll(&redirect(&home, elsewhere.url(&repo)), "main").fails_with("connection failed");
    assert_eq!(elsewhere.listings(), 0);
}

#[test]
fn bad_redirects_are_refused() {
    let ((repo, _), home, plain) = (seeded(), with_tls(false), HttpServer::start());
    let poll = |url: String| Rig::new(using(trusting(&home))).poll(&url, "main");
    poll(redirect(&home, plain.url(&repo))).fails_with("it leaves HTTPS");
    poll(redirect(&home, "/moved".into())).fails_with("too many");
    home.set_filter(|_, _| Response { headers: vec!["Location: /sign-in".into()], ..Response::empty(302) });
    poll(home.url(&repo)).fails_with("sign-in page");
}

#[test]
fn an_answer_that_is_not_gits_is_called_so() {
    let server = HttpServer::start();
    let page = || Response { status: 200, headers: vec!["Content-Type: text/html".into()], body: b"<html>".into() };
    server.set_filter(move |_, _| page());
    Rig::new(Settings::default()).poll(&format!("{}/page", server.origin()), "main").fails_with("is not git's");
}

/// A proxy that wants the login `me`, and tunnels to one server whatever it is asked for.
fn tunnel_to(server: &HttpServer) -> Listener {
    let port: u16 = server.origin().rsplit(':').next().unwrap().parse().unwrap();
    let login = BASE64_STANDARD.encode(format!("me:{SECRET}"));
    Listener::start(move |mut client| {
        if !read_head(&mut BufReader::new(&client))?.iter().any(|line| line.ends_with(&login)) {
            return client.write_all(b"HTTP/1.1 407 \r\n\r\n");
        }
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        client.write_all(b"HTTP/1.1 200 \r\n\r\n")?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut client, &mut &server).and_then(|_| server.shutdown(std::net::Shutdown::Both))
    })
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    let ((repo, commit), server) = (seeded(), with_tls(false));
    let tunnel = tunnel_to(&server);
    let poll = |user: &str, no_proxy: Option<&str>| {
        let proxy = Some(format!("http://{user}:{SECRET}@127.0.0.1:{}", tunnel.port).into());
        let credentials = Credentials { proxy, no_proxy: no_proxy.map(str::to_owned), ..trusting(&server) };
        Rig::new(using(credentials)).poll(&server.url(&repo), "main")
    };
    assert_eq!(poll("me", None).sha(), commit);
    assert!(!poll("other", None).fails_with("proxy").contains(SECRET));
    assert_eq!(poll("other", Some("example.com, 127.0.0.1")).sha(), commit);
}

/// GitHub's API, for the app 7 with the given key. Its tokens last so many minutes. It logs the paths it served.
fn github(key: &str, minutes: i64) -> (HttpServer, Arc<Mutex<Vec<String>>>) {
    let key = RsaKeyPair::from_der(PrivatePkcs1KeyDer::from_pem_slice(key.as_bytes()).unwrap().secret_pkcs1_der());
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.unwrap().public().as_ref().to_vec());
    let (server, calls) = (HttpServer::start(), Arc::new(Mutex::new(Vec::new())));
    let log = calls.clone();
    server.set_filter(move |request, _| {
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
        let (message, signature) = request.headers["authorization"]["Bearer ".len()..].rsplit_once('.').unwrap();
        let claims: Value = serde_json::from_slice(&decode(message.split_once('.').unwrap().1)).unwrap();
        let now = jiff::Timestamp::now();
        let lasts = claims["exp"].as_i64().unwrap() - now.as_second();
        if key.verify(message.as_bytes(), &decode(signature)).is_err() || claims["iss"] != "7" || lasts > 600 {
            return Response::empty(401);
        }
        log.lock().push(format!("{} {}", request.method, request.target));
        let body = json!({"id": 42, "token": SECRET, "expires_at": now + jiff::SignedDuration::from_mins(minutes)});
        Response { body: body.to_string().into(), ..Response::empty(200) }
    });
    (server, calls)
}

#[test]
fn a_github_app_gets_a_token_and_keeps_it_while_it_lasts() {
    let ((repo, commit), folder) = (seeded(), tempfile::tempdir().unwrap());
    generate_key(&folder.path().join("key"), &["-t", "rsa", "-b", "2048", "-m", "PEM"]);
    let key = std::fs::read_to_string(folder.path().join("key")).unwrap();
    let server = HttpServer::with(HttpOptions { login: Some(("x-access-token", SECRET)), ..HttpOptions::default() });
    let url = server.url(&repo);
    let rig = |api: &HttpServer, id, installation_id, key: &str| {
        let api_url = Some(format!("{}/api/v3/", api.origin()));
        let github_app = Some(GitHubApp { id, installation_id, private_key: key.into(), api_url });
        Rig::new(using(Credentials { github_app, ..under(&url) }))
    };
    let grant = "POST /api/v3/app/installations/42/access_tokens";
    let find = format!("GET /api/v3/repos/{}/installation", repo.name().trim_end_matches(".git"));

    let (api, calls) = github(&key, 60);
    let lasting = rig(&api, 7, None, &key);
    (0..2).for_each(|_| assert_eq!(lasting.poll(&url, "main").sha(), commit));
    assert_eq!(*calls.lock(), [&find, grant]);
    rig(&api, 8, None, &key).poll(&url, "main").fails_with("no token for the GitHub App: the server answered HTTP 401");
    assert!(!rig(&api, 7, None, SECRET).poll(&url, "main").fails_with("private key").contains(SECRET));

    let (api, calls) = github(&key, 1);
    assert_eq!(rig(&api, 7, Some(42), &key).poll(&url, "main").sha(), commit);
    let calls = calls.lock();
    assert!(calls.len() > 1 && calls.iter().all(|call| call == grant), "{calls:?}");
}
