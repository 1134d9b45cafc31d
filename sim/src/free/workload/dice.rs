//! Chooses the calls that go wrong. Each seed has its own few kinds of fault.

use fastrand::Rng;
use strum::IntoEnumIterator;

use super::pick;
use crate::free::script::{Call, Fault};

/// Draws a run's faults as its calls are made.
pub(in crate::free) struct FaultDice {
    rng: Rng,
    kinds: Vec<Fault>,
    /// Of a thousand calls that only read. One that writes is several times as likely to go wrong.
    rate: u32,
    /// For how many more updates the server, which has just died, is unwell.
    unwell_for: u8,
    /// A kind of call that is lost so many more times.
    outage: Option<(Call, u8)>,
}

impl FaultDice {
    pub(super) fn new(mut rng: Rng, github: bool) -> Self {
        let (mut kinds, rate) = match rng.u8(..8) {
            // A tear fits so few calls that it needs runs of its own.
            0 => (vec![Fault::Tear(0)], 25),
            // So does a race with what was read, which needs every process to stay alive.
            1 if github => (
                vec![Fault::SlowReply(0), Fault::StaleRead, Fault::StaleRead, Fault::LostReply],
                30,
            ),
            1 => (vec![Fault::SlowReply(0)], 30),
            _ => (Fault::iter().filter(|_| rng.u8(..5) < 2).collect(), pick(&mut rng, &[2, 6, 15])),
        };
        kinds
            .retain(|kind| github || !matches!(kind, Fault::StaleRead | Fault::RepeatedWebhook(_)));
        Self { rate, rng, kinds, unwell_for: 0, outage: None }
    }

    pub(in crate::free) fn roll(&mut self, call: Call) -> Option<Fault> {
        let rng = &mut self.rng;
        if call == Call::UpdateHost && self.unwell_for > 0 {
            self.unwell_for -= 1;
            if rng.bool() {
                return Some(Fault::Refusal);
            }
        }
        if let Some((_, left @ 1..)) = self.outage.as_mut().filter(|(down, _)| *down == call) {
            *left -= 1;
            return Some(Fault::LostRequest);
        }
        let weight = match call {
            Call::ReadRefs | Call::Commits | Call::ReadStore | Call::ReadForge => 1,
            Call::UpdateLocal | Call::WriteStore => 4,
            Call::UpdateHost | Call::WriteForge | Call::StartChecks => 16,
        };
        if rng.u32(..1000) >= self.rate * weight {
            return None;
        }
        let fitting: Vec<_> = self.kinds.iter().filter(|kind| kind.fits(call)).collect();
        let delay = pick(rng, &[300, 3_000, 10_000, 30_000]) + rng.u32(..1_000);
        Some(match **fitting.get(rng.usize(..fitting.len().max(1)))? {
            Fault::Slow(_) => Fault::Slow(delay),
            Fault::SlowReply(_) => Fault::SlowReply(delay),
            Fault::LateRequest(_) => Fault::LateRequest(delay),
            Fault::CrashThenLate(_) => Fault::CrashThenLate(delay),
            Fault::RepeatedWebhook(_) => Fault::RepeatedWebhook(delay),
            Fault::Tear(_) => {
                self.unwell_for = rng.u8(..4);
                Fault::Tear(rng.u8(..))
            }
            Fault::LostRequest if rng.u8(..4) == 0 => {
                self.outage = Some((call, rng.u8(..8)));
                Fault::LostRequest
            }
            plain => plain,
        })
    }
}

impl Fault {
    fn fits(self, call: Call) -> bool {
        match self {
            Self::Refusal => matches!(call, Call::UpdateHost | Call::UpdateLocal),
            Self::Tear(_) => call == Call::UpdateHost,
            Self::RateLimit => matches!(call, Call::ReadForge | Call::WriteForge),
            Self::Flake => call == Call::StartChecks,
            Self::StaleRead => call == Call::ReadForge,
            Self::RepeatedWebhook(_) => call == Call::WriteForge,
            Self::Slow(_)
            | Self::SlowReply(_)
            | Self::LostRequest
            | Self::LostReply
            | Self::Breakdown
            | Self::LateRequest(_)
            | Self::CrashBefore
            | Self::CrashAfter
            | Self::CrashThenLate(_) => true,
        }
    }
}
