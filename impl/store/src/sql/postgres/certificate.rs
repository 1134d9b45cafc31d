//! Reads certificates and revocation lists, those of X.509 version 1 included.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, OtherError};
use x509_cert::crl::RevokedCert;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{self, AnyRef, Decode, Encode, Reader, SliceReader, Tag, Tagged};
use x509_cert::ext::Extensions;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::name::Name;
use x509_cert::time::Time;
use x509_cert::{TbsCertificate, der::asn1::BitStringRef};

pub(super) type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];
pub(super) type Verdict<T = ()> = Result<T, CertificateError>;

/// A refusal that rustls has no variant for.
pub(super) fn other(why: impl Into<String>) -> CertificateError {
    CertificateError::Other(OtherError(Arc::new(std::io::Error::other(why.into()))))
}

fn decoded<T>(result: der::Result<T>) -> Verdict<T> {
    result.map_err(|_| CertificateError::BadEncoding)
}

/// The encodings of a sequence's elements.
fn elements(sequence: &[u8]) -> Verdict<Vec<&[u8]>> {
    let mut reader =
        decoded(AnyRef::from_der(sequence).and_then(|it| SliceReader::new(it.value())))?;
    let mut all = Vec::new();
    while !reader.is_finished() {
        all.push(decoded(reader.tlv_bytes())?);
    }
    Ok(all)
}

/// The envelope of a certificate or a list. `body` is the bytes as they were signed.
pub(super) struct Signed<'a> {
    body: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Signed<'a> {
    fn parse(bytes: &'a [u8]) -> Verdict<Self> {
        let [body, algorithm, signature] = elements(bytes)?[..] else {
            return Err(CertificateError::BadEncoding);
        };
        let algorithm = decoded(AnyRef::from_der(algorithm))?.value();
        Ok(Self {
            body,
            algorithm,
            signature: decoded(BitStringRef::from_der(signature))?.raw_bytes(),
        })
    }

    pub(super) fn is_by(&self, issuer: &Certificate<'_>, all: Algorithms) -> Verdict {
        let fitting = all.iter().filter(|it| it.signature_alg_id().as_ref() == self.algorithm);
        issuer.verify(fitting.copied(), self.body, self.signature)
    }
}

pub(super) struct Certificate<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) signed: Signed<'a>,
    pub(super) fields: TbsCertificate,
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Verdict<Self> {
        let signed = Signed::parse(bytes)?;
        Ok(Self { bytes, fields: decoded(TbsCertificate::from_der(signed.body))?, signed })
    }

    pub(super) fn extension<T: AssociatedOid + for<'b> Decode<'b>>(&self) -> Verdict<Option<T>> {
        Ok(decoded(self.fields.get::<T>())?.map(|(_critical, value)| value))
    }

    pub(super) fn public_key(&self) -> Verdict<Vec<u8>> {
        decoded(self.fields.subject_public_key_info.to_der())
    }

    /// Checks a signature by this certificate's key, with the algorithm that fits the key.
    pub(super) fn verify(
        &self,
        mut algorithms: impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm>,
        message: &[u8],
        signature: &[u8],
    ) -> Verdict {
        let key = &self.fields.subject_public_key_info;
        let kind = decoded(key.algorithm.to_der())?;
        let kind = decoded(AnyRef::from_der(&kind))?.value();
        let algorithm = algorithms.find(|it| it.public_key_alg_id().as_ref() == kind);
        let algorithm =
            algorithm.ok_or_else(|| other("its signature algorithm is not supported"))?;
        let verified =
            algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature);
        verified.map_err(|_| CertificateError::BadSignature)
    }

    /// libpq's rule: any alternative name will do, and the common name counts only if there is no
    /// alternative name of the host's kind.
    pub(super) fn is_for(&self, host: &str, may_use_common_name: bool) -> Verdict<bool> {
        let address = host.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let matches = |name: &[u8]| match (name.strip_prefix(b"*."), host.split_once('.')) {
            (Some(domain), Some((label, rest))) if !label.is_empty() && !domain.is_empty() => {
                domain.eq_ignore_ascii_case(rest.as_bytes())
            }
            _ => name.eq_ignore_ascii_case(host.as_bytes()),
        };
        let mut has_kind = false;
        for name in self.extension::<SubjectAltName>()?.map_or(Vec::new(), |names| names.0) {
            let (is_kind, is_match) = match name {
                GeneralName::DnsName(name) => (address.is_none(), matches(name.as_bytes())),
                GeneralName::IpAddress(octets) => {
                    (address.is_some(), address.as_deref() == Some(octets.as_bytes()))
                }
                _ => (false, false),
            };
            if is_match {
                return Ok(true);
            }
            has_kind |= is_kind;
        }
        let mut attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        let common = attributes.find(|attribute| attribute.oid == COMMON_NAME);
        Ok(may_use_common_name && !has_kind && common.is_some_and(|it| matches(it.value.value())))
    }
}

pub(super) fn has_passed(time: Time, now: UnixTime) -> bool {
    time.to_unix_duration().as_secs() <= now.as_secs()
}

pub(super) struct RevocationList<'a> {
    pub(super) signed: Signed<'a>,
    pub(super) issuer: Name,
    pub(super) next_update: Option<Time>,
    pub(super) revoked: Vec<RevokedCert>,
}

impl<'a> RevocationList<'a> {
    /// By hand, because the crate's type needs a version, which version 1 leaves out.
    pub(super) fn parse(bytes: &'a [u8]) -> Verdict<Self> {
        let signed = Signed::parse(bytes)?;
        let fields = elements(signed.body)?;
        let has_version = fields.first().is_some_and(|it| u8::from_der(it).is_ok());
        let [_algorithm, issuer, _issued, rest @ ..] = &fields[usize::from(has_version)..] else {
            return Err(CertificateError::BadEncoding);
        };
        let issuer = decoded(Name::from_der(issuer))?;
        let mut list = Self { signed, issuer, next_update: None, revoked: Vec::new() };
        for field in rest {
            let any = decoded(AnyRef::from_der(field))?;
            match any.tag() {
                Tag::Sequence => list.revoked = decoded(Vec::from_der(field))?,
                Tag::ContextSpecific { .. } => {
                    // Such a list may cover only some of its issuer's certificates.
                    if decoded(Extensions::from_der(any.value()))?.iter().any(|it| it.critical) {
                        return Err(other(
                            "`sslcrl` has a critical extension that is not supported",
                        ));
                    }
                }
                _ => list.next_update = Some(decoded(Time::from_der(field))?),
            }
        }
        Ok(list)
    }
}
