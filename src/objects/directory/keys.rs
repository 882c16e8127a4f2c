//! The keys that were made through `/admin`.

use crate::error::{Kind, Result};
use crate::json;
use crate::model::{Instant, KeyId, Owner, Secret};
use crate::platform::Database;
use crate::platform::Value::{self, Text};
use crate::protocol::{Checked, MadeKey};

/// A revoked key leaves its id, so that a late repeat of the call that added it cannot bring it back.
pub const SCHEMA: &str = "
    CREATE TABLE keys (place INTEGER PRIMARY KEY, id TEXT UNIQUE, owner TEXT, org TEXT, record TEXT);
    CREATE INDEX keys_by_owner ON keys (owner);
    CREATE INDEX keys_by_org ON keys (org);
    CREATE TABLE revoked (place INTEGER PRIMARY KEY, id TEXT UNIQUE);
    CREATE TRIGGER key_revoked AFTER DELETE ON keys BEGIN
        INSERT INTO revoked (id) VALUES (old.id);
    END";

const CHECK: &str = "
    SELECT stamp, (SELECT coalesce(max(place), 0) FROM revoked), (SELECT record FROM keys WHERE id = ?)
    FROM directory";

const ADD: &str = "
    INSERT OR IGNORE INTO keys (id, owner, org, record)
    SELECT ?1, ?2, ?3, ?4 WHERE NOT EXISTS (SELECT 1 FROM revoked WHERE id = ?1)";

pub fn check(database: &Database, id: Option<KeyId>) -> Result<Checked> {
    let id = id.map(|id| id.to_string());
    let [stamp, revocations, record] =
        database.one(CHECK, &[Value::text_or_null(id.as_deref())])?;
    let key = match record.optional_text()? {
        Some(record) => Some(json::load(record.as_bytes())?),
        None => None,
    };
    Ok(Checked {
        stamp: Secret(stamp.digest()?),
        revocations: revocations.number()?,
        key,
    })
}

/// The key's time becomes the present one: an erasure must have revoked exactly the keys that are
/// older than it is.
pub fn add(database: &Database, mut key: MadeKey, now: Instant) -> Result<()> {
    key.created_at = now;
    let values = [
        Text(&key.id.to_string()),
        Text(&key.owner.to_string()),
        Text(&key.org),
        Text(&json::save(&key)?.into_string()),
    ];
    database.run(ADD, &values)
}

pub fn revoke(database: &Database, id: KeyId) -> Result<()> {
    let values = [Text(&id.to_string())];
    database.run("DELETE FROM keys WHERE id = ?", &values)?;
    match database.row::<1>("SELECT 1 FROM revoked WHERE id = ?", &values)? {
        Some(_) => Ok(()),
        None => Err(Kind::KeyNotFound.because("No key with this id was made through /admin.")),
    }
}

pub fn revoke_all(database: &Database, owner: Owner) -> Result<()> {
    let values = [Text(&owner.to_string())];
    // Both are UUIDs, and to accept the wrong one would say that a customer is erased who is not.
    let as_key = "SELECT 1 FROM keys WHERE id = ?1 UNION ALL SELECT 1 FROM revoked WHERE id = ?1";
    if database.row::<1>(as_key, &values)?.is_some() {
        return Err(Kind::OwnerNotFound
            .because("This is the id of a key. /admin/owners?org= finds its owner."));
    }
    database.run("DELETE FROM keys WHERE owner = ?", &values)
}
