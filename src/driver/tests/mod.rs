//! The store's tests. The rest of the driver is tested by the simulation.

mod disk;
mod pruning;

pub use disk::Disk;
