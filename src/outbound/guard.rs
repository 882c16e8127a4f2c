//! The address guard for webhooks, whose URLs come from callers.
//!
//! It judges names, since a Worker cannot resolve them. A public name for a private address is
//! left to Cloudflare's network, which does not route there.

use crate::error::{Error, Result};
use crate::platform::Url;

const LOCAL_SUFFIXES: [&str; 9] =
    ["localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa"];

/// `exempt` holds `host:port` in lower case.
pub fn check(url: &str, exempt: &[String]) -> Result<()> {
    let refusal = Url::parse(url).map_or(Some("must be an absolute https URL"), |url| objection(&url, exempt));
    refusal.map_or(Ok(()), |reason| Err(Error::invalid(format!("The webhook's url {reason}."))))
}

/// The URL parser has already turned every spelling of an IPv4 address into dotted decimal.
fn objection(url: &Url, exempt: &[String]) -> Option<&'static str> {
    let default_port = if url.is_https() { "443" } else { "80" };
    let address = format!("{}:{}", url.host, if url.port.is_empty() { default_port } else { &url.port });
    let suffix = url.host.trim_end_matches('.').rsplit_once('.').map(|(_, suffix)| suffix);
    if url.has_credentials {
        Some("must not hold a user name or password; use `authentication`")
    } else if exempt.contains(&address) {
        None
    } else if url.host.starts_with('[') || suffix.is_some_and(|suffix| suffix.bytes().all(|byte| byte.is_ascii_digit()))
    {
        Some("must be https and name a public host, not an IP address (for local work, see WEBHOOK_ALLOW_HOSTS)")
    } else if suffix.is_none_or(|suffix| LOCAL_SUFFIXES.contains(&suffix)) {
        Some("must be https and name a public host, not a local one (for local work, see WEBHOOK_ALLOW_HOSTS)")
    } else {
        (!url.is_https()).then_some("must be https")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn https(host: &str) -> Url {
        Url { scheme: "https:".into(), host: host.into(), ..Url::default() }
    }

    #[test]
    fn addresses_and_local_names_are_refused() {
        let hosts = [
            "10.0.0.1",
            "169.254.169.254",
            "8.8.8.8",
            "[::1]",
            "[::ffff:7f00:1]",
            "localhost",
            "localhost.",
            "a.localhost",
            "db",
            "x.internal.",
            "nas.home.arpa",
        ];
        for host in hosts {
            assert!(objection(&https(host), &[]).is_some(), "{host}");
        }
        assert_eq!(objection(&https("hooks.example.com"), &[]), None);
    }

    #[test]
    fn plain_http_and_credentials_are_refused() {
        assert!(objection(&Url { scheme: "http:".into(), ..https("example.com") }, &[]).is_some());
        assert!(
            objection(&Url { has_credentials: true, ..https("example.com") }, &["example.com:443".into()]).is_some()
        );
    }

    #[test]
    fn an_exemption_is_for_one_port() {
        let exempt = ["localhost:9000".to_owned()];
        assert_eq!(
            objection(&Url { scheme: "http:".into(), port: "9000".into(), ..https("localhost") }, &exempt),
            None
        );
        assert!(objection(&Url { port: "9001".into(), ..https("localhost") }, &exempt).is_some());
    }
}
