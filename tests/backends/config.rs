//! The config file.

use std::fs;

use tempfile::TempDir;

use super::direct::{load, load_in};
use crate::support::objects::assert_mentions;

const SAMPLE: &str = r#"backends:
  - name: shop-redis
    url: redis://:s3cret@redis.shop:6379
    namespaces: [shop]
    keyPrefix: "app:"
    lockPrefixes: ["resource_lock:"]
  - name: jobs
    url: memcache://one:11211,two
    namespaces: ["*"]
    hash: crc32
"#;

fn summary(text: impl AsRef<[u8]>) -> String {
    format!("{:?}", load(text).unwrap().backends)
}

#[test]
fn the_fields_are_read_and_the_secret_is_not_shown() {
    let backends = load(SAMPLE).unwrap().backends;
    let [redis, memcached] = &backends[..] else { panic!("{backends:?}") };
    assert_eq!((redis.name.as_str(), redis.key_prefix.as_str()), ("shop-redis", "app:"));
    assert_eq!(redis.namespaces, ["shop"]);
    assert_eq!(redis.lock_prefixes, ["resource_lock:"]);
    assert_eq!((memcached.key_prefix.as_str(), memcached.lock_prefixes.len()), ("", 0));
    assert!(!summary(SAMPLE).contains("s3cret"));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let utf16: Vec<u8> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(summary(utf16), summary(SAMPLE));
    for text in [
        format!("\u{feff}{SAMPLE}"),
        format!("# the shop’s backends\n---\n{SAMPLE}\n\n"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', " \t\n"),
        SAMPLE.replace("redis://", "REDIS://").replace("6379", "6379/").replace(",two", ", two"),
        SAMPLE.trim_end().to_owned(),
    ] {
        assert_eq!(summary(&text), summary(SAMPLE), "{text:?}");
    }
}

#[test]
fn a_file_with_no_backends_must_say_so() {
    for text in ["", " \r\n", "\u{feff}", "# none yet\n", "---\n", "null", "~", "{}", "backends:\n", "backends: null"] {
        assert_mentions(&load(text).unwrap_err().to_string(), &["config.yaml", "no backends", "`backends: []`"]);
    }
    assert!(load("backends: []").unwrap().backends.is_empty());
}

#[test]
fn only_several_memcached_servers_need_a_hash() {
    let bare = SAMPLE.replace("    hash: crc32\n", "");
    assert_mentions(&load(&bare).unwrap_err().to_string(), &["config.yaml, line 7", "hash", "rendezvous or ketama"]);
    assert_eq!(load(bare.replace(",two", "")).unwrap().backends.len(), 2);
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let url = "url: redis://:s3cret@redis.shop:6379";
    let cases = [
        ("backends:", "backend:", 1, "unknown field `backend`"),
        ("keyPrefix", "key_prefix", 5, "keyPrefix"),
        ("    keyPrefix", "    name: again\n    keyPrefix", 5, "duplicate"),
        ("    keyPrefix", "\tkeyPrefix", 5, "tab"),
        ("    keyPrefix", "    password: s3cret\n    keyPrefix", 5, "passwordFile"),
        ("name: jobs", "name: shop-redis", 7, "rename one"),
        ("name: jobs", "name: my jobs", 7, "1 to 63 letters"),
        ("name: jobs\n    ", "", 9, "missing field `name`"),
        ("  - name: jobs", "---\nbackends:\n  - name: jobs", 8, "single YAML document"),
        ("    keyPrefix", "    s3cret@host: 1\n    keyPrefix", 5, "unknown field"),
        ("    namespaces: [shop]\n", "", 2, "no lock could use it"),
        ("name: jobs", "name:\u{a0}jobs", 7, "non-breaking space"),
        ("\"resource_lock:\"", "“resource_lock:”", 6, "curly quote"),
        ("[shop]", "[]", 2, "no lock could use it"),
        ("[shop]", "shop", 4, "namespaces: [shop]"),
        ("[shop]", "[Shop]", 4, "lower-case"),
        ("[shop]", "[shop-*]", 4, "\"*\" alone"),
        ("[\"*\"]", "[\"*\"]\n    lockPrefixes: [resource]", 10, "can match the same lock"),
        ("[\"*\"]", "[\"*\"]\n    keyPrefix: my app", 10, "spaces"),
        ("crc32", "murmur", 10, "crc32, java, rendezvous, ketama"),
        ("[\"*\"]", "[\"*\"]\n    format: redisson", 10, "Redis only"),
        ("[shop]", "[shop]\n    format: Redisson", 5, "plain, redisson, spring, python-redis-lock"),
        ("[shop]", "[shop]\n    format: python-redis-lock", 5, "start with \"lock:\""),
        ("keyPrefix: \"app:\"", "format: python-redis-lock", 5, "start with \"lock:\""),
        ("[\"*\"]", "[\"*\"]\n    caFile: text", 10, "without a login or TLS"),
        ("[shop]", "[shop]\n    hash: java", 5, "memcached only"),
        ("[shop]", "[shop]\n    urlFile: text", 5, "keep one"),
        ("[shop]", "[shop]\n    passwordFile: text", 5, "keep one"),
        ("[shop]", "[shop]\n    sentinelPasswordFile: text", 5, "redis+sentinel://"),
        ("[shop]", "[shop]\n    caFile: text", 5, "does not use TLS"),
        (url, "", 2, "add url or urlFile"),
        (url, "url:redis://:s3cret@host: 1", 3, "unknown field"),
        (url, "url: redis.shop:6379", 3, "no scheme"),
        (url, "url: http://:s3cret@host", 3, "scheme is unknown"),
        (url, "url: redis://:s3cret", 3, "host or port"),
        (url, "url: redis://host:99999", 3, "host or port"),
        (url, "url: redis://one;two", 3, "host or port"),
        (url, "url: redis://${HOST}", 3, "host or port"),
        (url, "url: redis://one,two", 3, "redis+cluster://"),
        (url, "url: redis://host/s3cret", 3, "database is not a number"),
        (url, "url: redis://host?password=s3cret", 3, "no options"),
        (url, "url: redis://s3cret@host", 3, "user:password@"),
        (url, "url: redis+sentinel://one,two", 3, "does not name the primary"),
        (url, "url: redis+cluster://one/2", 3, "only database 0"),
        (url, "url: memcache://me:s3cret@host", 3, "no login"),
        (url, "url: memcache://[::1]", 3, "IPv4"),
        (url, "urlFile: redis://:s3cret@host", 3, "cannot read the file"),
        (url, "urlFile: empty", 3, "is empty"),
        (url, "urlFile: text", 3, "the URL in it is wrong"),
        (url, "url: rediss://host\n    caFile: text", 4, "no PEM block"),
        (url, "url: rediss://host\n    caFile: damaged", 4, "damaged"),
        (url, "url: rediss://host\n    keyFile: text", 4, "go together"),
    ];
    let folder = TempDir::new().unwrap();
    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
    for (name, content) in [("text", "s3cret"), ("empty", "\n"), ("damaged", damaged)] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let wrong = cases.map(|(right, mistake, line, cause)| {
        let message = load_in(&folder, SAMPLE.replacen(right, mistake, 1))
            .map_or_else(|error| error.to_string(), |_| "accepted".to_owned());
        let fits = message.contains(&format!("config.yaml, line {line}: "))
            && message.contains(cause)
            && !message.contains("s3cret");
        (!fits).then(|| format!("{mistake:?}: {message}"))
    });
    assert_eq!(wrong.into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn one_prefix_may_mean_different_backends_in_different_namespaces() {
    let text = SAMPLE.replace("[\"*\"]", "[batch]\n    lockPrefixes: [\"resource_lock:\"]");
    assert_eq!(load(text).unwrap().backends[1].lock_prefixes, ["resource_lock:"]);
}
