//! The TLS of a connection, set up from the same parameters and files as libpq's.

use std::fmt::Display;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::chain::Trust;
use super::parameters::{Parameters, invalid, named};
use super::verifier::Verifier;
use crate::error::Result;
use crate::{Obstacle, StoreError};

/// `sslmode`, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

enum Roots {
    System,
    File(Option<PathBuf>),
}

/// The files are read for each connection, so that a renewed one needs no restart.
pub(super) struct Tls {
    pub(super) mode: Mode,
    roots: Roots,
    revocations: Option<PathBuf>,
    revocations_folder: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

fn refusal(why: impl Display) -> StoreError {
    StoreError::Refused(Obstacle::Tls, format!("the Postgres store cannot use TLS: {why}"))
}

fn unusable(key: &str, file: &Path, why: impl Display) -> StoreError {
    refusal(format!("{}, `{}`: {why}", named(key), file.display()))
}

fn read_all<T: PemObject>(key: &str, file: &Path) -> Result<Vec<T>> {
    let items = T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let items = items.map_err(|error| unusable(key, file, error))?;
    if items.is_empty() { Err(unusable(key, file, "it holds none in PEM form")) } else { Ok(items) }
}

/// libpq does without a file that is not there.
fn present(file: &Option<PathBuf>) -> Option<&Path> {
    file.as_deref().filter(|file| file.exists())
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let bound = |key, default| {
        let Some(word) = parameters.get(key) else { return Ok(default) };
        let names = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
        let minor = names.iter().position(|name| name.eq_ignore_ascii_case(word));
        minor.ok_or_else(|| invalid(format!("{} must be one of {}", named(key), names.join(", "))))
    };
    let allowed = bound("ssl_min_protocol_version", 2)?..=bound("ssl_max_protocol_version", 3)?;
    let ours = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| allowed.contains(minor));
    let none = "`ssl_min_protocol_version` and `ssl_max_protocol_version` rule out TLS 1.2 and 1.3";
    let ours: Vec<_> = ours.map(|(_, version)| version).collect();
    if ours.is_empty() { Err(invalid(none)) } else { Ok(ours) }
}

impl Tls {
    pub(super) fn of(parameters: &Parameters) -> Result<Self> {
        let (mode, roots) =
            match (parameters.choice("sslmode", MODES)?, parameters.get("sslrootcert")) {
                (None | Some(Mode::VerifyFull), Some("system")) => {
                    (Mode::VerifyFull, Roots::System)
                }
                // Anyone can get a certificate from a public authority, for a name of their own.
                (Some(_), Some("system")) => {
                    return Err(invalid("`sslrootcert=system` needs `sslmode=verify-full`"));
                }
                (mode, _) => {
                    let file = parameters.file("sslrootcert", ".postgresql/root.crt");
                    (mode.unwrap_or(Mode::Prefer), Roots::File(file))
                }
            };
        let revocations_folder = parameters.get("sslcrldir").map(PathBuf::from);
        let has_list = revocations_folder.is_none() || parameters.get("sslcrl").is_some();
        let may_send = parameters.get("sslcertmode") != Some("disable");
        Ok(Self {
            mode,
            roots,
            revocations: parameters.file("sslcrl", ".postgresql/root.crl").filter(|_| has_list),
            revocations_folder,
            certificate: parameters
                .file("sslcert", ".postgresql/postgresql.crt")
                .filter(|_| may_send),
            key: parameters.file("sslkey", ".postgresql/postgresql.key"),
            versions: versions(parameters)?,
            sends_name: parameters.get("sslsni").is_none_or(|on| on.starts_with('1')),
        })
    }

    /// `None` if the server's certificate is not to be checked.
    fn trust(&self) -> Result<Option<Trust>> {
        let roots = match &self.roots {
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(file) => match (present(file), file) {
                (Some(file), _) => read_all("sslrootcert", file)?,
                (None, _) if self.mode < Mode::VerifyCa => return Ok(None),
                (None, file) => {
                    let file = file.as_deref().unwrap_or(Path::new("~/.postgresql/root.crt"));
                    return Err(unusable("sslrootcert", file, "there is no such file"));
                }
            },
        };
        let mut lists: Option<Vec<CertificateRevocationListDer<'static>>> =
            present(&self.revocations).map(|file| read_all("sslcrl", file)).transpose()?;
        if let Some(folder) = &self.revocations_folder {
            let lists = lists.get_or_insert_default();
            let files = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            for file in files.map_err(|error| unusable("sslcrldir", folder, error))? {
                // `openssl rehash` names them `HASH.r0`, `HASH.r1` and so on.
                let name = file.file_name().to_string_lossy().into_owned();
                if name.rsplit_once(".r").is_some_and(|(_, number)| number.parse::<u32>().is_ok()) {
                    lists.extend(read_all("sslcrldir", &file.path())?);
                }
            }
        }
        Ok(Some(Trust { roots, lists }))
    }

    fn own_certificate(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
        let Some(certificate) = present(&self.certificate) else { return Ok(None) };
        let chain: Vec<CertificateDer<'static>> = read_all("sslcert", certificate)?;
        let file = self.key.as_deref().ok_or_else(|| refusal("`sslcert` needs `sslkey`"))?;
        let bad = |why: &dyn Display| unusable("sslkey", file, why);
        let metadata = fs::metadata(file).map_err(|error| bad(&error))?;
        if metadata.mode() & if metadata.uid() == 0 { 0o037 } else { 0o077 } != 0 {
            return Err(bad(&"others have access to it; run `chmod 600` on it"));
        }
        let bytes = fs::read(file).map_err(|error| bad(&error))?;
        if String::from_utf8_lossy(&bytes).contains("ENCRYPTED") {
            return Err(bad(&"it is encrypted, and `sslpassword` is not supported"));
        }
        let key = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| PrivateKeyDer::try_from(bytes));
        let key = provider.key_provider.load_private_key(key.map_err(|why| bad(&why))?);
        // rustls's own way compares the two, which it cannot do for a version 1 certificate.
        Ok(Some(CertifiedKey::new(chain, key.map_err(|error| bad(&error))?)))
    }

    pub(super) fn connector(&self, host: Option<&str>) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "ring is the provider that the forge's client uses too")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let no_host = || refusal("`sslmode=verify-full` needs `host` as well as `hostaddr`");
        let host = (self.mode == Mode::VerifyFull).then(|| host.ok_or_else(no_host)).transpose()?;
        let verifier = Verifier {
            trust: self.trust()?,
            host: host.map(str::to_owned),
            algorithms: provider.signature_verification_algorithms,
        };
        let own = self.own_certificate(&provider)?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(refusal)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match own {
            Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}
