//! The files of `page/`, which need no build step.

macro_rules! files {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../page/", $path))),)*]
    };
}

pub const INDEX: &str = "index.html";

/// Each path with its content.
pub const FILES: &[(&str, &str)] = files![
    "app/actions.js",
    "app/details.js",
    "app/diff.js",
    "app/events.js",
    "app/history.js",
    "app/inspector.js",
    "app/logs.js",
    "app/notices.js",
    "app/sync.js",
    "app/tree.js",
    "app/view.js",
    "app/waves.js",
    "core/api.js",
    "core/dom.js",
    "core/format.js",
    "core/live.js",
    "core/redraw.js",
    "core/remote.js",
    "core/router.js",
    "core/theme.js",
    "fleet/census.js",
    "fleet/view.js",
    "icon.svg",
    "index.html",
    "main.js",
    "style/app.css",
    "style/base.css",
    "style/controls.css",
    "style/flows.css",
    "style/lists.css",
    "style/parts.css",
    "style/shell.css",
    "ui/dialog.js",
    "ui/icons.js",
    "ui/keys.js",
    "ui/parts.js",
    "ui/rows.js",
    "ui/shell.js",
    "ui/status.js",
    "ui/toast.js",
    "views/drift.js",
    "views/holds.js",
    "views/machines.js",
    "views/plugins.js",
    "views/repositories.js",
    "views/sets.js",
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    #[test]
    fn every_file_that_a_browser_may_ask_for_is_built_in() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("page");
        let (mut pending, mut found) = (vec![root.clone()], BTreeSet::new());
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|it| it != "json" && it != "ts") {
                found.insert(path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned());
            }
        }
        assert_eq!(BTreeSet::from_iter(FILES.iter().map(|(path, _)| path.to_string())), found);
    }
}
