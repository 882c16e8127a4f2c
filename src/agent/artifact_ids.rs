//! A set of artifacts' ids that a run can keep for as long as it lasts, however long each is.

use crate::model::{Digest, Task};
use std::collections::HashSet;

#[derive(Default)]
pub struct ArtifactIds(HashSet<Digest>);

impl ArtifactIds {
    pub fn of(task: &Task) -> Self {
        Self(
            task.artifacts
                .iter()
                .map(|artifact| digest(&artifact.id))
                .collect(),
        )
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, id: &str) -> bool {
        self.0.insert(digest(id))
    }

    pub fn remove(&mut self, id: &str) {
        self.0.remove(&digest(id));
    }

    pub fn contains(&self, id: &str) -> bool {
        self.0.contains(&digest(id))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Digest>()
    }
}

fn digest(id: &str) -> Digest {
    Digest::of("artifact id", &[id.as_bytes()])
}
