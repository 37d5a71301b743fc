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

/// Each path in the top-level `use` lines of a module, from the crate's root.
fn imports(module: &Module, source: &str) -> Vec<Module> {
    let mut found = Vec::new();
    for line in source.split("\nuse ").skip(1).map(|rest| rest.split_once(';').unwrap().0) {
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

#[test]
fn no_files_of_the_program_import_each_other() {
    let mut all = modules(&repository("src"), &[]);
    let files: Vec<Module> = all.keys().cloned().collect();
    let file_of = |path: Module| files.iter().filter(|file| path.starts_with(file)).max_by_key(|it| it.len()).cloned();
    all.retain(|module, _| {
        module.first().is_some_and(|top| ["cli", "http", "login", "operator", "rest"].contains(&&**top))
    });
    let imported: BTreeMap<Module, BTreeSet<Module>> = (all.iter())
        .map(|(module, source)| {
            let others = imports(module, source).into_iter().filter_map(file_of).filter(|file| file != module);
            (module.clone(), others.collect())
        })
        .collect();
    assert!(imported[&vec!["cli".to_owned(), "run".to_owned()]].contains(&vec!["cli".to_owned(), "holds".to_owned()]));
    assert_eq!(tangled(imported), Vec::<String>::new());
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
