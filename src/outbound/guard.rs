//! The address guard for URLs that come from callers: webhooks, and images that a model's server fetches.
//!
//! It judges names, since a Worker cannot resolve them. A public name for a private address is
//! left to Cloudflare's network, which does not route there.

use crate::error::{Error, Result};
use crate::platform::Url;

const LOCAL_SUFFIXES: [&str; 9] = [
    "localhost",
    "local",
    "localdomain",
    "internal",
    "intranet",
    "lan",
    "home",
    "corp",
    "arpa",
];

/// `exempt` holds `host:port` in lower case.
pub fn check(url: &str, exempt: &[String]) -> Result<()> {
    let objection = match Url::parse(url) {
        Some(url) => objection(&url, exempt),
        None => Some("must be an absolute https URL"),
    };
    match objection {
        Some(reason) => Err(Error::invalid(format!("The webhook's url {reason}."))),
        None => Ok(()),
    }
}

/// An image may also be inline, or on plain `http`: nothing secret goes to it.
pub fn check_image(url: &str, exempt: &[String]) -> Result<()> {
    if url
        .get(..5)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
    {
        return Ok(());
    }
    let refuse = |reason| Err(Error::invalid(format!("An image's url {reason}.")));
    // The model's server has another parser, which may find another host around such characters.
    if url.contains(|letter: char| letter == '\\' || letter.is_control()) {
        return refuse("must not hold a backslash or a control character");
    }
    match Url::parse(url) {
        None => refuse("must be an http, https or data URL"),
        Some(url) if url.has_credentials => refuse("must not hold a user name or password"),
        Some(url) if is_exempt(&url, exempt) || is_public(&url) => Ok(()),
        Some(_) => refuse(
            "must name a public host, not a local one or an IP address (for local work, see WEBHOOK_ALLOW_HOSTS)",
        ),
    }
}

pub fn is_public(url: &Url) -> bool {
    let Some((_, suffix)) = url.host.trim_end_matches('.').rsplit_once('.') else {
        return false;
    };
    !url.is_ip_address() && !LOCAL_SUFFIXES.contains(&suffix)
}

fn is_exempt(url: &Url, exempt: &[String]) -> bool {
    let default_port = if url.is_https() { "443" } else { "80" };
    let port = if url.port.is_empty() {
        default_port
    } else {
        &url.port
    };
    exempt.contains(&format!("{}:{port}", url.host))
}

fn objection(url: &Url, exempt: &[String]) -> Option<&'static str> {
    if url.has_credentials {
        Some("must not hold a user name or password; use `authentication`")
    } else if is_exempt(url, exempt) {
        None
    } else if url.is_ip_address() {
        Some(
            "must be https and name a public host, not an IP address (for local work, see WEBHOOK_ALLOW_HOSTS)",
        )
    } else if !is_public(url) {
        Some(
            "must be https and name a public host, not a local one (for local work, see WEBHOOK_ALLOW_HOSTS)",
        )
    } else if !url.is_https() {
        Some("must be https")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn https(host: &str) -> Url {
        Url {
            scheme: "https:".into(),
            host: host.into(),
            ..Url::default()
        }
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
        assert!(
            objection(
                &Url {
                    scheme: "http:".into(),
                    ..https("example.com")
                },
                &[]
            )
            .is_some()
        );
        assert!(
            objection(
                &Url {
                    has_credentials: true,
                    ..https("example.com")
                },
                &["example.com:443".into()]
            )
            .is_some()
        );
    }

    #[test]
    fn an_exemption_is_for_one_port() {
        let exempt = ["localhost:9000".to_owned()];
        assert_eq!(
            objection(
                &Url {
                    scheme: "http:".into(),
                    port: "9000".into(),
                    ..https("localhost")
                },
                &exempt
            ),
            None
        );
        assert!(
            objection(
                &Url {
                    port: "9001".into(),
                    ..https("localhost")
                },
                &exempt
            )
            .is_some()
        );
    }
}
