//! Compiles the manual's agents, as `kinds!` would.

use super::{Attempt, Build, Kind, Run};

#[path = "../../docs/examples/glossary.rs"]
mod glossary;
#[path = "../../docs/examples/shout.rs"]
mod shout;

const _: [(Build, &[&str]); 2] = [
    (glossary::build, glossary::SETTINGS),
    (shout::build, shout::SETTINGS),
];
