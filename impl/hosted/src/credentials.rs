//! What proves who we are: a token, or a GitHub App's key.

use std::time::{SystemTime, UNIX_EPOCH};

use data_encoding::BASE64URL_NOPAD;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use stackwright_node::PortError;

use crate::{AppConfig, ConfigError, ForgeKind, HostedConfig, Secret, SecretSource};

pub(crate) enum Credentials {
    Token(SecretSource),
    App(Box<App>),
    /// A token that is never read again.
    Given(Secret),
}

pub(crate) struct App {
    id: u64,
    key: RsaKeyPair,
}

impl Credentials {
    pub(crate) fn load(config: &HostedConfig) -> Result<Self, ConfigError> {
        let invalid = |key, why| Err(ConfigError::Invalid { key, why });
        match (&config.token, &config.app, config.kind) {
            (Some(token), None, _) => Ok(Self::Token(token.clone())),
            (None, Some(app), ForgeKind::GitHub) => Ok(Self::App(Box::new(App::load(app)?))),
            (_, Some(_), ForgeKind::Gitea) => invalid("app", "is only for GitHub; use `token`"),
            (Some(_), Some(_), ForgeKind::GitHub) => invalid("app", "cannot be used with `token`"),
            (None, None, _) => invalid("token", "is missing"),
        }
    }
}

/// Reads a token that can be sent in a header.
pub(crate) fn read_token(source: &SecretSource) -> Result<Secret, ConfigError> {
    let token = source.read()?;
    if token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(token);
    }
    let why = "it holds more than one word, or a character that no token has".into();
    Err(ConfigError::Secret { place: source.clone(), why })
}

pub(crate) fn unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl App {
    fn load(config: &AppConfig) -> Result<Self, ConfigError> {
        let pem = config.private_key.read()?;
        let key = match PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| ConfigError::Secret {
            place: config.private_key.clone(),
            why: "it is not an RSA private key in PEM".into(),
        })?;
        Ok(Self { id: config.id, key })
    }

    /// A JSON Web Token. GitHub refuses one from the future, or one that lasts over ten minutes,
    /// so both ends leave room for a wrong clock.
    pub(crate) fn assertion(&self) -> Result<Secret, PortError> {
        let now = unix_seconds();
        let claims =
            json!({"iss": self.id.to_string(), "iat": now.saturating_sub(60), "exp": now + 480});
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
        let signed =
            parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| PortError::new("cannot sign with the App's private key"))?;
        Ok(Secret(format!("{signed}.{}", BASE64URL_NOPAD.encode(&signature))))
    }
}
