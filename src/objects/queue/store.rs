//! A queue's SQL. Each question is one step into one index.

use crate::error::{Error, Kind, Result};
use crate::json;
use crate::model::{
    Instant, Owner, QueueId, RunnerLoad, TaskAddress, TaskId, TicketId, TicketState,
};
use crate::platform::Value::{Null, Number, Text, Time};
use crate::platform::{Database, Value};
use crate::queue::{Backoff, Entry, Store, Throttle};
use std::cell::Cell;

const FORMAT: u64 = 2;

/// `place` is a ticket's age. A tally counts one owner's backlog in a queue, or under the owner `''`
/// the queue's holders. It goes when it is down to zero, since conversations come and go.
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

const TO_FORMAT_2: &str = "
    ALTER TABLE queue ADD COLUMN throttle TEXT;
    ALTER TABLE seats ADD COLUMN round INTEGER DEFAULT 0;
    ALTER TABLE seats ADD COLUMN retry_at INTEGER;
    ALTER TABLE seats ADD COLUMN early_at INTEGER;
    ALTER TABLE seats ADD COLUMN early_tries INTEGER DEFAULT 0;
    ALTER TABLE seats ADD COLUMN runner TEXT;
    ALTER TABLE seats ADD COLUMN taken_at INTEGER;
    CREATE INDEX refused ON seats (owner) WHERE retry_at IS NOT NULL;
    CREATE INDEX by_retry ON seats (retry_at) WHERE retry_at IS NOT NULL;
    UPDATE queue SET format = 2";

const COLUMNS: &str = "ticket, lane, owner, task, standing, check_at, round, retry_at, early_at, early_tries, runner, taken_at";

const PUT: &str = "
    INSERT INTO seats (ticket, lane, owner, task, standing, check_at, round, retry_at, early_at, early_tries, runner, taken_at)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
    ON CONFLICT (ticket) DO UPDATE
    SET standing = ?5, check_at = ?6, round = ?7, retry_at = ?8, early_at = ?9, early_tries = ?10, runner = ?11, taken_at = ?12";

const ADD_OWNER: &str = "
    INSERT OR IGNORE INTO rota VALUES (?1, ?2, (SELECT coalesce(max(place), 0) + 1 FROM rota WHERE lane = ?1))";

const MOVE_TO_BACK: &str = "
    UPDATE rota SET place = last + 1 FROM (SELECT max(place) AS last FROM rota WHERE lane = ?1)
    WHERE lane = ?1 AND owner = ?2 AND place < last";

const STATES: [(TicketState, &str); 3] = [
    (TicketState::Reserved, "reserved"),
    (TicketState::Waiting, "waiting"),
    (TicketState::Holding, "holding"),
];

pub struct SqlStore {
    pub database: Database,
    is_open: Cell<bool>,
}

impl SqlStore {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            is_open: Cell::new(false),
        }
    }

    /// Makes the tables, or brings them to this format.
    pub fn open(&self) -> Result<()> {
        if self.is_open.get() {
            return Ok(());
        }
        self.database.transaction(|| {
            if !self.database.has_table("queue")? {
                self.database.run(SCHEMA, &[])?;
                self.database.run("INSERT INTO queue VALUES (1, '')", &[])?;
            }
            match self.number("SELECT format FROM queue", &[])? {
                1 => self.database.run(TO_FORMAT_2, &[]),
                FORMAT => Ok(()),
                _ => Err(Kind::Unavailable
                    .because("The queue is stored in a format newer than this release.")),
            }
        })?;
        self.is_open.set(true);
        Ok(())
    }

    fn entries(&self, selection: &str, values: &[Value<'_>]) -> Result<Vec<Entry>> {
        let query = format!("SELECT {COLUMNS} FROM seats {selection}");
        let mut entries = Vec::new();
        for row in self.database.rows(&query, values)? {
            let [
                ticket,
                queue,
                owner,
                task,
                state,
                check_at,
                round,
                retry_at,
                early_at,
                early_tries,
                runner,
                taken_at,
            ] = row;
            let mut backoff = None;
            if !retry_at.is_null() {
                backoff = Some(Backoff {
                    retry_at: retry_at.time()?,
                    early_at: early_at.time()?,
                });
            }
            entries.push(Entry {
                ticket: TicketId(ticket.digest()?),
                queue: json::load(queue.text()?.as_bytes())?,
                task: TaskAddress {
                    owner: Owner(owner.digest()?),
                    id: TaskId(task.digest()?),
                },
                state: state_named(&state.text()?)?,
                check_at: if check_at.is_null() {
                    None
                } else {
                    Some(check_at.time()?)
                },
                round: round.number()? as u32,
                backoff,
                early_tries: early_tries.number()? as u32,
                taken: match runner.optional_text()? {
                    Some(runner) => Some((runner, taken_at.time()?)),
                    None => None,
                },
            });
        }
        Ok(entries)
    }

    fn tally(&self, queue: &QueueId, tally: &str) -> Result<u64> {
        let query = "SELECT total FROM tallies WHERE lane = ? AND tally = ?";
        self.number(query, &[Text(&queue_text(queue)?), Text(tally)])
    }

    fn change_owners(&self, statement: &str, queue: &QueueId, owner: Owner) -> Result<()> {
        self.database.run(
            statement,
            &[Text(&queue_text(queue)?), Text(&owner.to_string())],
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

fn queue_text(queue: &QueueId) -> Result<String> {
    Ok(json::save(queue)?.into_string())
}

fn state_named(name: &str) -> Result<TicketState> {
    match STATES.iter().find(|(_, known)| *known == name) {
        Some((state, _)) => Ok(*state),
        None => Err(Error::internal("a ticket's state is not known")),
    }
}

fn name_of(state: TicketState) -> Result<&'static str> {
    match STATES.iter().find(|(known, _)| *known == state) {
        Some((_, name)) => Ok(name),
        None => Err(Error::internal("a ticket that is gone cannot be stored")),
    }
}

impl Store for SqlStore {
    fn entry(&self, ticket: TicketId) -> Result<Option<Entry>> {
        Ok(self
            .entries("WHERE ticket = ?", &[Text(&ticket.to_string())])?
            .pop())
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        let values = [
            Text(&entry.ticket.to_string()),
            Text(&queue_text(&entry.queue)?),
            Text(&entry.task.owner.to_string()),
            Text(&entry.task.id.to_string()),
            Text(name_of(entry.state)?),
            entry.check_at.map_or(Null, Time),
            Number(entry.round.into()),
            entry.retry_at().map_or(Null, Time),
            entry.backoff.map_or(Null, |backoff| Time(backoff.early_at)),
            Number(entry.early_tries.into()),
            entry
                .taken
                .as_ref()
                .map_or(Null, |(runner, _)| Text(runner)),
            entry.taken.as_ref().map_or(Null, |(_, at)| Time(*at)),
        ];
        self.database.run(PUT, &values)
    }

    fn remove(&self, ticket: TicketId) -> Result<()> {
        self.database.run(
            "DELETE FROM seats WHERE ticket = ?",
            &[Text(&ticket.to_string())],
        )
    }

    fn holding(&self, queue: &QueueId) -> Result<u64> {
        self.tally(queue, "")
    }

    fn backlog(&self, queue: &QueueId, owner: Owner) -> Result<u64> {
        self.tally(queue, &owner.to_string())
    }

    fn oldest_waiting(&self, queue: &QueueId, owner: Owner) -> Result<Option<Entry>> {
        let selection = "INDEXED BY in_line WHERE standing = 'waiting' AND lane = ? AND owner = ? AND retry_at IS NULL ORDER BY place LIMIT 1";
        let values = [Text(&queue_text(queue)?), Text(&owner.to_string())];
        Ok(self.entries(selection, &values)?.pop())
    }

    fn busy_queue(&self) -> Result<Option<QueueId>> {
        let query = "SELECT lane FROM seats INDEXED BY in_line WHERE standing = 'waiting' LIMIT 1";
        match self.database.row(query, &[])? {
            Some([queue]) => json::load(queue.text()?.as_bytes()).map(Some),
            None => Ok(None),
        }
    }

    fn next_checks(&self, limit: u32) -> Result<Vec<Entry>> {
        let selection = "INDEXED BY by_check WHERE check_at IS NOT NULL ORDER BY check_at LIMIT ?";
        self.entries(selection, &[Number(limit.into())])
    }

    fn next_owner(&self, queue: &QueueId) -> Result<Option<Owner>> {
        let query =
            "SELECT owner FROM rota INDEXED BY by_turn WHERE lane = ? ORDER BY place LIMIT 1";
        self.owner(query, &[Text(&queue_text(queue)?)])
    }

    fn add_owner(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        self.change_owners(ADD_OWNER, queue, owner)
    }

    fn move_to_back(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        self.change_owners(MOVE_TO_BACK, queue, owner)
    }

    fn remove_owner(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        self.change_owners(
            "DELETE FROM rota WHERE lane = ? AND owner = ?",
            queue,
            owner,
        )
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

    fn throttle(&self) -> Result<Throttle> {
        let query = "SELECT throttle FROM queue WHERE throttle IS NOT NULL";
        match self.database.row(query, &[])? {
            Some([throttle]) => json::load(throttle.text()?.as_bytes()),
            None => Ok(Throttle::default()),
        }
    }

    fn set_throttle(&self, throttle: Throttle) -> Result<()> {
        let throttle = json::save(&throttle)?.into_string();
        self.database.run(
            "UPDATE queue SET throttle = ?1 WHERE throttle IS NOT ?1",
            &[Text(&throttle)],
        )
    }

    fn holding_of(&self, owner: Owner) -> Result<u64> {
        let query = "SELECT count(*) FROM seats INDEXED BY by_check WHERE check_at IS NOT NULL AND standing = 'holding' AND owner = ?";
        self.number(query, &[Text(&owner.to_string())])
    }

    fn busy_runners(&self) -> Result<Vec<RunnerLoad>> {
        let query = "
            SELECT runner, count(*), max(taken_at) FROM seats INDEXED BY by_check
            WHERE check_at IS NOT NULL AND standing = 'holding' AND runner IS NOT NULL GROUP BY runner";
        let mut runners = Vec::new();
        for [name, open_jobs, last_seen] in self.database.rows(query, &[])? {
            runners.push(RunnerLoad {
                name: name.text()?,
                open_jobs: open_jobs.number()?,
                last_seen: last_seen.time()?,
            });
        }
        Ok(runners)
    }

    fn refused_of(&self, owner: Owner) -> Result<u64> {
        let query = "SELECT count(*) FROM seats INDEXED BY refused WHERE retry_at IS NOT NULL AND owner = ?";
        self.number(query, &[Text(&owner.to_string())])
    }

    fn next_retry(&self) -> Result<Option<Entry>> {
        let selection = "INDEXED BY by_retry WHERE retry_at IS NOT NULL ORDER BY retry_at LIMIT 1";
        Ok(self.entries(selection, &[])?.pop())
    }

    /// This one reads all that are refused. It is asked only while the agent finishes turns.
    fn oldest_refused(&self, now: Instant, except: Option<Owner>) -> Result<Option<Entry>> {
        let selection = "INDEXED BY by_retry WHERE retry_at IS NOT NULL AND early_at <= ? AND owner <> ? ORDER BY place LIMIT 1";
        let except = except.map(|owner| owner.to_string()).unwrap_or_default();
        Ok(self.entries(selection, &[Time(now), Text(&except)])?.pop())
    }
}
