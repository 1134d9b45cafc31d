//! As much of git's wire format as it takes to stand between a client and a server. See
//! gitprotocol-pack(5).

use std::io::{self, Read};

/// Ends a list of packets.
pub(super) const FLUSH: &[u8] = b"0000";

pub(super) fn packet(payload: &[u8]) -> Vec<u8> {
    [format!("{:04x}", payload.len() + 4).as_bytes(), payload].concat()
}

/// `None` for a flush. It reads no byte beyond the packet.
pub(super) fn read_packet(from: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = str::from_utf8(&length).ok().and_then(|it| usize::from_str_radix(it, 16).ok());
    match length.ok_or(io::ErrorKind::InvalidData)? {
        0 => Ok(None),
        1..4 => Err(io::ErrorKind::InvalidData.into()),
        length => {
            let mut payload = vec![0; length - 4];
            from.read_exact(&mut payload).map(|()| Some(payload))
        }
    }
}

/// The packets up to the next flush.
pub(super) fn read_list(from: &mut impl Read) -> io::Result<Vec<Vec<u8>>> {
    std::iter::from_fn(|| read_packet(from).transpose()).collect()
}

pub(super) fn list<'a>(payloads: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    payloads.into_iter().flat_map(|it| packet(it)).chain(FLUSH.iter().copied()).collect()
}

/// The first packet of a `git://` connection.
pub(super) struct Greeting {
    pub(super) service: String,
    pub(super) path: String,
    /// The value of `GIT_PROTOCOL`.
    pub(super) protocol: String,
}

impl Greeting {
    pub(super) fn parse(payload: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(payload).ok()?.split('\0');
        let (service, path) = fields.next()?.split_once(' ')?;
        let protocol = fields.find(|it| it.starts_with("version=")).unwrap_or_default();
        Some(Self { service: service.into(), path: path.into(), protocol: protocol.into() })
    }
}

/// The ref that one packet of a push updates. A `shallow` line has none.
pub(super) fn updated_ref(payload: &[u8]) -> Option<String> {
    let update = payload.split(|&byte| byte == 0).next()?.trim_ascii_end();
    update.split(|&byte| byte == b' ').nth(2).map(|name| String::from_utf8_lossy(name).into())
}
