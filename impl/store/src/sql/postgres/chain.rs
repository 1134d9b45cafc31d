//! Whether a server's certificate leads to a trusted root, by the rules that libpq has from OpenSSL.
//!
//! rustls's own rules are the web's. They refuse what Postgres's manual tells people to make: a
//! server's certificate that is its own authority, and one of X.509 version 1.

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};
use x509_cert::Version;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::ext::pkix::{
    BasicConstraints, CertificatePolicies, ExtendedKeyUsage, KeyUsage, NameConstraints,
    SubjectAltName,
};

use super::certificate::{Algorithms, Certificate, RevocationList, Verdict, has_passed, other};

/// Bounds the search among certificates that sign each other.
const MOST_SIGNATURES: u32 = 100;

#[derive(Debug)]
pub(super) struct Trust {
    pub(super) roots: Vec<CertificateDer<'static>>,
    /// If there are any, every certificate's issuer must have one.
    pub(super) lists: Option<Vec<CertificateRevocationListDer<'static>>>,
}

struct Search<'a> {
    trust: &'a Trust,
    /// The roots, and then what the server sent.
    issuers: &'a [Certificate<'a>],
    algorithms: Algorithms,
    now: UnixTime,
    signatures: u32,
}

fn is_self_issued(certificate: &Certificate<'_>) -> bool {
    certificate.fields.issuer == certificate.fields.subject
}

impl Trust {
    /// Checks the chain, and says whether an authority in it limits the names that it may sign.
    pub(super) fn check(
        &self,
        server: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        algorithms: Algorithms,
        now: UnixTime,
    ) -> Verdict<bool> {
        let others: Vec<_> = self.roots.iter().chain(sent).cloned().collect();
        let issuers: Vec<_> = others.iter().flat_map(|it| Certificate::parse(it)).collect();
        let leaf = Certificate::parse(server)?;
        let usage = leaf.extension::<KeyUsage>()?;
        if usage.is_some_and(|it| {
            !(it.digital_signature() || it.key_encipherment() || it.key_agreement())
        }) {
            return Err(CertificateError::InvalidPurpose);
        }
        let mut chain = vec![&leaf];
        Search { trust: self, issuers: &issuers, algorithms, now, signatures: 0 }
            .extend(&mut chain)?;

        let limits = chain[1..].iter().map(|it| it.extension::<NameConstraints>());
        if limits.collect::<Verdict<Vec<_>>>()?.iter().all(Option::is_none) {
            return Ok(false);
        }
        // Those limits are for rustls to enforce, on this very chain.
        let mut between: Vec<_> = chain[1..].iter().map(|it| it.bytes.into()).collect();
        let mut root = RootCertStore::empty();
        root.add_parsable_certificates(between.pop());
        let verified = ParsedCertificate::try_from(server).and_then(|server| {
            verify_server_cert_signed_by_trust_anchor(&server, &root, &between, now, algorithms)
        });
        verified.map(|()| true).map_err(|why| other(format!("under name constraints: {why}")))
    }
}

impl<'a> Search<'a> {
    /// Extends a chain to a trusted root. As in OpenSSL, only a self-signed one ends it.
    fn extend(&mut self, chain: &mut Vec<&'a Certificate<'a>>) -> Verdict {
        let last = chain[chain.len() - 1];
        self.check_alone(last)?;
        if self.is_root(last) {
            return self.check_not_revoked(last, last);
        }
        let mut verdict = Err(CertificateError::UnknownIssuer);
        for issuer in self.issuers.iter().filter(|it| it.fields.subject == last.fields.issuer) {
            if chain.iter().any(|link| link.bytes == issuer.bytes) {
                continue;
            }
            self.signatures += 1;
            if self.signatures > MOST_SIGNATURES {
                return Err(other("its chain is too long"));
            }
            let link = last.signed.is_by(issuer, self.algorithms);
            let link = link.and_then(|()| may_issue(issuer, self.is_root(issuer), chain));
            let link = link.and_then(|()| self.check_not_revoked(last, issuer));
            chain.push(issuer);
            verdict = link.and_then(|()| self.extend(chain));
            if verdict.is_ok() {
                break;
            }
            chain.pop();
        }
        verdict
    }

    fn is_root(&self, certificate: &Certificate<'_>) -> bool {
        let mut roots = self.trust.roots.iter();
        is_self_issued(certificate) && roots.any(|root| root.as_ref() == certificate.bytes)
    }

    fn check_alone(&self, certificate: &Certificate<'_>) -> Verdict {
        let known = [
            BasicConstraints::OID,
            CertificatePolicies::OID,
            ExtendedKeyUsage::OID,
            KeyUsage::OID,
            NameConstraints::OID,
            SubjectAltName::OID,
        ];
        let mut extensions = certificate.fields.extensions.iter().flatten();
        let purposes = certificate.extension::<ExtendedKeyUsage>()?;
        if !has_passed(certificate.fields.validity.not_before, self.now) {
            Err(CertificateError::NotValidYet)
        } else if has_passed(certificate.fields.validity.not_after, self.now) {
            Err(CertificateError::Expired)
        } else if extensions.any(|it| it.critical && !known.contains(&it.extn_id)) {
            Err(CertificateError::UnhandledCriticalExtension)
        } else if purposes.is_some_and(|purposes| !purposes.0.contains(&ID_KP_SERVER_AUTH)) {
            Err(CertificateError::InvalidPurpose)
        } else {
            Ok(())
        }
    }

    fn check_not_revoked(&self, subject: &Certificate<'_>, issuer: &Certificate<'_>) -> Verdict {
        let Some(lists) = &self.trust.lists else { return Ok(()) };
        let mut verdict = Err(CertificateError::UnknownRevocationStatus);
        for list in lists {
            let list = RevocationList::parse(list)?;
            if list.issuer != issuer.fields.subject
                || list.signed.is_by(issuer, self.algorithms).is_err()
            {
                continue;
            }
            if list.revoked.iter().any(|it| it.serial_number == subject.fields.serial_number) {
                return Err(CertificateError::Revoked);
            }
            let is_stale = list.next_update.is_some_and(|time| has_passed(time, self.now));
            let stale = Err(CertificateError::ExpiredRevocationList);
            verdict = verdict.or(if is_stale { stale } else { Ok(()) });
        }
        verdict
    }
}

/// Whether a certificate is an authority that may stand above this chain.
fn may_issue(issuer: &Certificate<'_>, is_root: bool, chain: &[&Certificate<'_>]) -> Verdict {
    let between = chain[1..].iter().filter(|link| !is_self_issued(link)).count();
    let usage = issuer.extension::<KeyUsage>()?;
    let is_authority = match issuer.extension::<BasicConstraints>()? {
        Some(it) => it.ca && it.path_len_constraint.is_none_or(|most| between <= most.into()),
        // Version 1 has no way to say so. Only a root is trusted without.
        None => is_root && (issuer.fields.version == Version::V1 || usage.is_some()),
    };
    let may_sign = usage.is_none_or(|usage| usage.key_cert_sign());
    if is_authority && may_sign { Ok(()) } else { Err(CertificateError::UnknownIssuer) }
}
