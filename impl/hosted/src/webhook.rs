//! Webhook signatures.

use data_encoding::HEXLOWER_PERMISSIVE;
use ring::hmac;

use crate::Secret;

/// Whether a webhook from Gitea or GitHub was signed with this secret. `headers` are the request's
/// names and values. The comparison takes constant time.
///
/// A webhook only says that it is time to look: nothing in its body needs to be believed.
pub fn verify_webhook<'a>(
    secret: &Secret,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    body: &[u8],
) -> bool {
    let signature = headers.into_iter().find_map(|(name, value)| {
        if name.eq_ignore_ascii_case("x-hub-signature-256") {
            value.trim().strip_prefix("sha256=")
        } else {
            name.eq_ignore_ascii_case("x-gitea-signature").then(|| value.trim())
        }
    });
    let signature = signature.and_then(|hex| HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok());
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
    !secret.expose().is_empty()
        && signature.is_some_and(|signature| hmac::verify(&key, body, &signature).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in GitHub's guide to validating deliveries.
    const SIGNATURE: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    fn verifies(name: &str, value: &str, body: &str) -> bool {
        let secret = Secret::from("It's a Secret to Everybody".to_owned());
        verify_webhook(&secret, [("Accept", "*/*"), (name, value)], body.as_bytes())
    }

    #[test]
    fn only_the_whole_signature_of_the_exact_body_is_accepted() {
        let prefixed = format!("sha256={SIGNATURE}");
        assert!(verifies("X-Hub-Signature-256", &prefixed, "Hello, World!"));
        assert!(verifies("x-gitea-signature", SIGNATURE, "Hello, World!"));
        assert!(!verifies("X-Hub-Signature-256", &prefixed, "Hello, World!\n"));
        assert!(!verifies("X-Hub-Signature-256", &prefixed[..39], "Hello, World!"));
        assert!(!verifies("X-Hub-Signature-256", "sha256=", "Hello, World!"));
        assert!(!verifies("X-Hub-Signature", &prefixed, "Hello, World!"));
    }
}
