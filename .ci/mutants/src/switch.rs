//! Added to each mutated crate as its module `mutant`, with a constant `CONDITIONS` after it.

use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const UNSEEN: u8 = 2;

/// What each condition gives when it is false and when it is true. A search asks billions of times.
static GIVES: [AtomicU8; 2 * CONDITIONS] = [const { AtomicU8::new(UNSEEN) }; 2 * CONDITIONS];

/// The condition's value, unless `MUTANT` forces another. It has been evaluated either way, so a
/// mutant differs in the one decision, and in no side effect.
#[inline]
pub(crate) fn mutant(id: usize, value: bool) -> bool {
    match GIVES[2 * id + usize::from(value)].load(Relaxed) {
        UNSEEN => first_sight(id, value),
        gives => gives == 1,
    }
}

#[cold]
fn first_sight(id: usize, value: bool) -> bool {
    // The mutant that would change this value.
    let opposite = format!("{id}={}", !value);
    if let Some(log) = std::env::var_os("MUTANTS_REACHED") {
        let mut log = std::fs::File::options().append(true).open(log).unwrap();
        log.write_all(format!("{opposite}\n").as_bytes()).unwrap();
    }
    let gives = value != std::env::var("MUTANT").is_ok_and(|forced| forced == opposite);
    GIVES[2 * id + usize::from(value)].store(gives.into(), Relaxed);
    gives
}
