//! Loading the config file.

use std::fs;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use secrecy::ExposeSecret;
use serde_json::Value;
use tempfile::TempDir;

use super::*;

const REFERENCE: &str = include_str!("../../config/windlass.yaml");
const MANUAL: &str = include_str!("../../docs/configuration.md");

fn parse(text: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    Config::parse(Path::new("c.yaml"), text.as_ref())
}

fn errors(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

fn load_with(files: &[(&str, &str)], text: &str) -> (TempDir, Result<Config, ConfigError>) {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("secrets")).unwrap();
    for (name, content) in files.iter().chain(&[("c.yaml", text)]) {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let config = Config::load(folder.path().join("c.yaml"));
    (folder, config)
}

/// The reference with its examples switched on.
fn full_reference() -> String {
    let is_example = |rest: &str| rest.starts_with("  ") || rest.starts_with(char::is_alphabetic);
    let uncomment = |line: &str| match line.trim_start().strip_prefix('#') {
        Some(rest) if is_example(rest) => line.replacen('#', "", 1),
        _ => line.into(),
    };
    REFERENCE.lines().map(uncomment).collect::<Vec<_>>().join("\n")
}

fn keys_of_schema(schema: &Value, at: &str, keys: &mut Vec<String>) {
    let schema = schema.get("items").unwrap_or(schema);
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        keys.push(format!("{at}/{key}"));
        if key != "applications" {
            keys_of_schema(inner, &format!("{at}/{key}"), keys);
        }
    }
}

fn has_key(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (_, []) => true,
        (Value::Array(items), _) => items.iter().any(|item| has_key(item, path)),
        (_, [key, rest @ ..]) => value.get(key).is_some_and(|inner| has_key(inner, rest)),
    }
}

#[test]
fn the_reference_shows_the_defaults() {
    let defaults = parse("").unwrap();
    assert_eq!(format!("{:?}", parse(REFERENCE).unwrap()), format!("{defaults:?}"));
    assert_eq!(defaults.git.poll_interval, Some(Duration::from_secs(60)));
    assert!(defaults.cache_dir.is_absolute() && defaults.cache_dir.ends_with("windlass/argocd"));
}

#[test]
fn the_reference_and_the_manual_have_every_key() {
    let (_, document) = syntax::parse(full_reference().as_bytes()).unwrap();
    let mut keys = Vec::new();
    keys_of_schema(&file::schema(), "", &mut keys);
    assert!(keys.contains(&"/git/credentials/githubApp/id".into()));
    for key in keys {
        let path: Vec<_> = key.split('/').skip(1).collect();
        assert!(has_key(&document, &path), "config/windlass.yaml lacks {key}");
        let name = path.last().unwrap();
        let mentioned = [format!("{name}`"), format!("`{name}.")].iter().any(|word| MANUAL.contains(word));
        assert!(mentioned, "docs/configuration.md lacks {key}");
    }
}

#[test]
fn the_examples_of_the_reference_load() {
    let secrets = ["password", "id_ed25519", "token", "ca.pem", "client.pem", "client.key", "app.pem", "webhook"];
    let secrets = secrets.map(|name| (format!("secrets/{name}"), format!("hush {name}\n")));
    let kubeconfig = "{contexts: [{name: staging-admin, context: {cluster: c, user: u}}], \
                      clusters: [{name: c, cluster: {server: 'https://a/'}}], users: [{name: u, user: {tokenFile: t}}]}";
    let tls = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (cert, key, long) = (tls.cert.pem(), tls.signing_key.serialize_pem(), "hush".repeat(8));
    let server = [("secrets/tls.crt", &*cert), ("secrets/tls.key", &*key), ("secrets/session-key", &*long)];
    let others =
        [("known_hosts", "keys"), ("secrets/kubeconfig", kubeconfig), ("id-ca.pem", &*cert)].into_iter().chain(server);
    let receivers = [("secrets/url", "https://a/"), ("secrets/signing-key", "dHdlbnR5LWZvdXIgYnl0ZXMgb2Yga2V5")];
    let files: Vec<_> = secrets.iter().map(|(name, text)| (&**name, &**text)).chain(others).chain(receivers).collect();
    let config = load_with(&files, &full_reference()).1.unwrap();

    let exposed = |secret: &Option<SecretString>| secret.as_ref().unwrap().expose_secret().to_owned();
    let staging = &config.clusters.contexts[0];
    assert_eq!((&*staging.scope.name, &*staging.scope.server), ("staging", "https://a"));
    assert!(staging.access.as_ref().unwrap().user["tokenFile"].as_str().unwrap().ends_with("/secrets/t"));
    let [basic, ssh, tls, app] = &config.git.credentials[..] else { panic!("expected four entries") };
    assert_eq!((basic.prefix, exposed(&basic.password)), (true, "hush password".into()));
    assert_eq!((ssh.prefix, exposed(&ssh.ssh_private_key)), (false, "hush id_ed25519".into()));
    assert_eq!([exposed(&tls.bearer_token), exposed(&tls.client_key)], ["hush token", "hush client.key"]);
    assert_eq!([tls.ca.as_deref(), tls.client_cert.as_deref()], [Some("hush ca.pem"), Some("hush client.pem")]);
    assert_eq!(app.github_app.as_ref().map(|app| (app.id, app.installation_id)), Some((1234, Some(5678))));
    assert_eq!(exposed(&config.webhook_secret), "hush webhook");
    assert_eq!(config.git.known_hosts, "keys");
    assert_eq!((config.plugins.deployment.as_deref(), &config.notices[..]), (Some("windlass"), &[][..]));
    assert!(!format!("{config:?}").contains("hush"));
}

#[test]
fn a_fault_gets_its_line_and_advice() {
    let app = "applications:\n- name: a\n  source: {repoURL: /r, path: .}\n";
    let cases = [
        ("mode: sync\nnamspace: a", "2: namspace: unknown key; did you mean `namespace`?"),
        ("git:\n  poll_interval: 1s", "2: git.poll_interval: unknown key; did you mean `pollInterval`?"),
        ("pollInterval: 1s", "1: pollInterval: unknown key; it belongs under `git`"),
        ("log:\n  colour: true", "2: log.colour: unknown key; the keys here are format, level"),
        ("\nmode: observer", "2: mode: unknown value; did you mean `observe`?"),
        ("log:\nmode:\n", "2: mode: has no value"),
        ("webhook:\n  secretFile:\n", "2: webhook.secretFile: has no value"),
        ("namespace:\u{a0}a\nmode: sync", "1: invalid YAML: this line has a no-break space"),
        ("```yaml\nmode: sync\n```", "1: invalid YAML: remove the Markdown fence"),
        ("mode: off", "1: mode: must be one of sync, observe"),
        ("git:\n  pollInterval: 60", "2: git.pollInterval: not a duration; write a number and a unit"),
        ("git:\n  timeout: 0s", "2: git.timeout: cannot be zero"),
        ("listen: 8080", "1: listen: write an IP address and a port"),
        ("namespace: Argo_CD", "1: namespace: a namespace has"),
        ("cacheDir: ''", "1: cacheDir: is empty"),
        ("prune: {holdOverPercent: 101}", "1: prune.holdOverPercent: must be at most 100"),
        ("prune: {holdAtLeast: -1}", "1: prune.holdAtLeast: must be at least 0"),
        ("prune: {holdAtLeast: .nan}", "1: prune.holdAtLeast: expected a whole number"),
        (
            "prune: {holdAtLeast: '3'}",
            "1: prune.holdAtLeast: expected a whole number, found a string; remove the quotes",
        ),
        ("git:\n  localRoots: /srv", "2: git.localRoots: expected a list"),
        ("git:\n  credentials:\n  - username: a", "3: git.credentials[0]: needs either `url` or `urlPrefix`"),
        ("log:\n  level: info\n  level: warn", "3: log.level: this key is set twice"),
        ("log:\n\tlevel: info", "2: invalid YAML: indent with spaces"),
        ("mode: sync\n---\nmode: observe", "3: a config file holds one document"),
        ("mode: sync\nlog: [", "3: invalid YAML"),
        ("- a", "1: expected a mapping, found a list"),
        (
            &format!("{app}  syncPolicy:\n    automated:\n      selfheal: true"),
            "6: applications[0].syncPolicy.automated.selfheal: unknown key; did you mean `selfHeal`?",
        ),
        (&format!("{app}{}", &app[14..]), "4: applications[1].name: an earlier application has the same name"),
        (&app.replace("name: a", "name: A"), "2: applications[0].name: a name has"),
        (&app.replace("repoURL", "repoUrl"), "3: applications[0].source.repoUrl: unknown key; did you mean `repoURL`?"),
        (&app.replace("path: .", "path: 1"), "3: applications[0].source.path: expected a string, found a number; put"),
        (&app.replace("/r,", "example.com/r,"), "3: applications[0].source.repoURL: "),
        (&format!("{app}  labels: {{a: b c}}"), "4: applications[0].labels.a: a label's value"),
        ("applications:\n- name: a", "2: applications[0].source: is missing"),
    ];
    for (text, expected) in cases {
        let message = errors(text);
        assert!(message.starts_with(&format!("c.yaml:{expected}")) && !message.contains('\n'), "{text}\n=> {message}");
    }
}

#[test]
fn every_fault_is_listed_in_line_order() {
    let message = errors("namespace: A\nlisten: x\nlog: {lvel: info}\napplications:\n- 1\n- name: b\n");
    let lines: Vec<_> = message.lines().map(|line| line.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["1", "2", "3", "5", "6"], "{message}");
}

#[test]
fn a_secret_in_the_wrong_place_is_not_printed() {
    for entry in [
        "{url: 'https://h/r', password: hunter2}",
        "{url: 'https://h/r', password:hunter2}",
        "{url: 'https://h/r', passwordFile: hunter2}",
        "{url: 'https://h/r', insecure: hunter2}",
        "{url: 'https://h/r', proxy: 'ftp://me:hunter2@h'}",
        "{url: 'ftp://me:hunter2@h/r'}",
        "hunter2",
    ] {
        let message = errors(&format!("git:\n  credentials:\n  - {entry}"));
        assert!(message.starts_with("c.yaml:3: git.credentials[0]") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_secret_file_loses_one_newline_and_cannot_be_empty() {
    let secret = |content| load_with(&[("s", content)], "webhook: {secretFile: s}").1;
    for (content, expected) in [("a b ", "a b "), ("a\n", "a"), ("\u{feff}a\r\n", "a"), ("a\n\n", "a\n")] {
        assert_eq!(secret(content).unwrap().webhook_secret.unwrap().expose_secret(), expected);
    }
    assert!(secret("\n").unwrap_err().to_string().ends_with(":1: webhook.secretFile: this file is empty"));
}

#[test]
fn every_encoding_reads_alike() {
    let text = "\u{feff}# caf\u{e9}\r\n---\r\nnamespace: ops\r\nmode: observe\r\n---\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big, b"# caf\xe9\nnamespace: ops\nmode: observe"] {
        let config = parse(bytes).unwrap();
        assert_eq!((&*config.namespace, config.mode), ("ops", Mode::Observe));
    }
    assert!(parse(b"\ncacheDir: caf\xe9").unwrap_err().to_string().starts_with("c.yaml:2: this line is not UTF-8"));
}

#[test]
fn addresses_and_intervals_have_short_forms() {
    for (written, address) in [("localhost:1", "127.0.0.1:1"), (":2", "0.0.0.0:2"), ("'[::1]:3'", "[::1]:3")] {
        assert_eq!(parse(format!("listen: {written}")).unwrap().listen.to_string(), address);
    }
    assert_eq!(parse("git: {pollInterval: manual}").unwrap().git.poll_interval, None);
}

#[test]
fn a_root_is_completed_and_its_local_repository_allowed() {
    let text = "
cacheDir: cache
applications:
- &base {name: a, source: {repoURL: ./repo, path: .}}
- {<<: *base, name: b, project: ops, destination: {name: in-cluster}}
- {name: c, sources: [{repoURL: 'file:///srv/c', path: .}, {repoURL: 'https://h/r', path: .}]}
";
    let (folder, config) = load_with(&[], text);
    let (config, repo) = (config.unwrap(), folder.path().join("repo"));
    assert_eq!(config.cache_dir, folder.path().join("cache"));
    assert_eq!(config.git.local_roots, [repo.clone(), "/srv/c".into()]);
    let [a, b, _] = &config.applications[..] else { panic!("expected three roots") };
    assert_eq!((&*a.spec.project, &*a.spec.destination.server), ("default", "https://kubernetes.default.svc"));
    assert_eq!((&*b.spec.project, &*b.spec.destination.server), ("ops", ""));
    assert_eq!(Path::new(&b.spec.all_sources()[0].repo_url), repo);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_damaged_file_loads_or_names_a_line_in_it(
        at: prop::sample::Index,
        cut in 0..40usize,
        junk in "[-:#&*!|>'\"{}\\[\\],?% \t\na\\\\]{0,6}",
    ) {
        let reference = full_reference();
        let mut text: String = reference.split_inclusive('\n').filter(|line| !line.trim().starts_with('#')).collect();
        let start = at.index(text.len());
        text.replace_range(start..(start + cut).min(text.len()), &junk);
        if let Err(error) = parse(&text) {
            let ConfigError::Invalid(problems) = error else { panic!("{error}") };
            prop_assert!(problems.iter().all(|found| (1..=text.lines().count() + 1).contains(&found.line)));
        }
    }
}

#[test]
fn a_fault_is_told_though_the_finder_of_lines_cannot_read_on() {
    let error = Config::parse("a.yaml".as_ref(), b"mode: x\nreadiness: {apps: [!a, b]}\n").unwrap_err();
    assert!(error.to_string().starts_with("a.yaml"), "{error}");
}
