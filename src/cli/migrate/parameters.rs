//! The settings of Argo CD's processes. Each may be a flag, a variable, or a key of `argocd-cmd-params-cm`.

use std::time::Duration;

use serde_json::Value;

use super::config::Draft;
use super::installation::{CONTROLLER, Component, Installation, REPO_SERVER, SET_CONTROLLER, words};
use super::report::{Level, Report};
use crate::daemon::settings::{ARGOCD_CM, PARAMETERS_CM};
use crate::model::duration;
use crate::model::fields::Fields;
use crate::model::tenancy::Namespaces;

/// Its program, its key, its flag, and its variable less `ARGOCD_`. It may lack a key or a flag.
pub struct Parameter(&'static str, &'static str, &'static str, &'static str);

pub const APP_NAMESPACES: Parameter =
    Parameter(CONTROLLER, "application.namespaces", "application-namespaces", "APPLICATION_NAMESPACES");
const POLL: Parameter = Parameter(CONTROLLER, "timeout.reconciliation", "app-resync", "RECONCILIATION_TIMEOUT");
const SYNC_TIMEOUT: Parameter =
    Parameter(CONTROLLER, "controller.sync.timeout.seconds", "sync-timeout", "APPLICATION_CONTROLLER_SYNC_TIMEOUT");
const LOG_FORMAT: Parameter =
    Parameter(CONTROLLER, "controller.log.format", "logformat", "APPLICATION_CONTROLLER_LOGFORMAT");
const LOG_LEVEL: Parameter =
    Parameter(CONTROLLER, "controller.log.level", "loglevel", "APPLICATION_CONTROLLER_LOGLEVEL");
const EXEC_TIMEOUT: Parameter = Parameter(REPO_SERVER, "", "", "EXEC_TIMEOUT");
const GENERATE_PATHS: Parameter = Parameter(
    REPO_SERVER,
    "reposerver.plugin.use.manifest.generate.paths",
    "plugin-use-manifest-generate-paths",
    "REPO_SERVER_PLUGIN_USE_MANIFEST_GENERATE_PATHS",
);
const HIDDEN: Parameter = Parameter(
    REPO_SERVER,
    "reposerver.include.hidden.directories",
    "include-hidden-directories",
    "REPO_SERVER_INCLUDE_HIDDEN_DIRECTORIES",
);

/// The set controller's keys and variables all start alike.
macro_rules! of_sets {
    ($key:literal, $flag:literal, $variable:literal) => {
        Parameter(
            SET_CONTROLLER,
            concat!("applicationsetcontroller.", $key),
            $flag,
            concat!("APPLICATIONSET_CONTROLLER_", $variable),
        )
    };
}

pub const SET_NAMESPACES: Parameter = of_sets!("namespaces", "applicationset-namespaces", "NAMESPACES");
pub const PROGRESSIVE: Parameter =
    of_sets!("enable.progressive.syncs", "enable-progressive-syncs", "ENABLE_PROGRESSIVE_SYNCS");
pub const PROVIDERS: Parameter = of_sets!("allowed.scm.providers", "allowed-scm-providers", "ALLOWED_SCM_PROVIDERS");
pub const HAS_PROVIDERS: Parameter = of_sets!("enable.scm.providers", "enable-scm-providers", "ENABLE_SCM_PROVIDERS");
pub const STRICT_TOKENS: Parameter =
    of_sets!("enable.tokenref.strict.mode", "token-ref-strict-mode", "TOKENREF_STRICT_MODE");
const GLOBBING: Parameter =
    of_sets!("enable.new.git.file.globbing", "enable-new-git-file-globbing", "ENABLE_NEW_GIT_FILE_GLOBBING");

/// Those that the config or another finding takes care of.
const CARRIED: [Parameter; 14] = [
    APP_NAMESPACES,
    POLL,
    SYNC_TIMEOUT,
    LOG_FORMAT,
    LOG_LEVEL,
    EXEC_TIMEOUT,
    GENERATE_PATHS,
    HIDDEN,
    SET_NAMESPACES,
    PROGRESSIVE,
    PROVIDERS,
    HAS_PROVIDERS,
    STRICT_TOKENS,
    GLOBBING,
];

/// The daemon reads these from the ConfigMap, and from nowhere else.
const READ_LIVE: [Parameter; 4] = [
    of_sets!("policy", "policy", "POLICY"),
    of_sets!("enable.policy.override", "enable-policy-override", "ENABLE_POLICY_OVERRIDE"),
    of_sets!("global.preserved.annotations", "preserved-annotations", "GLOBAL_PRESERVED_ANNOTATIONS"),
    of_sets!("global.preserved.labels", "preserved-labels", "GLOBAL_PRESERVED_LABELS"),
];

/// Each with the value under which it asks for nothing, what it asks for otherwise, and what to do.
const UNSUPPORTED: [(Parameter, &str, &str, &str); 10] = [
    (
        Parameter(CONTROLLER, "controller.sync.wave.delay.seconds", "", "SYNC_WAVE_DELAY"),
        "2",
        "there is no pause between waves: each waits only until the one before is healthy",
        "where time has to pass, put a hook between the waves",
    ),
    (
        Parameter(CONTROLLER, "hydrator.enabled", "hydrator-enabled", "HYDRATOR_ENABLED"),
        "false",
        "the source hydrator is not offered",
        "have CI write the rendered branch, and point each app's `source` at it",
    ),
    (
        Parameter(CONTROLLER, "", "metrics-application-labels", ""),
        "",
        "argocd_app_labels is not exported",
        "change the queries that join on it",
    ),
    (
        Parameter(CONTROLLER, "otlp.address", "otlp-address", "APPLICATION_CONTROLLER_OTLP_ADDRESS"),
        "",
        "no traces are sent",
        "go by the metrics and the log",
    ),
    (
        Parameter(
            REPO_SERVER,
            "reposerver.allow.oob.symlinks",
            "allow-oob-symlinks",
            "REPO_SERVER_ALLOW_OUT_OF_BOUNDS_SYMLINKS",
        ),
        "false",
        "a symlink that leads out of its repository is never followed",
        "put what it leads to in the repository",
    ),
    (
        Parameter(
            REPO_SERVER,
            "reposerver.plugin.tar.exclusions",
            "plugin-tar-exclude",
            "REPO_SERVER_PLUGIN_TAR_EXCLUSIONS",
        ),
        "",
        "no files are left out of what a plugin is sent, but for .git",
        "list what the plugin needs under `reads` in its plugin.yaml",
    ),
    (
        Parameter(REPO_SERVER, "reposerver.enable.git.submodule", "", "GIT_MODULES_ENABLED"),
        "true",
        "submodules cannot be turned off",
        "see that no app's folder holds a submodule with manifests that it must not deploy",
    ),
    (
        of_sets!("dryrun", "dry-run", "DRY_RUN"),
        "false",
        "sets have no dry-run mode, so in sync mode their apps would be written",
        "see in observe mode what each set would do, and delete those that must not",
    ),
    (
        of_sets!("scm.root.ca.path", "scm-root-ca-path", "SCM_ROOT_CA_PATH"),
        "",
        "generators take no CA from this file",
        "give the generator a `caRef`, or add the CA to those that the daemon's system trusts",
    ),
    (
        Parameter("argocd-server", "server.rootpath", "rootpath", "SERVER_ROOTPATH"),
        "/",
        "the page and the webhook are served at the root of their host",
        "give the daemon a host name of its own",
    ),
];

pub struct Setting {
    pub text: String,
    place: String,
    /// The ConfigMap says the same.
    is_in_config_map: bool,
}

impl Parameter {
    /// A flag comes before a variable, which most often refers to the ConfigMap.
    pub fn of(&self, installation: &Installation) -> Option<Setting> {
        let Self(program, key, flag, variable) = *self;
        let map = if key == POLL.1 { ARGOCD_CM } else { PARAMETERS_CM };
        let stored = installation.data(map).remove(key).map(|text| text.trim().to_owned());
        let component = installation.component(program);
        let own = component.as_ref().and_then(|Component { key, container, .. }| {
            let by_flag = flag_value(container, flag).map(|text| (text, format!("{key}: --{flag}")));
            let name = format!("ARGOCD_{variable}");
            by_flag.or_else(|| Some((variable_value(installation, container, &name)?, format!("{key}: {name}"))))
        });
        let setting = match own.filter(|(text, _)| Some(text) != stored.as_ref()) {
            Some((text, place)) => Setting { text, place, is_in_config_map: false },
            None => Setting { text: stored?, place: format!("{map}: {key}"), is_in_config_map: true },
        };
        Some(setting).filter(|it| !it.text.is_empty())
    }

    /// As Argo CD reads a switch.
    pub fn is(&self, installation: &Installation, value: bool) -> bool {
        self.of(installation).is_some_and(|it| it.text.eq_ignore_ascii_case(&value.to_string()))
    }
}

fn flag_value(container: &Value, flag: &str) -> Option<String> {
    let (words, flag) = (words(container), format!("--{flag}"));
    let at = words.iter().rposition(|word| word.split('=').next() == Some(&flag) && flag != "--")?;
    let next = || words.get(at + 1).copied().filter(|word| !word.starts_with('-'));
    let value = words[at].split_once('=').map(|(_, value)| value).or_else(next).unwrap_or("true");
    Some(value.trim_matches(['"', '\'']).to_owned())
}

/// One that comes from a Secret is not read.
fn variable_value(installation: &Installation, container: &Value, name: &str) -> Option<String> {
    let entry = container.list("env").iter().rfind(|entry| entry["name"] == name)?;
    let source = &entry["valueFrom"]["configMapKeyRef"];
    let referred = || installation.data(source.text("name")).remove(source.text("key"));
    entry["value"].as_str().map(str::to_owned).or_else(referred).map(|text| text.trim().to_owned())
}

pub fn list(installation: &Installation, parameter: &Parameter) -> Vec<String> {
    let text = parameter.of(installation).map(|it| it.text).unwrap_or_default();
    text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

pub fn examine(installation: &Installation, config: &mut Draft, report: &mut Report) {
    carry_over(installation, config, report);
    for (parameter, idle, message, advice) in &UNSUPPORTED {
        if let Some(setting) = parameter.of(installation).filter(|it| !it.text.eq_ignore_ascii_case(idle)) {
            report.add(Level::Unsupported, setting.place, *message, *advice);
        }
    }
    for parameter in &READ_LIVE {
        if let Some(setting) = parameter.of(installation).filter(|it| !it.is_in_config_map) {
            let advice = format!("give {} the same value there", parameter.1);
            report.add(Level::Unsupported, setting.place, format!("this is read only from {PARAMETERS_CM}"), advice);
        }
    }
    let known = || CARRIED.iter().chain(&READ_LIVE).chain(UNSUPPORTED.iter().map(|it| &it.0));
    let mut others = Vec::new();
    for (key, _) in installation.data(PARAMETERS_CM).into_iter().filter(|(_, text)| !text.is_empty()) {
        others.extend(known().all(|it| it.1 != key).then(|| format!("{PARAMETERS_CM}: {key}")));
    }
    for Component { key, container, .. } in
        [CONTROLLER, SET_CONTROLLER, REPO_SERVER].iter().filter_map(|it| installation.component(it))
    {
        let flags = words(container).into_iter().filter_map(|word| word.strip_prefix("--")?.split('=').next());
        others.extend(flags.filter(|flag| known().all(|it| it.2 != *flag)).map(|flag| format!("{key}: --{flag}")));
        let given = container.list("env").iter().filter(|entry| entry.has("value"));
        let variables = given.filter_map(|entry| entry.text("name").strip_prefix("ARGOCD_"));
        others.extend(
            variables.filter(|name| known().all(|it| it.3 != *name)).map(|name| format!("{key}: ARGOCD_{name}")),
        );
    }
    for place in others {
        let advice = "nothing, unless you rely on one; docs/configuration.md lists the daemon's own settings";
        report.add(Level::Note, place, "these settings of Argo CD's own processes are not carried over", advice);
    }
}

fn carry_over(installation: &Installation, config: &mut Draft, report: &mut Report) {
    let mut carry = |parameter: &Parameter, key, read: &dyn Fn(&str) -> Result<Option<Value>, String>| {
        let Some(Setting { text, place, .. }) = parameter.of(installation) else { return };
        match read(&text) {
            Ok(value) => value.into_iter().for_each(|value| config.set(key, value, format!("From {place}"))),
            Err(why) => report.add(Level::Unsupported, place, why, format!("set {key} in the config")),
        }
    };
    let time = |zero: Option<&'static str>| {
        move |text: &str| match duration::parse_or_seconds(text) {
            Ok(Duration::ZERO) => Ok(zero.map(Value::from)),
            Ok(time) => Ok(Some(format!("{}s", time.as_secs().max(1)).into())),
            Err(_) => Err("this is no duration".to_owned()),
        }
    };
    let one_of = |known: &'static [&str]| {
        move |text: &str| Ok(known.iter().find(|it| it.eq_ignore_ascii_case(text)).map(|it| Value::from(*it)))
    };
    let switch = |text: &str| Ok(text.eq_ignore_ascii_case("true").then_some(true.into()));
    let namespaces = |text: &str| {
        let all = Vec::from_iter(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned));
        Namespaces::new(&all).map(|_| Some(all.into()))
    };
    carry(&APP_NAMESPACES, "applicationNamespaces", &namespaces);
    carry(&SET_NAMESPACES, "applicationSets.namespaces", &namespaces);
    carry(&POLL, "git.pollInterval", &time(Some("manual")));
    carry(&SYNC_TIMEOUT, "sync.timeout", &time(None));
    carry(&EXEC_TIMEOUT, "render.timeout", &time(None));
    carry(&EXEC_TIMEOUT, "git.timeout", &time(None));
    carry(&LOG_FORMAT, "log.format", &one_of(&["text", "json"]));
    carry(&LOG_LEVEL, "log.level", &one_of(&["error", "warn", "info", "debug"]));
    carry(&GENERATE_PATHS, "plugins.sendOnlyGeneratePaths", &switch);
    carry(&HIDDEN, "applicationSets.includeHiddenDirectories", &switch);
    carry(&GLOBBING, "applicationSets.newGitFileGlobbing", &switch);
}
