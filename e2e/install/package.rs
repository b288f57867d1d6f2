//! The program as it is packaged and started.

use std::collections::BTreeSet;
use std::path::Component;

use super::*;
use crate::support::rig::WINDLASS;

#[test]
fn it_tells_its_version_and_bash_completes_its_words() {
    let version = printed(Command::new(WINDLASS).arg("--version"));
    assert_eq!(version, concat!("windlass ", env!("CARGO_PKG_VERSION"), "\n"));

    let script = r#"
        source <("$0" completions bash)
        read -ra registered < <(complete -p windlass)
        COMP_WORDS=(windlass "$@") COMP_CWORD=$#
        "${registered[-2]}" windlass "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}""#;
    let complete = |words: &[&str]| printed(Command::new("bash").args(["-c", script, WINDLASS]).args(words));
    assert_eq!(complete(&["rol"]), "rollback\n");
    assert_eq!(complete(&["plugin", "serve", "--config"]), "--config-dir-path\n");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(printed(Command::new(WINDLASS).args(["completions", shell])).contains("rollback"), "{shell}");
    }
}

fn files_in(folder: &Path, found: &mut BTreeSet<PathBuf>) {
    for entry in fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(Result::unwrap) {
        let path = folder.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() { files_in(&path, found) } else { _ = found.insert(path) }
    }
}

/// All sources, and the files that they include by name.
fn read_by_a_build() -> BTreeSet<PathBuf> {
    let mut all = BTreeSet::from(["Cargo.toml", "Cargo.lock", "build.rs"].map(PathBuf::from));
    ["src", "proto"].into_iter().for_each(|folder| files_in(Path::new(folder), &mut all));
    let is_built = |path: &&PathBuf| {
        path.extension().is_some_and(|it| it == "rs") && !path.iter().any(|it| it == "tests" || it == "tests.rs")
    };
    for source in all.clone().iter().filter(is_built) {
        let text = read(source.to_str().unwrap());
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for rest in ["include_str!(", "include_bytes!("].into_iter().flat_map(|call| text.split(call).skip(1)) {
            let mut path = source.parent().unwrap().to_owned();
            for part in Path::new(rest.split('"').nth(1).unwrap()).components() {
                if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
            }
            // A name that is put together may be that of any file in its folder.
            if rest.starts_with("concat!") { files_in(&path, &mut all) } else { _ = all.insert(path) }
        }
    }
    all
}

#[test]
fn the_crate_and_the_images_context_hold_all_that_a_build_reads() {
    let needed = read_by_a_build();
    for known in ["examples/demo.yaml", "page/index.html"] {
        assert!(needed.contains(Path::new(known)), "the search for included files misses {known}");
    }

    let list = ["package", "--list", "--allow-dirty", "--offline"];
    let list = printed(Command::new(env!("CARGO")).args(list).current_dir(ROOT));
    let packaged = BTreeSet::from_iter(list.lines().map(PathBuf::from));
    assert_eq!(needed.difference(&packaged).next(), None, "the crate lacks this");
    // The registry's limit is on the compressed size, so this leaves room.
    let bytes: u64 = packaged.iter().filter_map(|it| Path::new(ROOT).join(it).metadata().ok()).map(|it| it.len()).sum();
    assert!(bytes < 10_000_000, "the crate holds {bytes} bytes");

    let ignore = read(".dockerignore");
    let is_sent = |path: &&PathBuf| ignore.lines().filter_map(|it| it.strip_prefix('!')).any(|it| path.starts_with(it));
    assert_eq!(needed.iter().find(|path| !is_sent(path)), None, ".dockerignore keeps this from the builder");
}
