//! Copy-on-write parts of a world, so that a step copies and hashes only what it changes.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A hash that is the same in every run.
pub(crate) fn digest(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

const NOT_HASHED: u64 = 0;

struct Hashed<T> {
    hash: AtomicU64,
    value: T,
}

impl<T: Clone> Clone for Hashed<T> {
    fn clone(&self) -> Self {
        Self { hash: AtomicU64::new(NOT_HASHED), value: self.value.clone() }
    }
}

/// A value that is shared until it is edited, and hashed once.
#[derive(Clone)]
pub struct Shared<T>(Arc<Hashed<T>>);

impl<T: Clone> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(Hashed { hash: AtomicU64::new(NOT_HASHED), value }))
    }

    pub(crate) fn edit(&mut self) -> &mut T {
        let own = Arc::make_mut(&mut self.0);
        *own.hash.get_mut() = NOT_HASHED;
        &mut own.value
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T: Hash> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut hash = self.0.hash.load(Ordering::Relaxed);
        if hash == NOT_HASHED {
            hash = digest(&self.0.value);
            self.0.hash.store(hash, Ordering::Relaxed);
        }
        state.write_u64(hash);
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.value.fmt(f)
    }
}
