//! URLs, parsed by the runtime.

use super::js;

/// A URL as `fetch` will read it, which is the only reading that a guard may trust.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Url {
    /// With its colon.
    pub scheme: String,
    pub host: String,
    /// Empty for the scheme's default.
    pub port: String,
    pub path: String,
    pub query: String,
    pub has_credentials: bool,
}

impl Url {
    /// `None` unless it is an absolute `http` or `https` URL.
    pub fn parse(text: &str) -> Option<Self> {
        Self::read(js::Url::new(text, None).ok()?)
    }

    /// Where a link or a redirect leads from here.
    pub fn join(&self, reference: &str) -> Option<Self> {
        Self::read(js::Url::new(reference, Some(&self.to_string())).ok()?)
    }

    fn read(url: js::Url) -> Option<Self> {
        let part = |name| js::member(&url, name).as_string();
        let scheme = part("protocol")?;
        if scheme != "https:" && scheme != "http:" {
            return None;
        }
        Some(Self {
            scheme,
            host: part("hostname")?,
            port: part("port")?,
            path: part("pathname")?,
            query: part("search")?,
            has_credentials: !part("username")?.is_empty() || !part("password")?.is_empty(),
        })
    }

    pub fn is_https(&self) -> bool {
        self.scheme == "https:"
    }

    pub fn is_loopback(&self) -> bool {
        let is_local_address = self
            .host
            .parse::<std::net::Ipv4Addr>()
            .is_ok_and(|address| address.is_loopback());
        is_local_address || self.host == "localhost" || self.host == "[::1]"
    }

    /// The parser has already turned every spelling of an IPv4 address into dotted decimal.
    pub fn is_ip_address(&self) -> bool {
        self.host.starts_with('[') || self.host.parse::<std::net::Ipv4Addr>().is_ok()
    }

    pub fn origin(&self) -> String {
        let colon = if self.port.is_empty() { "" } else { ":" };
        format!("{}//{}{colon}{}", self.scheme, self.host, self.port)
    }

    /// The same URL with more at the end of its path.
    pub fn below(&self, path: &str) -> Self {
        Self {
            path: format!("{}{path}", self.path.trim_end_matches('/')),
            ..self.clone()
        }
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.origin(), self.path, self.query)
    }
}
