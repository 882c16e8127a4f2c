//! An `http` agent's update. Input: its JSON, read as a reply and as a callback.

#![no_main]

use a2a_edge_fuzz::check;
use a2a_edge_fuzz::model::{Outcome, State};
use a2a_edge_fuzz::wire::update;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for default in [State::Completed, State::Working] {
        match update::decode(body, default) {
            Ok(report) => {
                assert!(report.outcome.is_some() || !report.updates.is_empty());
                assert!(!matches!(
                    report.outcome,
                    Some(Outcome::Rest(State::Canceled, _))
                ));
                check::report(report);
            }
            Err(error) => check::refusal(&error),
        }
    }
});
