//! The kinds of fault, and which step is which.

use strum::{EnumIter, IntoStaticStr};

use super::{Action, Conclusion, InjectedFault, Reply};

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "`Action::fault` defines each")]
#[non_exhaustive]
pub enum Fault {
    Crash,
    CrashInTransaction,
    PausedWorker,
    LostRequest,
    Timeout,
    LateRequest,
    LostReply,
    LateReply,
    Partition,
    StoreDown,
    LostCommitReply,
    Tear,
    LeftOverLock,
    ClockSkew,
    RateLimit,
    FlakyCheck,
    CancelledCheck,
    RepeatedNotification,
    GarbageCollection,
    Refusal,
}

impl<B> Action<B> {
    /// The kind of fault that this step is, if it is one.
    pub fn fault(&self) -> Option<Fault> {
        Some(match self {
            Self::Serve { hitch: Some(InjectedFault::Tear { .. }), .. }
            | Self::ServeLate { hitch: Some(InjectedFault::Tear { .. }), .. } => Fault::Tear,
            Self::Serve { hitch: Some(InjectedFault::Killed { .. }), .. } => {
                Fault::CrashInTransaction
            }
            Self::Serve { hitch: Some(InjectedFault::Locked), .. } => Fault::LeftOverLock,
            Self::Serve { hitch: Some(InjectedFault::StoreDown), .. } => Fault::StoreDown,
            Self::Serve { hitch: Some(InjectedFault::RateLimit), .. } => Fault::RateLimit,
            Self::Serve { hitch: Some(InjectedFault::Refused), .. } => Fault::Refusal,
            Self::Serve { reply: Reply::Lost, request, .. } if request.writes_row() => {
                Fault::LostCommitReply
            }
            Self::Serve { reply: Reply::Lost, .. } => Fault::LostReply,
            Self::Serve { reply: Reply::Held, .. } => Fault::LateReply,
            Self::LoseRequest { partition: true, .. } => Fault::Partition,
            Self::LoseRequest { .. } => Fault::LostRequest,
            Self::TimeOut { .. } => Fault::Timeout,
            Self::ServeLate { .. } => Fault::LateRequest,
            Self::Crash { .. } => Fault::Crash,
            Self::Pause { .. } => Fault::PausedWorker,
            Self::Skew { .. } => Fault::ClockSkew,
            Self::Report { result: Conclusion::Flake, .. } => Fault::FlakyCheck,
            Self::Report { result: Conclusion::Cancelled, .. } => Fault::CancelledCheck,
            Self::Repeat { .. } => Fault::RepeatedNotification,
            Self::Collect {} => Fault::GarbageCollection,
            _ => return None,
        })
    }
}
