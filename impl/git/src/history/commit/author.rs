//! Mends author lines that `git fsck` rejects, which old tools wrote and real histories hold.

/// `line` as `Name <address> SECONDS +ZONE`. One that is of that form already stays as it is.
pub(super) fn well_formed(line: &[u8]) -> Vec<u8> {
    let is_bracket = |byte: &u8| matches!(byte, b'<' | b'>');
    // Like git, take the address from the first brackets, and the date from after the last.
    let open = line.iter().position(|&byte| byte == b'<').unwrap_or(line.len());
    let (name, rest) = line.split_at(open);
    let address = rest.get(1..).unwrap_or_default().split(is_bracket).next().unwrap_or_default();
    let date = String::from_utf8_lossy(rest.rsplit(is_bracket).next().unwrap_or_default());
    let mut date = date.split_ascii_whitespace();
    let seconds = date.next().and_then(|text| text.parse::<i64>().ok()).unwrap_or(0).max(0);
    let is_zone = |zone: &&str| {
        matches!(zone.as_bytes(), [b'+' | b'-', digits @ ..]
            if digits.len() == 4 && digits.iter().all(u8::is_ascii_digit))
    };
    let zone = date.next().filter(is_zone).unwrap_or("+0000");
    let mut mended: Vec<_> = name.iter().filter(|byte| !is_bracket(byte)).copied().collect();
    if !mended.ends_with(b" ") {
        mended.push(b' ');
    }
    mended.extend([b"<", address, format!("> {seconds} {zone}").as_bytes()].concat());
    mended
}
