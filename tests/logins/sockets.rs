//! The options of a connection to a proxy.

use std::{fs, os::fd::BorrowedFd};

use dlock::Client;
use socket2::SockRef;

use super::{pki::Pki, proxy::ForwardProxy};
use crate::support::Cluster;

#[tokio::test]
async fn a_proxied_connection_sends_at_once_and_notices_a_dead_peer() {
    let pki = Pki::with_servers().await;
    for scheme in ["http", "socks5"] {
        let proxy = ForwardProxy::start(pki.local_server(), None).await;
        let mut config = Cluster::shared().existing_namespace("default").config();
        config.proxy_url = Some(format!("{scheme}://{}", proxy.address).parse().unwrap());
        let client = Client::from_config(config).unwrap();
        client.inspect("db").await.unwrap();

        let numbers = fs::read_dir("/dev/fd").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
        let options = numbers.filter_map(|number| {
            // SAFETY: it is only asked about, which fails cleanly if another test has closed it.
            let file = unsafe { BorrowedFd::borrow_raw(number) };
            let socket = SockRef::from(&file);
            let leads_to_proxy = socket.peer_addr().ok()?.as_socket() == Some(proxy.address);
            leads_to_proxy.then_some((socket.tcp_nodelay().ok()?, socket.keepalive().ok()?))
        });
        let options: Vec<_> = options.collect();
        assert!(!options.is_empty() && options.iter().all(|it| *it == (true, true)), "{scheme}: {options:?}");
    }
}
