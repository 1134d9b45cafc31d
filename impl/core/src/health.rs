//! A stack's health, computed from its pull requests and never stored.

use serde::{Deserialize, Serialize};

use crate::{Position, PullState, PullTarget};

/// What is known of one layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayerFacts {
    /// The state of its pull request.
    pub state: PullState,
    /// The branch that its pull request targets.
    pub target: PullTarget,
    /// Whether it contains the tip of the live branch beneath it.
    pub on_parent: bool,
}

/// The health of one layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It and every layer beneath it have merged.
    Merged,
    /// It is open and sits on the live branch beneath it.
    Ready,
    /// The branch beneath it has moved.
    NeedsRestack,
    /// It merged while a layer beneath it had not.
    MergedOutOfOrder,
    /// It targets something other than the live branch beneath it.
    Retargeted,
    /// It was closed without merging.
    Closed,
}

/// The health of each layer, bottom first. Only a contiguous merged prefix counts as history.
pub fn stack_health(layers: &[LayerFacts]) -> Vec<Health> {
    let history = layers.iter().take_while(|layer| layer.state == PullState::Merged).count();
    let health = |(beneath, layer): (Position, &LayerFacts)| {
        let parent = if beneath.index() == history { Position::BASE } else { beneath };
        match layer.state {
            PullState::Merged if beneath.index() < history => Health::Merged,
            PullState::Merged => Health::MergedOutOfOrder,
            PullState::Closed => Health::Closed,
            PullState::Open if !layer.target.allows(parent) => Health::Retargeted,
            PullState::Open if !layer.on_parent => Health::NeedsRestack,
            PullState::Open => Health::Ready,
        }
    };
    Position::number(layers).map(health).collect()
}

#[cfg(test)]
mod tests {
    use super::PullState::{Merged, Open};
    use super::*;

    fn health(layers: [(PullState, u8); 3]) -> Vec<Health> {
        stack_health(&layers.map(|(state, target)| LayerFacts {
            state,
            target: PullTarget::Planned(Position(target)),
            on_parent: true,
        }))
    }

    #[test]
    fn the_first_live_layer_must_target_the_trunk() {
        let landed = [Health::Merged, Health::Ready, Health::Ready];
        assert_eq!(health([(Merged, 0), (Open, 0), (Open, 2)]), landed);
        assert_eq!(health([(Merged, 0), (Open, 1), (Open, 2)])[1], Health::Retargeted);
    }

    #[test]
    fn a_merged_layer_above_an_open_one_is_not_history() {
        let broken = [Health::Ready, Health::MergedOutOfOrder, Health::Ready];
        assert_eq!(health([(Open, 0), (Merged, 1), (Open, 2)]), broken);
    }
}
