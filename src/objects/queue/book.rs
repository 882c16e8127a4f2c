//! A queue's SQL. Each question is one step into one index.

use crate::error::{Error, Kind, Result};
use crate::json;
use crate::model::{Lane, Owner, Standing, TaskAddress, TaskId, Ticket};
use crate::platform::Value::{Null, Number, Text, Time};
use crate::platform::{Database, Value};
use crate::queue::{Book, Entry};
use std::cell::Cell;

const FORMAT: u64 = 1;

/// `place` is a ticket's age. A tally counts one owner's backlog in a lane, or under the owner `''`
/// the lane's holders. It goes when it is down to zero, since conversations come and go.
const SCHEMA: &str = "
    CREATE TABLE queue (format INTEGER, last_served TEXT);
    CREATE TABLE seats (
        place INTEGER PRIMARY KEY, ticket TEXT UNIQUE, lane TEXT, owner TEXT, task TEXT, standing TEXT,
        check_at INTEGER, tally TEXT AS (iif(standing = 'holding', '', owner))
    );
    CREATE INDEX in_line ON seats (lane, owner) WHERE standing = 'waiting';
    CREATE INDEX by_check ON seats (check_at) WHERE check_at IS NOT NULL;
    CREATE TABLE rota (lane TEXT, owner TEXT, place INTEGER, PRIMARY KEY (lane, owner)) WITHOUT ROWID;
    CREATE INDEX by_turn ON rota (lane, place);
    CREATE TABLE tallies (lane TEXT, tally TEXT, total INTEGER, PRIMARY KEY (lane, tally)) WITHOUT ROWID;
    CREATE TRIGGER seat_added AFTER INSERT ON seats BEGIN
        INSERT INTO tallies VALUES (new.lane, new.tally, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER seat_moved AFTER UPDATE ON seats WHEN old.tally <> new.tally BEGIN
        DELETE FROM tallies WHERE lane = old.lane AND tally = old.tally AND total = 1;
        UPDATE tallies SET total = total - 1 WHERE lane = old.lane AND tally = old.tally;
        INSERT INTO tallies VALUES (new.lane, new.tally, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER seat_removed AFTER DELETE ON seats BEGIN
        DELETE FROM tallies WHERE lane = old.lane AND tally = old.tally AND total = 1;
        UPDATE tallies SET total = total - 1 WHERE lane = old.lane AND tally = old.tally;
    END";

const PUT: &str = "
    INSERT INTO seats (ticket, lane, owner, task, standing, check_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
    ON CONFLICT (ticket) DO UPDATE SET standing = ?5, check_at = ?6";

const JOIN_ROTA: &str = "
    INSERT OR IGNORE INTO rota VALUES (?1, ?2, (SELECT coalesce(max(place), 0) + 1 FROM rota WHERE lane = ?1))";

const MOVE_TO_BACK: &str = "
    UPDATE rota SET place = last + 1 FROM (SELECT max(place) AS last FROM rota WHERE lane = ?1)
    WHERE lane = ?1 AND owner = ?2 AND place < last";

const STANDINGS: [(Standing, &str); 3] = [
    (Standing::Reserved, "reserved"),
    (Standing::Waiting, "waiting"),
    (Standing::Holding, "holding"),
];

pub struct SqlBook {
    pub database: Database,
    is_open: Cell<bool>,
}

impl SqlBook {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            is_open: Cell::new(false),
        }
    }

    /// Makes the tables, if they are not there.
    pub fn open(&self) -> Result<()> {
        if self.is_open.get() {
            return Ok(());
        }
        if !self.database.has_table("queue")? {
            self.database.transaction(|| {
                self.database.run(SCHEMA, &[])?;
                self.database
                    .run("INSERT INTO queue VALUES (?, '')", &[Number(FORMAT)])
            })?;
        }
        if self.number("SELECT format FROM queue", &[])? > FORMAT {
            return Err(Kind::Unavailable
                .because("The queue is stored in a format newer than this release."));
        }
        self.is_open.set(true);
        Ok(())
    }

    fn entries(&self, selection: &str, values: &[Value<'_>]) -> Result<Vec<Entry>> {
        let query =
            format!("SELECT ticket, lane, owner, task, standing, check_at FROM seats {selection}");
        let mut entries = Vec::new();
        for [ticket, lane, owner, task, standing, check_at] in self.database.rows(&query, values)? {
            entries.push(Entry {
                ticket: Ticket(ticket.digest()?),
                lane: json::load(lane.text()?.as_bytes())?,
                task: TaskAddress {
                    owner: Owner(owner.digest()?),
                    id: TaskId(task.digest()?),
                },
                standing: standing_named(&standing.text()?)?,
                check_at: if check_at.is_null() {
                    None
                } else {
                    Some(check_at.time()?)
                },
            });
        }
        Ok(entries)
    }

    fn tally(&self, lane: &Lane, tally: &str) -> Result<u64> {
        let query = "SELECT total FROM tallies WHERE lane = ? AND tally = ?";
        self.number(query, &[Text(&lane_text(lane)?), Text(tally)])
    }

    fn change_rota(&self, statement: &str, lane: &Lane, owner: Owner) -> Result<()> {
        self.database.run(
            statement,
            &[Text(&lane_text(lane)?), Text(&owner.to_string())],
        )
    }

    fn owner(&self, query: &str, values: &[Value<'_>]) -> Result<Option<Owner>> {
        match self.database.row(query, values)? {
            Some([owner]) => Ok(Some(Owner(owner.digest()?))),
            None => Ok(None),
        }
    }

    /// Zero if there is no row.
    fn number(&self, query: &str, values: &[Value<'_>]) -> Result<u64> {
        match self.database.row(query, values)? {
            Some([number]) => number.number(),
            None => Ok(0),
        }
    }
}

fn lane_text(lane: &Lane) -> Result<String> {
    Ok(json::save(lane)?.into_string())
}

fn standing_named(name: &str) -> Result<Standing> {
    match STANDINGS.iter().find(|(_, known)| *known == name) {
        Some((standing, _)) => Ok(*standing),
        None => Err(Error::internal("a seat's standing is not known")),
    }
}

fn name_of(standing: Standing) -> Result<&'static str> {
    match STANDINGS.iter().find(|(known, _)| *known == standing) {
        Some((_, name)) => Ok(name),
        None => Err(Error::internal("a seat that is gone cannot be stored")),
    }
}

impl Book for SqlBook {
    fn entry(&self, ticket: Ticket) -> Result<Option<Entry>> {
        Ok(self
            .entries("WHERE ticket = ?", &[Text(&ticket.to_string())])?
            .pop())
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        let values = [
            Text(&entry.ticket.to_string()),
            Text(&lane_text(&entry.lane)?),
            Text(&entry.task.owner.to_string()),
            Text(&entry.task.id.to_string()),
            Text(name_of(entry.standing)?),
            entry.check_at.map_or(Null, Time),
        ];
        self.database.run(PUT, &values)
    }

    fn remove(&self, ticket: Ticket) -> Result<()> {
        self.database.run(
            "DELETE FROM seats WHERE ticket = ?",
            &[Text(&ticket.to_string())],
        )
    }

    fn holding(&self, lane: &Lane) -> Result<u64> {
        self.tally(lane, "")
    }

    fn backlog(&self, lane: &Lane, owner: Owner) -> Result<u64> {
        self.tally(lane, &owner.to_string())
    }

    fn oldest_waiting(&self, lane: &Lane, owner: Owner) -> Result<Option<Entry>> {
        let selection = "INDEXED BY in_line WHERE standing = 'waiting' AND lane = ? AND owner = ? ORDER BY place LIMIT 1";
        let values = [Text(&lane_text(lane)?), Text(&owner.to_string())];
        Ok(self.entries(selection, &values)?.pop())
    }

    fn busy_lane(&self) -> Result<Option<Lane>> {
        let query = "SELECT lane FROM seats INDEXED BY in_line WHERE standing = 'waiting' LIMIT 1";
        match self.database.row(query, &[])? {
            Some([lane]) => json::load(lane.text()?.as_bytes()).map(Some),
            None => Ok(None),
        }
    }

    fn next_checks(&self, limit: u32) -> Result<Vec<Entry>> {
        let selection = "INDEXED BY by_check WHERE check_at IS NOT NULL ORDER BY check_at LIMIT ?";
        self.entries(selection, &[Number(limit.into())])
    }

    fn first_in_rota(&self, lane: &Lane) -> Result<Option<Owner>> {
        let query =
            "SELECT owner FROM rota INDEXED BY by_turn WHERE lane = ? ORDER BY place LIMIT 1";
        self.owner(query, &[Text(&lane_text(lane)?)])
    }

    fn join_rota(&self, lane: &Lane, owner: Owner) -> Result<()> {
        self.change_rota(JOIN_ROTA, lane, owner)
    }

    fn move_to_back(&self, lane: &Lane, owner: Owner) -> Result<()> {
        self.change_rota(MOVE_TO_BACK, lane, owner)
    }

    fn leave_rota(&self, lane: &Lane, owner: Owner) -> Result<()> {
        self.change_rota("DELETE FROM rota WHERE lane = ? AND owner = ?", lane, owner)
    }

    fn last_served(&self) -> Result<Option<Owner>> {
        self.owner("SELECT last_served FROM queue WHERE last_served <> ''", &[])
    }

    fn set_last_served(&self, owner: Owner) -> Result<()> {
        self.database.run(
            "UPDATE queue SET last_served = ?",
            &[Text(&owner.to_string())],
        )
    }
}
