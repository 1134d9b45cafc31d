//! How the fake GitHub tells who is calling.

use std::time::UNIX_EPOCH;

use data_encoding::{BASE64, BASE64URL_NOPAD};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use stackwright_fake_github::{Caller, QUEUE_APP, State};

pub(super) const TOKEN: &str = "the-queue-account-token";
/// Made for these tests. It opens nothing else.
pub(super) const APP_KEY: &str = include_str!("throwaway-app-key.pem");

fn holder(state: &State, token: &str) -> Option<Caller> {
    let is_minted = state.minted.iter().any(|minted| minted == token);
    token.ends_with(TOKEN).then_some(Caller::User).or(is_minted.then_some(Caller::Installation))
}

fn asserted(token: &str) -> Option<Caller> {
    let decode = |part: &str| BASE64URL_NOPAD.decode(part.as_bytes()).ok();
    let parse = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let der = PrivatePkcs1KeyDer::from_pem_slice(APP_KEY.as_bytes()).unwrap();
    let key = RsaKeyPair::from_der(der.secret_pkcs1_der()).unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public().as_ref());
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    let (header, claims) = signed.split_once('.')?;
    let (claims, now) = (parse(claims)?, UNIX_EPOCH.elapsed().unwrap().as_secs());
    let is_valid = parse(header)?["alg"] == "RS256"
        && claims["iss"].as_str()?.parse() == Ok(QUEUE_APP.id)
        && claims["iat"].as_u64()? <= now
        && (now..=now + 600).contains(&claims["exp"].as_u64()?);
    is_valid.then_some(Caller::App)
}

pub(super) fn api_caller(state: &State, authorization: &str) -> Option<Caller> {
    let token = authorization.strip_prefix("Bearer ")?;
    holder(state, token).or_else(|| asserted(token))
}

pub(super) fn git_caller(state: &State, authorization: &str) -> Option<Caller> {
    let login = BASE64.decode(authorization.strip_prefix("Basic ")?.as_bytes()).ok()?;
    holder(state, str::from_utf8(&login).ok()?.strip_prefix("x-access-token:")?)
}
