//! memcached, through its meta commands.

mod placement;

use std::io::ErrorKind as IoKind;
use std::sync::Mutex;
use std::time::Duration;

use async_memcached::{Client, Error as ClientError, ErrorKind, MetaProtocol, Status};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Semaphore;

pub(super) use self::placement::Hash;
use self::placement::Placement;
use super::{BACKEND_CALL, Backend, Error, Owner, Release, no_answer, refused};

const MAX_KEY_BYTES: usize = 250;
const MAX_CONNECTIONS: usize = 8;

/// memcached reads a larger number of seconds as a date.
const MAX_SECONDS: u64 = 30 * 24 * 3600;

/// memcached's clock ticks in whole seconds and can skip one, so a key may go up to two seconds early.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(super) fn check_key(key: &str) -> Result<(), Error> {
    let cause = if key.is_empty() || key.len() > MAX_KEY_BYTES {
        "a memcached key has 1 to 250 bytes, its prefix included; use a shorter one"
    } else if key.bytes().any(|byte| byte == b' ' || byte.is_ascii_control()) {
        "a memcached key cannot have spaces or control characters; use one without"
    } else {
        return Ok(());
    };
    Err(Error::InvalidKey(cause.to_owned()))
}

/// The expiry that covers `lease`, if memcached has one.
fn seconds(lease: Duration) -> Option<u64> {
    let seconds = lease.saturating_add(CLOCK_SLACK).as_nanos().div_ceil(1_000_000_000);
    u64::try_from(seconds).ok().filter(|seconds| *seconds <= MAX_SECONDS)
}

#[derive(Clone, Copy)]
enum Action {
    Take { seconds: u64 },
    Extend { seconds: Option<u64> },
    Release,
}

pub(super) struct Memcached {
    servers: Vec<Server>,
    placement: Placement,
}

impl Memcached {
    pub fn new(addresses: &[String], hash: Hash, key_prefix: &str) -> Self {
        let server = |address| Server {
            url: format!("tcp://{address}"),
            idle: Mutex::default(),
            connections: Semaphore::new(MAX_CONNECTIONS),
        };
        Self { servers: addresses.iter().map(server).collect(), placement: Placement::new(hash, addresses, key_prefix) }
    }

    async fn call(&self, action: Action, key: &str, value: &str) -> Result<Owner, Error> {
        check_key(key)?;
        let answer = tokio::time::timeout(BACKEND_CALL, async {
            // A dead server's keys never move to another, where someone else could take them too.
            let server = &self.servers[self.placement.server_of(key).await?];
            server.call(action, key, value).await.map_err(explain)
        });
        answer.await.map_err(|_| no_answer("memcached"))?
    }
}

impl Backend for Memcached {
    fn take<'a>(&'a self, key: &'a str, value: &'a str, lease: Duration) -> BoxFuture<'a, Result<Owner, Error>> {
        let seconds = seconds(lease).unwrap_or(MAX_SECONDS);
        self.call(Action::Take { seconds }, key, value).boxed()
    }

    fn extend<'a>(
        &'a self,
        key: &'a str,
        value: &'a str,
        lease: Option<Duration>,
    ) -> BoxFuture<'a, Result<Owner, Error>> {
        let seconds = lease.and_then(seconds);
        self.call(Action::Extend { seconds }, key, value).boxed()
    }

    fn release<'a>(&'a self, key: &'a str, value: &'a str) -> BoxFuture<'a, Result<Release, Error>> {
        self.call(Action::Release, key, value).map(|owner| owner.map(|_| Release::Done)).boxed()
    }
}

struct Server {
    url: String,
    idle: Mutex<Vec<Client>>,
    connections: Semaphore,
}

impl Server {
    async fn call(&self, action: Action, key: &str, value: &str) -> Result<Owner, ClientError> {
        let _turn = self.connections.acquire().await;
        loop {
            let idle = self.idle.lock().expect("no holder panics").pop();
            let reused = idle.is_some();
            let mut client = match idle {
                Some(client) => client,
                None => Client::new(&self.url).await?,
            };
            match perform(&mut client, action, key, value).await {
                Ok(owner) => {
                    self.idle.lock().expect("no holder panics").push(client);
                    return Ok(owner);
                }
                // The server may have closed it while it was idle.
                Err(ClientError::Io(_)) if reused => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// Reads the key, compares its value and writes by CAS id, until no other write comes between.
///
/// All on one connection: CAS ids start again when memcached restarts, so an older one could match a stranger's key.
async fn perform(client: &mut Client, action: Action, key: &str, value: &str) -> Result<Owner, ClientError> {
    loop {
        if let Action::Take { seconds } = action {
            applied(client.meta_set(key, value, false, None, Some(&["ME", &format!("T{seconds}")])).await)?;
        }
        let Some(item) = client.meta_get(key, false, None, Some(&["v", "c", "t"])).await? else {
            match action {
                Action::Take { .. } => continue,
                _ => return Ok(Owner::Nobody),
            }
        };
        let found = item.data.unwrap_or_default();
        if found != value.as_bytes() {
            return Ok(Owner::stranger(&found));
        }
        let (Some(cas @ 1..), Some(left)) = (item.cas, item.ttl_remaining) else {
            let cause = "it keeps no CAS ids; start it without -C (--disable-cas)";
            return Err(Status::Error(ErrorKind::Server(cause.to_owned())).into());
        };
        let unchanged = format!("C{cas}");
        let wanted = match action {
            Action::Take { seconds } => Some(seconds),
            Action::Extend { seconds } => seconds,
            Action::Release if applied(client.meta_delete(key, false, None, Some(&[&unchanged])).await)? => {
                return Ok(Owner::Nobody);
            }
            Action::Release => continue,
        };
        let lasts = left == -1 || wanted.is_some_and(|wanted| left >= wanted.cast_signed());
        let expiry = format!("T{}", wanted.unwrap_or(0));
        if lasts || applied(client.meta_set(key, value, false, None, Some(&[&unchanged, &expiry])).await)? {
            return Ok(Owner::Us);
        }
    }
}

/// Whether a conditional write took effect.
fn applied<T>(answer: Result<T, ClientError>) -> Result<bool, ClientError> {
    match answer {
        Ok(_) => Ok(true),
        Err(ClientError::Protocol(Status::NotStored | Status::Exists | Status::NotFound)) => Ok(false),
        Err(error) => Err(error),
    }
}

fn explain(error: ClientError) -> Error {
    Error::Unavailable(match error {
        ClientError::Connect(error) if error.kind() == IoKind::ConnectionRefused => return refused("memcached"),
        ClientError::Connect(error) => format!("memcached cannot be reached: {error}; check the backend's host"),
        ClientError::Io(_) | ClientError::ConnectionClosed => {
            "memcached closed the connection; check its log, and that it needs no TLS or login".to_owned()
        }
        ClientError::Protocol(Status::Error(ErrorKind::Server(cause) | ErrorKind::Client(cause))) => {
            format!("memcached cannot be used: {cause}")
        }
        ClientError::Protocol(_) | ClientError::ParseError(_) => {
            "the server does not understand meta commands; check that the backend's address is memcached 1.6 or later"
                .to_owned()
        }
    })
}
