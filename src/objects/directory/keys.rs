//! The keys that were made through `/admin`.

use crate::error::{Error, Kind, Result};
use crate::json;
use crate::model::{Instant, KeyId, Owner, Secret};
use crate::platform::Database;
use crate::platform::Value::{self, Text};
use crate::protocol::{Checked, KeyChange, KeyEdit, MadeKey};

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

const ADD_OWNER: &str = "
    INSERT INTO owners (owner, serial, last_seen, loads, org, is_erasing, is_gone)
    SELECT owner, 0, 0, '[]', org, 0, 0 FROM keys WHERE id = ?
    ON CONFLICT DO UPDATE SET is_gone = 0 WHERE is_gone";

const MAX_OLD_TEXTS: usize = 8;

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
    database.run(ADD, &values)?;
    database.run(ADD_OWNER, &[Text(&key.id.to_string())])
}

/// Edges that know the key hear of this as they do of a revocation.
pub fn change(database: &Database, id: KeyId, change: KeyChange, now: Instant) -> Result<MadeKey> {
    let mut key = check(database, Some(id))?.key.ok_or_else(not_found)?;
    match change {
        KeyChange::Edit(edits) => {
            for edit in edits {
                match edit {
                    KeyEdit::Scopes(scopes) => key.scopes = scopes,
                    KeyEdit::Name(name) => key.name = name,
                    KeyEdit::ExpiresAt(at) => key.expires_at = at,
                }
            }
        }
        KeyChange::Rotate { sha256, .. } if sha256 == key.sha256 => return Ok(key),
        KeyChange::Rotate { at, .. } if at <= key.rotated_at => {
            return Err(
                Kind::WrongState.because("The key has just been rotated by another request.")
            );
        }
        KeyChange::Rotate { sha256, at, grace } => {
            key.old_texts.splice(0..0, key.text(key.rotated_at));
            for text in &mut key.old_texts {
                text.until = text.until.min(now + grace);
            }
            key.old_texts.retain(|text| now < text.until);
            key.old_texts.truncate(MAX_OLD_TEXTS);
            (key.sha256, key.rotated_at) = (sha256, at);
        }
    }
    let values = [
        Text(&json::save(&key)?.into_string()),
        Text(&id.to_string()),
    ];
    database.transaction(|| {
        database.run("UPDATE keys SET record = ? WHERE id = ?", &values)?;
        database.run("INSERT INTO revoked (id) VALUES (NULL)", &[])
    })?;
    Ok(key)
}

fn not_found() -> Error {
    Kind::KeyNotFound
        .because("No key with this id was made through /admin, or it has been revoked.")
}

pub fn revoke(database: &Database, id: KeyId) -> Result<()> {
    let values = [Text(&id.to_string())];
    database.run("DELETE FROM keys WHERE id = ?", &values)?;
    match database.row::<1>("SELECT 1 FROM revoked WHERE id = ?", &values)? {
        Some(_) => Ok(()),
        None => Err(not_found()),
    }
}

pub fn revoke_all(database: &Database, owner: Owner) -> Result<()> {
    let values = [Text(&owner.to_string())];
    database.run("DELETE FROM keys WHERE owner = ?", &values)
}
