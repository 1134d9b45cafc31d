//! Stateright's explorer, over every repository of some searches.
//!
//! The explorer's own checker would see neither a cycle nor that it was cut short, and it takes a
//! state's whole path again to visit it. So the searches give the verdicts, and the checker is let
//! only along their counterexamples, which it then links to. People can walk anywhere.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use stateright::Model;

use super::inquiry::Inquiry;
use super::moves::Move;
use super::space::{Space, State};
use super::{Mistake, Search, words};
use crate::Branch;
use crate::action::Action;
use crate::own::Reads;
use crate::property::{Property, intern};

/// A repository's index, and then that of each move among those that were offered.
type Route = Vec<usize>;

/// What the searches made of one property.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Holds,
    /// The line that says why it is neither shown to hold nor to be broken.
    Undecided(&'static str),
    Broken(Route),
}

struct Explorer {
    spaces: Vec<Arc<Space>>,
    properties: Vec<Property>,
    /// One for each property, once the searches have ended.
    standings: OnceLock<Vec<Standing>>,
}

/// Where someone has walked to. It is at no repository until one is chosen.
#[derive(Clone, Default)]
struct Place {
    route: Route,
    steps: Vec<Action<Branch>>,
    at: Option<(Arc<Space>, State)>,
}

/// A way on from a place: the choice of a repository, or a move.
#[derive(Clone)]
struct Way {
    from: Arc<Place>,
    index: usize,
    space: Arc<Space>,
    step: Option<Move>,
}

/// Serves stateright's explorer for all the repositories of these searches, until the process ends.
/// Its verdicts are theirs.
pub fn explore(searches: &[Search<'_>], address: SocketAddr) -> Result<(), Mistake> {
    let explorer = Arc::new(Explorer::new(searches)?);
    let searches = Vec::from_iter(searches.iter().map(Search::quiet));
    let shared = Arc::clone(&explorer);
    std::thread::spawn(move || shared.standings.get_or_init(|| shared.decide(&searches)).len());
    Searches(explorer).checker().serve(address);
    Ok(())
}

impl Explorer {
    fn new(searches: &[Search<'_>]) -> Result<Self, Mistake> {
        let (mut spaces, mut properties) = (Vec::new(), Vec::new());
        for search in searches {
            let judged = search.judged()?;
            for script in search.bounds.scripts() {
                let design = search.design.clone();
                let mut space = Space::new(script, search.bounds, design, Some(Reads::ALL), false);
                space.watched.clone_from(&judged);
                spaces.push(Arc::new(space));
            }
            for property in judged {
                properties.extend((!properties.contains(&property)).then_some(property));
            }
        }
        if properties.len() > IS_UNBROKEN.len() {
            let limit = IS_UNBROKEN.len();
            return Err(Mistake::Invalid(format!("the explorer lists at most {limit} properties")));
        }
        Ok(Self { spaces, properties, standings: OnceLock::new() })
    }

    fn decide(&self, searches: &[Search<'_>]) -> Vec<Standing> {
        let (mut standings, mut first) = (vec![Standing::Holds; self.properties.len()], 0);
        let undecided = |property, why: &str| {
            Standing::Undecided(intern(&format!("a verdict on {property}, because {why}")))
        };
        let mut note = |property, standing: Standing| {
            let index = self.properties.iter().position(|&it| it == property);
            let worst = &mut standings[index.expect("every search's properties are listed")];
            if !matches!(worst, Standing::Broken(_)) && standing > *worst {
                *worst = standing;
            }
        };
        for search in searches {
            match Inquiry::run(search) {
                Err(mistake) => self
                    .properties
                    .iter()
                    .for_each(|&it| note(it, undecided(it, &mistake.to_string()))),
                Ok(inquiry) => {
                    for (script, found) in &inquiry.found {
                        let unlinked =
                            || undecided(found.property, "only `check` can show how it breaks");
                        let route = self.route(first + script, &found.steps);
                        note(found.property, route.map_or_else(unlinked, Standing::Broken));
                    }
                    for (property, doubt) in inquiry.unbroken() {
                        note(
                            property,
                            doubt.map_or(Standing::Holds, |why| undecided(property, &why)),
                        );
                    }
                }
            }
            first += search.bounds.scripts().len();
        }
        standings
    }

    /// The route that takes these steps in this repository.
    fn route(&self, repository: usize, steps: &[Action<Branch>]) -> Option<Route> {
        let mut place = self.ways(&Place::default()).swap_remove(repository).follow()?;
        while let Some(next) = steps.get(place.steps.len()) {
            let is_next = |way: &Way| way.step.as_ref().is_some_and(|(step, _)| step == next);
            place = self.ways(&place).into_iter().find(is_next)?.follow()?;
        }
        Some(place.route)
    }

    fn ways(&self, place: &Place) -> Vec<Way> {
        let from = Arc::new(place.clone());
        let way = |(index, (space, step))| Way { from: Arc::clone(&from), index, space, step };
        let Some((space, state)) = &place.at else {
            return self
                .spaces
                .iter()
                .map(|it| (Arc::clone(it), None))
                .enumerate()
                .map(way)
                .collect();
        };
        let mut moves = Vec::new();
        space.moves(state, &mut moves);
        moves.into_iter().map(|step| (Arc::clone(space), Some(step))).enumerate().map(way).collect()
    }
}

impl Way {
    fn follow(&self) -> Option<Place> {
        let Place { route, steps, at } = &*self.from;
        let mut steps = steps.clone();
        let state = match at.as_ref().zip(self.step.clone()) {
            Some(((_, state), step)) => self.space.advance(state, step, |it| steps.push(it))?,
            None => {
                steps.clone_from(&self.space.script.opening);
                self.space.start()
            }
        };
        let route = [&route[..], &[self.index]].concat();
        Some(Place { route, steps, at: Some((Arc::clone(&self.space), state)) })
    }
}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.route.hash(state);
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.route == other.route
    }
}

impl PartialEq for Way {
    fn eq(&self, other: &Self) -> bool {
        (&self.from, self.index) == (&other.from, other.index)
    }
}

/// The explorer shows states and actions through `Debug`.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.at {
            None => f.write_str(words::WELCOME),
            Some((space, state)) => f.write_str(&words::state(space, &self.steps, state)),
        }
    }
}

impl fmt::Debug for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match (&self.step, self.follow()) {
            (None, _) => words::repository(&self.space),
            (Some(_), Some(Place { steps, at: Some((_, state)), .. })) => {
                words::last_step(&self.space, &steps, &state)
            }
            (Some(_), _) => "(a step that cannot be taken here)".into(),
        })
    }
}

/// The explorer, as a stateright model.
struct Searches(Arc<Explorer>);

fn is_unbroken<const ROW: usize, const COLUMN: usize>(searches: &Searches, place: &Place) -> bool {
    let standing = searches.0.standings.get().map(|all| &all[ROW * 16 + COLUMN]);
    !matches!(standing, Some(Standing::Broken(route)) if *route == place.route)
}

/// A stateright property is a plain function, so each index needs one of its own.
macro_rules! conditions {
    ($($row:literal)*) => { [$(conditions!($row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    ($row:literal: $($column:literal)*) => { [$(is_unbroken::<$row, $column> as Condition),*] };
}
type Condition = fn(&Searches, &Place) -> bool;
const IS_UNBROKEN: &[Condition] = conditions!(0 1 2 3 4 5 6 7).as_flattened();

impl Model for Searches {
    type State = Place;
    type Action = Way;

    fn init_states(&self) -> Vec<Place> {
        vec![Place::default()]
    }

    fn actions(&self, place: &Place, ways: &mut Vec<Way>) {
        ways.extend(self.0.ways(place));
    }

    fn next_state(&self, _: &Place, way: Way) -> Option<Place> {
        way.follow()
    }

    /// The explorer words a verdict by the kind of property: with nothing found, an `always` is
    /// "Safety holds", an `eventually` is "Liveness holds" and a `sometimes` is "Example not found".
    fn properties(&self) -> Vec<stateright::Property<Self>> {
        let listed = self.0.properties.iter().zip(IS_UNBROKEN).enumerate();
        let listed = listed.map(|(index, (&property, &is_unbroken))| {
            match self.0.standings.get().map(|all| &all[index]) {
                Some(Standing::Undecided(why)) => {
                    stateright::Property::sometimes(why, |_, _| false)
                }
                Some(Standing::Holds) if property == Property::ComesToRest => {
                    stateright::Property::eventually(property.into(), |_, _| true)
                }
                _ => stateright::Property::always(property.into(), is_unbroken),
            }
        });
        listed.collect()
    }

    /// Only the checker asks this, so only it waits for the searches.
    fn within_boundary(&self, place: &Place) -> bool {
        let leads_there =
            |it: &Standing| matches!(it, Standing::Broken(to) if to.starts_with(&place.route));
        place.route.is_empty() || self.0.standings.wait().iter().any(leads_there)
    }
}
