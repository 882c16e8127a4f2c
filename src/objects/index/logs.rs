//! The logs of conversations' completed tasks, which each turn would otherwise read again.
//!
//! They lie with the index since that is the one place which all of a conversation's turns reach,
//! and in its isolate's memory since that outlasts an idle object. Nothing is stored. A completed
//! task never changes, and its log is given out only while the index lists it.

use crate::budget::Memory;
use crate::model::Nonce;
use crate::platform;
use crate::protocol::{Listed, MAX_REMEMBERED_BYTES};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

const OVERHEAD_BYTES: usize = 128;

thread_local!(static LOGS: RefCell<HashMap<Nonce, Rc<Log>>> = RefCell::default());

struct Log {
    nonce: Nonce,
    lines: String,
}

impl Memory for Log {
    fn forget(&self) {
        LOGS.with_borrow_mut(|logs| logs.remove(&self.nonce));
    }
}

fn on_use(log: Rc<Log>) {
    let bytes = OVERHEAD_BYTES + log.lines.len();
    platform::budget().memories().on_change(log, bytes);
}

pub fn remember(nonce: Nonce, lines: String) {
    forget(nonce);
    let log = Rc::new(Log { nonce, lines });
    LOGS.with_borrow_mut(|logs| logs.insert(nonce, log.clone()));
    on_use(log);
}

pub fn forget(nonce: Nonce) {
    if let Some(log) = LOGS.with_borrow_mut(|logs| logs.remove(&nonce)) {
        platform::budget().memories().remove(&*log);
    }
}

/// Those of the first tasks, for as long as they fit.
pub fn of(tasks: &[Listed]) -> Vec<(Nonce, String)> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    for task in tasks {
        let Some(log) = LOGS.with_borrow(|logs| logs.get(&task.nonce).cloned()) else {
            continue;
        };
        bytes += log.lines.len();
        if bytes > MAX_REMEMBERED_BYTES {
            break;
        }
        found.push((log.nonce, log.lines.clone()));
        on_use(log);
    }
    found
}
