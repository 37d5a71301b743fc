//! Which proxy a request takes, by Go's rules. hyper's own know no ports in `NO_PROXY`, and proxy loopback.

use std::{env, net::IpAddr};

use http::{Uri, uri::Scheme};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;

use super::error::Error;

const SOCKS_PORT: u16 = 1080;

#[derive(Clone)]
pub struct Proxy {
    /// The URL, and the user and password that were in it.
    pub way: Intercept,
    /// The setting that names it.
    pub origin: &'static str,
    /// Whether a direct connection is tried first. Many Pods have a proxy that cannot reach their own cluster.
    pub is_optional: bool,
}

impl Proxy {
    pub fn named(url: &str) -> Result<Self, Error> {
        Self::parse(url, "proxy-url")
    }

    pub fn from_environment(target: &Uri) -> Result<Option<Self>, Error> {
        Self::choose(target, |name| env::var(name).ok())
    }

    fn choose(target: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Error> {
        let first_set = |names: [&'static str; 2]| {
            names.into_iter().find_map(|name| Some((name, variable(name).filter(|value| !value.is_empty())?)))
        };
        let is_tls = target.scheme() == Some(&Scheme::HTTPS);
        let host = without_brackets(target.host().unwrap_or_default()).to_ascii_lowercase();
        let port = target.port_u16().unwrap_or(if is_tls { 443 } else { 80 });
        let exceptions = first_set(["NO_PROXY", "no_proxy"]).unwrap_or_default().1.to_ascii_lowercase();
        if is_loopback(target) || exceptions.split(',').any(|exception| covers(exception.trim(), &host, port)) {
            return Ok(None);
        }
        let names = if is_tls { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
        first_set(names).map(|(name, url)| Self::parse(&url, name)).transpose()
    }

    fn parse(url: &str, origin: &'static str) -> Result<Self, Error> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
        let scheme = scheme.to_ascii_lowercase();
        // People do not escape a password, and no part of one may be taken for the host.
        let (user, address) = rest.rsplit_once('@').map_or((None, rest), |(user, address)| (Some(user), address));
        let escape = |c: char| if "@/?#[] ".contains(c) { format!("%{:02X}", c as u32) } else { c.to_string() };
        let user = user.map(|user| user.chars().map(escape).collect::<String>() + "@").unwrap_or_default();
        let way = format!("{scheme}://{address}").parse::<Uri>().ok().and_then(|url| {
            let usual_port = match &*scheme {
                "http" => 80,
                "https" => 443,
                "socks5" | "socks5h" => SOCKS_PORT,
                _ => return None,
            };
            let has_port = url.authority()?.as_str().trim_end_matches(':') != url.host()?;
            let port = if has_port { url.port_u16()? } else { usual_port };
            let matcher = Matcher::builder().all(format!("{scheme}://{user}{}:{port}", url.host()?)).build();
            matcher.intercept(&Uri::from_static("https://anywhere"))
        });
        let refuse = || Error::Settings(format!("{origin} is not an http://, https:// or socks5:// URL"));
        Ok(Self { way: way.ok_or_else(refuse)?, origin, is_optional: false })
    }

    pub fn is_socks(&self) -> bool {
        self.way.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
    }
}

/// Whether an entry of `NO_PROXY` covers a destination.
fn covers(exception: &str, host: &str, port: u16) -> bool {
    if exception == "*" {
        return true;
    }
    if let Ok(network) = exception.parse::<IpNet>() {
        return ip(host).is_some_and(|ip| network.contains(&ip));
    }
    let name = match exception.rsplit_once(':').filter(|_| ip(exception).is_none()) {
        Some((name, its_port)) if its_port.is_empty() || its_port == port.to_string() => without_brackets(name),
        Some(_) => return false,
        None => exception,
    };
    match (ip(host), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        _ if name.is_empty() => false,
        (Some(address), _) => ip(name) == Some(address),
        (None, Some(parent)) => host.ends_with(&format!(".{parent}")),
        (None, None) => host == name || host.ends_with(&format!(".{name}")),
    }
}

fn ip(host: &str) -> Option<IpAddr> {
    host.parse::<IpAddr>().ok().map(|ip| ip.to_canonical())
}

pub fn is_loopback(target: &Uri) -> bool {
    let host = without_brackets(target.host().unwrap_or_default());
    host.eq_ignore_ascii_case("localhost") || ip(host).is_some_and(|ip| ip.is_loopback())
}

fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

/// A server and its proxy for a message, without their passwords.
pub fn describe_way(server: &Uri, proxy: Option<&Proxy>) -> String {
    let address = |url: &Uri| url.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or("").to_owned();
    let by_way_of = proxy.map(|it| format!(" by way of the proxy {} that {} names", address(it.way.uri()), it.origin));
    address(server) + &by_way_of.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(target: &str, proxy: &str, exceptions: &str) -> Option<String> {
        let variable = |name: &str| {
            [("HTTPS_PROXY", proxy), ("NO_PROXY", exceptions)]
                .into_iter()
                .find(|it| it.0 == name)
                .map(|it| it.1.to_owned())
        };
        Proxy::choose(&target.parse().unwrap(), variable).unwrap().map(|proxy| proxy.way.uri().to_string())
    }

    /// `tests/logins` cannot try these with kubectl, which would look the names up.
    #[test]
    fn no_proxy_covers_what_it_does_in_go() {
        let cases = [
            ("api.example.com", "example.com", true),
            ("example.com", " EXAMPLE.com ,", true),
            ("API.example.com", ".example.com", true),
            ("api.example.com", "*.example.com", true),
            ("api.example.com", "example.com:443", true),
            ("api.example.com:6443", "example.com:443", false),
            ("example.com", ".example.com", false),
            ("myexample.com", "example.com", false),
            ("example.com", ",:443,https://example.com", false),
            ("10.1.2.3", "10.9.9.9/8", true),
            ("10.1.2.3", "2.3,10.1.*,11.0.0.0/8", false),
            ("[fd00::1]:6443", "fd00:0::1", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("[fd00::1]:6443", "fd00::/8", true),
            ("[fd00::1]:6443", "[fd00::1]:443,10.0.0.0/8", false),
            ("[::1]", "", true),
            ("127.9.9.9", "", true),
        ];
        for (host, exceptions, is_direct) in cases {
            assert_eq!(
                chosen(&format!("https://{host}"), "proxy", exceptions).is_none(),
                is_direct,
                "{host} {exceptions}"
            );
        }
    }

    #[test]
    fn a_proxy_with_no_port_has_that_of_its_kind() {
        let cases = [
            ("proxy", "http://proxy:80/"),
            ("HTTPS://proxy/", "https://proxy:443/"),
            ("socks5://[::1]", "socks5://[::1]:1080/"),
        ];
        for (typed, meant) in cases {
            assert_eq!(chosen("https://example.com", typed, "").as_deref(), Some(meant));
        }
    }
}
