//! The names that the service answers to.

use std::net::IpAddr;

use hyper::http::uri::Authority;

/// What an entry of `hosts` and a `Host` header are compared by. The port is left out: a browser
/// omits the usual one, and a proxy may change it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Host {
    Address,
    /// In lower case, and without a final dot.
    Name(String),
}

impl Host {
    /// `None` unless the text is a name or an address, with or without a port.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.parse::<IpAddr>().is_ok() {
            return Some(Self::Address);
        }
        let authority: Authority = text.parse().ok()?;
        let host = authority.host();
        if text.contains('@') || host != text && authority.port().is_none() {
            return None;
        }
        if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
            return Some(Self::Address);
        }
        let name = host.strip_suffix('.').unwrap_or(host);
        let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_label = |label: &str| !label.is_empty() && label.bytes().all(fits);
        name.split('.').all(is_label).then(|| Self::Name(name.to_ascii_lowercase()))
    }
}
