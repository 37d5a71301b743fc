//! dlock beside the real lock libraries in the table of docs/migrating.md.

mod memcached;
mod peer;
mod redis;

use std::fs;

use crate::support::repository;

#[test]
fn the_guide_names_the_versions_that_are_tested() {
    let read = |path| fs::read_to_string(repository(path)).unwrap();
    let (guide, python) = (read("docs/migrating.md"), read("tests/backends/libraries/requirements.txt"));
    let java: String = read("tests/backends/libraries/pom.xml").split_whitespace().collect();
    let pinned = |list: &str, before: String| {
        let (_, rest) = list.split_once(&before).unwrap();
        rest.split(['<', '\n']).next().unwrap().to_owned()
    };
    let jar = |name| pinned(&java, format!("{name}</artifactId><version>"));
    let package = |name| pinned(&python, format!("{name}=="));
    for (library, version) in [
        ("Redisson", jar("redisson")),
        ("Spring Integration", jar("spring-integration-redis")),
        ("spymemcached", jar("spymemcached")),
        ("redis-py", package("redis")),
        ("python-redis-lock", package("python-redis-lock")),
        ("pymemcache", package("pymemcache")),
    ] {
        assert!(guide.contains(&format!("| {library} {version}")), "{library} {version}");
    }
}
