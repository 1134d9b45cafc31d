//! Converts text between UTF-8 and a commit's encoding, with the system's iconv as git does.

use std::ffi::CString;
use std::io;
use std::ptr::null_mut;

const UTF8: &[u8] = b"UTF-8";

/// `None` if the encoding is unknown, or the text is not in it.
pub(in crate::history) fn decode(text: &[u8], encoding: &[u8]) -> Option<Vec<u8>> {
    convert(text, encoding, UTF8)
}

/// `None` if the encoding is unknown, or lacks one of the text's characters.
pub(super) fn encode(text: &[u8], encoding: &[u8]) -> Option<Vec<u8>> {
    // Some systems write a substitute for such a character, and report no error.
    convert(text, UTF8, encoding)
        .filter(|encoded| decode(encoded, encoding).as_deref() == Some(text))
}

/// git accepts two spellings that not every iconv knows.
fn known_as(encoding: &[u8]) -> Option<CString> {
    match encoding.to_ascii_lowercase().as_slice() {
        b"utf8" => CString::new(UTF8).ok(),
        b"latin-1" => Some(c"ISO-8859-1".into()),
        // To iconv, no name means the locale's encoding.
        b"" => None,
        _ => CString::new(encoding).ok(),
    }
}

fn convert(text: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let (from, to) = (known_as(from)?, known_as(to)?);
    // SAFETY: both pointers are to strings that end in NUL and outlive the call.
    let converter = unsafe { libc::iconv_open(to.as_ptr(), from.as_ptr()) };
    if converter as isize == -1 {
        return None;
    }
    let (mut input, mut unread) = (text.as_ptr().cast_mut().cast(), text.len());
    let mut converted = Vec::with_capacity(text.len());
    let is_whole = loop {
        let mut chunk = [0u8; 1024];
        let (mut output, mut room) = (chunk.as_mut_ptr().cast(), chunk.len());
        // A last call with no input ends any shift sequence.
        let is_last = unread == 0;
        let source = if is_last { null_mut() } else { &raw mut input };
        // SAFETY: iconv reads at most `unread` bytes of `text`, writes at most `room` bytes of
        // `chunk`, and moves each pointer on by as much as it takes from its count.
        let count = unsafe { libc::iconv(converter, source, &mut unread, &mut output, &mut room) };
        let failed =
            count == usize::MAX && io::Error::last_os_error().raw_os_error() != Some(libc::E2BIG);
        converted.extend(&chunk[..chunk.len() - room]);
        if failed || is_last {
            break !failed;
        }
    };
    // SAFETY: the converter is open, and is not used again.
    unsafe { libc::iconv_close(converter) };
    is_whole.then_some(converted)
}
