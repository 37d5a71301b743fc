//! Which server of a list has a key. Each way copies another client's, since all must agree.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{SocketAddr, SocketAddrV4};

use futures::future::try_join_all;
use md5::{Digest, Md5};
use serde::Deserialize;
use tokio::sync::OnceCell;

use crate::backend::Error;

/// Each digest gives a server four points on the ring.
const DIGESTS_PER_SERVER: usize = 40;

/// The config file's `hash`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hash {
    /// CRC-32 (IEEE) of the key's bytes, modulo the length of the list.
    #[default]
    Crc32,
    /// Java's `String.hashCode()`, taken as unsigned, modulo the length of the list.
    Java,
    /// As pymemcache's `HashClient`.
    Rendezvous,
    /// As spymemcached's `KetamaConnectionFactory`.
    Ketama,
}

/// For each point, the number of its server.
type Ring = BTreeMap<u32, usize>;

pub struct Placement {
    hash: Hash,
    addresses: Vec<String>,
    key_prefix: String,
    /// Made once, so that no change in DNS moves a key that is held.
    ring: OnceCell<Ring>,
}

impl Placement {
    /// `addresses` are `host:port` each, and at least one.
    pub fn new(hash: Hash, addresses: &[String], key_prefix: &str) -> Self {
        Self { hash, addresses: addresses.to_vec(), key_prefix: key_prefix.to_owned(), ring: OnceCell::new() }
    }

    /// The place in the list of the server that has `key`.
    pub async fn server_of(&self, key: &str) -> Result<usize, Error> {
        let count = self.addresses.len();
        Ok(match self.hash {
            _ if count == 1 => 0,
            Hash::Crc32 => crc32fast::hash(key.as_bytes()) as usize % count,
            Hash::Java => java_hash_code(key) as usize % count,
            // pymemcache picks the server before it adds its prefix.
            Hash::Rendezvous => highest_score(&self.addresses, key.strip_prefix(&self.key_prefix).unwrap_or(key)),
            Hash::Ketama => next_on_ring(self.ring.get_or_try_init(|| ring(&self.addresses)).await?, key),
        })
    }
}

fn java_hash_code(key: &str) -> u32 {
    key.encode_utf16().fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

fn highest_score(addresses: &[String], key: &str) -> usize {
    let score = |address: &str| {
        // pymemcache hashes the low byte of each character, not UTF-8.
        let bytes: Vec<u8> = format!("{address}-{key}").chars().map(|character| character as u8).collect();
        murmur3::murmur3_32(&mut bytes.as_slice(), 0).expect("reading a slice cannot fail")
    };
    let winner = addresses.iter().enumerate().max_by_key(|(_, address)| (score(address), *address));
    winner.expect("the list is not empty").0
}

fn next_on_ring(ring: &Ring, key: &str) -> usize {
    let [point, ..] = points(key);
    *ring.range(point..).chain(ring).next().expect("the ring is not empty").1
}

async fn ring(addresses: &[String]) -> Result<Ring, Error> {
    let labels = try_join_all(addresses.iter().enumerate().map(|(number, it)| java_label(number, it))).await?;
    let mut ring = Ring::new();
    for (number, label) in labels.iter().enumerate() {
        let digests = (0..DIGESTS_PER_SERVER).map(|digest| points(&format!("{label}-{digest}")));
        ring.extend(digests.flatten().map(|point| (point, number)));
    }
    Ok(ring)
}

fn points(text: &str) -> [u32; 4] {
    let digest = Md5::digest(text);
    let (words, _) = digest.as_chunks();
    std::array::from_fn(|word| u32::from_le_bytes(words[word]))
}

/// How Java prints a server's address: `ip:port`, or `name/ip:port` if it was given by name.
async fn java_label(number: usize, address: &str) -> Result<String, Error> {
    if address.parse::<SocketAddrV4>().is_ok() {
        return Ok(address.to_owned());
    }
    let found = tokio::net::lookup_host(address).await.into_iter().flatten().filter(SocketAddr::is_ipv4);
    let found = Vec::from_iter(BTreeSet::from_iter(found));
    match (&found[..], address.rsplit_once(':')) {
        ([only], Some((name, _))) => Ok(format!("{name}/{only}")),
        _ => Err(Error::Unavailable(format!(
            "hash ketama needs one IPv4 address for each memcached host, and host {} of the list has {}; check its name",
            number + 1,
            if found.is_empty() { "none" } else { "several" },
        ))),
    }
}
