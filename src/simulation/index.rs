//! Stands in for the owners' indexes, whose SQL runs only on workerd.

use crate::model::{State, TaskId};
use crate::protocol::{Found, IndexCall, Row};
use std::cell::RefCell;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Index(RefCell<BTreeMap<TaskId, Row>>);

impl Index {
    pub fn answer(&self, call: &IndexCall) -> Found {
        let mut rows = self.0.borrow_mut();
        match call {
            IndexCall::Put(row) => drop(rows.insert(row.id, row.clone())),
            IndexCall::Remove { id, .. } => drop(rows.remove(id)),
            IndexCall::Files(_) => {}
            other => panic!("{other:?} is not simulated"),
        }
        Found::default()
    }

    pub fn state_of(&self, id: TaskId) -> Option<State> {
        self.0.borrow().get(&id).map(|row| row.state)
    }
}
