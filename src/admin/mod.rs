//! What `/admin` reads and writes, as plain values. `edge/admin.rs` has its routes.

pub mod keys;
pub mod views;

use crate::error::{Kind, Result};
use crate::model::{Digest, Owner};

pub fn owner(text: &str) -> Result<Owner> {
    let owner = Digest::parse(text.trim()).ok_or_else(|| {
        Kind::OwnerNotFound
            .because("An owner is a UUID, not an org's name. /admin/owners?org= finds it.")
    })?;
    Ok(Owner(owner))
}
