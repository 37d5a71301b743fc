//! Imports point one way, and the rules touch nothing outside themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use crate::support::repository;

type Module = Vec<String>;

/// The source of each module below `folder`, without its unit tests.
fn modules(folder: &Path, parent: &[String]) -> BTreeMap<Module, String> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let child = [parent, &[name.to_owned()]].concat();
        if path.is_dir() {
            found.extend(modules(&path, &child));
        } else if path.extension().is_some_and(|it| it == "rs") && name != "main" {
            let source = fs::read_to_string(&path).unwrap().split("#[cfg(test)]").next().unwrap().to_owned();
            found.insert(if matches!(name, "mod" | "lib") { parent.to_vec() } else { child }, source);
        }
    }
    found
}

/// Each path in a module's top-level lines that begin with `keyword`, from the crate's root.
fn paths(module: &Module, source: &str, keyword: &str) -> Vec<Module> {
    let mut found = Vec::new();
    for line in source.split(&format!("\n{keyword} ")).skip(1).map(|rest| rest.split_once(';').unwrap().0) {
        let (mut path, mut branches) = (module.clone(), Vec::new());
        let spaced = line.replace("::", " ").replace('{', " { ").replace('}', " , } ").replace(',', " , ");
        for word in spaced.split_whitespace().chain([","]) {
            match word {
                "{" => branches.push(path.clone()),
                "}" => {
                    branches.pop();
                    path = branches.last().cloned().unwrap_or_default();
                }
                "," => {
                    let branch = branches.last().cloned().unwrap_or_default();
                    found.extend(Some(std::mem::replace(&mut path, branch.clone())).filter(|it| *it != branch));
                }
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                name => path.push(name.to_owned()),
            }
        }
    }
    found
}

/// The modules that import each other, directly or not, and those that import these.
fn tangled(mut imported: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    while let Some(leaf) = imported.iter().find(|(_, others)| others.iter().all(|it| !imported.contains_key(it))) {
        imported.remove(&leaf.0.clone());
    }
    imported.keys().map(|module| module.join("::")).collect()
}

/// By each file of a crate, the files that it imports from. A name that is exported again counts where it is defined.
fn imports(folder: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let all = modules(&repository(folder), &[]);
    let mut exported = BTreeMap::new();
    for (module, source) in &all {
        for path in ["pub use", "pub(crate) use"].into_iter().flat_map(|keyword| paths(module, source, keyword)) {
            exported.insert([module, &path[path.len() - 1..]].concat(), path);
        }
    }
    let file_of = |path: Module| {
        let defined = std::iter::successors(Some(&path), |path| exported.get(*path)).take(10).last().unwrap();
        all.keys().filter(|file| defined.starts_with(file)).max_by_key(|file| file.len()).unwrap().clone()
    };
    let of = |module: &Module| paths(module, &all[module], "use").into_iter().map(file_of).collect::<BTreeSet<_>>();
    all.keys().map(|module| (module.clone(), &of(module) - &BTreeSet::from([module.clone()]))).collect()
}

fn module(path: &str) -> Module {
    path.split("::").map(str::to_owned).collect()
}

#[test]
fn no_files_import_each_other() {
    assert!(imports("src")[&module("operator::engine")].contains(&module("api::stored")));
    for folder in ["src", "login/src"] {
        assert_eq!(tangled(imports(folder)), Vec::<String>::new());
    }
}

#[test]
fn no_floor_imports_a_higher_one() {
    let arbiter = ["known", "decide", "send", "ahead", "inputs"].map(|floor| format!("rules::arbiter::{floor}"));
    let program = ["api", "rules", "rest", "client", "backend", "operator", "http", "cli"].map(str::to_owned);
    let imports = imports("src");
    for floors in [&arbiter[..], &program] {
        let floor_of = |file: &Module| floors.iter().position(|floor| file.starts_with(&module(floor)));
        assert_eq!(imports.keys().filter_map(floor_of).collect::<BTreeSet<_>>().len(), floors.len());
        for (file, others) in imports.iter().filter(|(file, _)| floor_of(file).is_some()) {
            let higher: Vec<_> = others.iter().filter(|other| floor_of(other) > floor_of(file)).collect();
            assert!(higher.is_empty(), "{file:?} imports {higher:?}");
        }
    }
}

#[test]
fn a_feature_of_the_arbiter_stays_in_its_home() {
    let all = modules(&repository("src/rules/arbiter"), &[]);
    for (words, homes) in [
        // The stored lock names its successor, which makes that claim one to keep and to read.
        (&[".successor", "granted_ahead", "granted_alone", "is_plain"][..], &["ahead", "known::lock"][..]),
        (
            &[".job.", ".job)", "JobHold ", "JobState", "spec.pod"],
            &["known::lifeline", "decide::lifeline", "send::lifelines"],
        ),
    ] {
        for word in words {
            let users: Vec<_> = all.iter().filter(|(_, source)| source.contains(word)).map(|(file, _)| file).collect();
            let is_at_home = |file: &&Module| homes.iter().any(|home| file.starts_with(&module(home)));
            assert!(!users.is_empty() && users.iter().all(is_at_home), "{word} is in {users:?}");
        }
    }
}

#[test]
fn a_decision_changes_no_knowledge() {
    let decisions = modules(&repository("src/rules/arbiter/decide"), &[]);
    assert!(decisions.len() > 10);
    for (file, source) in decisions {
        assert!(!source.contains("&mut Know"), "{file:?} changes what is known");
    }
}

#[test]
fn the_rules_use_no_clock_chance_or_network() {
    let rules = modules(&repository("src/rules"), &[]);
    assert!(rules.len() > 10);
    for (module, source) in rules {
        for word in ["tokio", "kube::", "Instant", "SystemTime", "::now(", "uuid", "HashMap", "HashSet", "std::env"] {
            assert!(!source.contains(word), "rules::{} uses {word}", module.join("::"));
        }
    }
}
