//! A part of a state that is copied only when it changes, and hashed only once.

use std::{
    hash::{Hash, Hasher},
    ops::{Deref, DerefMut},
    sync::{Arc, OnceLock},
};

const HASHER: ahash::RandomState = ahash::RandomState::with_seeds(1, 2, 3, 4);

#[derive(Clone, Debug, Default)]
pub struct Cached<T>(Arc<(T, OnceLock<u64>)>);

impl<T> From<T> for Cached<T> {
    fn from(value: T) -> Self {
        Self(Arc::new((value, OnceLock::new())))
    }
}

impl<T> Deref for Cached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.0
    }
}

impl<T: Clone> DerefMut for Cached<T> {
    fn deref_mut(&mut self) -> &mut T {
        let (value, hash) = Arc::make_mut(&mut self.0);
        hash.take();
        value
    }
}

impl<T: PartialEq> PartialEq for Cached<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Hash> Hash for Cached<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(*self.0.1.get_or_init(|| HASHER.hash_one(&**self)));
    }
}
