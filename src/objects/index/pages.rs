//! A page of an owner's list. It costs about its own rows however many tasks there are: each pair of
//! agent and state is one range of one index, and keeps its own total. Only a total since some time is
//! counted, since to keep one would cost each task a write, which is priced as a thousand reads.

use crate::error::Result;
use crate::model::{CallerKey, Credential, Filter, Instant, Nonce, TaskId};
use crate::platform::Value::{Number, Text, Time};
use crate::platform::{Database, Value};
use crate::protocol::{Found, Listed, Position};
use std::borrow::Cow;
use std::cmp::Reverse;

/// Where a list's ranges are. In each query `?1` is the context, and `?2` the credential to leave out.
struct Source {
    totals: Cow<'static, str>,
    tasks: Cow<'static, str>,
}

const OWNER: Source = Source {
    totals: Cow::Borrowed("totals WHERE ?1 IS NULL"),
    tasks: Cow::Borrowed("tasks INDEXED BY by_state WHERE ?1 IS NULL"),
};

const CONTEXT: Source = Source {
    totals: Cow::Borrowed("context_totals WHERE context = ?1"),
    tasks: Cow::Borrowed("tasks INDEXED BY by_long_context WHERE context = ?1 AND place > 16"),
};

/// Only an owner whose users list their own tasks pays for it.
const BY_CALLER: &str =
    "CREATE INDEX IF NOT EXISTS by_caller ON tasks (caller, agent, state, status_at)";

const START_OF_CONTEXT: &str = "
    SELECT status_at, id, nonce, agent, state FROM tasks INDEXED BY by_context
    WHERE context = ?1 AND place <= 16 AND credential IS NOT ?2";

/// The tasks of one agent in one state.
struct Range {
    agent: String,
    state: String,
    total: u64,
}

pub struct Page<'a> {
    pub database: &'a Database,
    pub filter: &'a Filter,
    pub after: Option<Position>,
    pub limit: usize,
    /// Whose tasks it leaves out.
    pub hidden: Option<Credential>,
}

impl Page<'_> {
    pub fn read(&self) -> Result<Found> {
        let context = self.filter.context.map(|context| context.to_string());
        let scope = [
            Value::text_or_null(context.as_deref()),
            Value::text_or_null(self.hidden.map(Credential::name)),
        ];
        let mut found = Found::default();
        let mut source = OWNER;
        if let Some(caller) = self.filter.caller {
            self.database.run(BY_CALLER, &[])?;
            source = Source::of_caller(caller);
        } else if context.is_some() {
            found = self.start_of_context(scope)?;
            source = CONTEXT;
        }
        for range in self.ranges(&source, scope)? {
            // What is older than a full page has no place on it.
            let last = found.tasks.get(self.limit.saturating_sub(1));
            let since = last.map_or(self.filter.changed_since, |last| last.position.status_at);
            found
                .tasks
                .extend(self.newest(&source, scope, &range, since)?);
            self.trim(&mut found.tasks);
            found.total += self.total(&source, scope, &range)?;
        }
        Ok(found)
    }

    fn trim(&self, tasks: &mut Vec<Listed>) {
        tasks.sort_unstable_by_key(|task| Reverse(task.position));
        tasks.truncate(self.limit);
    }

    fn admits(&self, agent: &String, state: &str) -> bool {
        let Filter { agents, states, .. } = self.filter;
        agents.as_ref().is_none_or(|agents| agents.contains(agent))
            && states.iter().any(|wanted| wanted.name() == state)
    }

    fn start_of_context(&self, scope: [Value<'_>; 2]) -> Result<Found> {
        let mut found = Found::default();
        for [status_at, id, nonce, agent, state] in self.database.rows(START_OF_CONTEXT, &scope)? {
            let task = Listed::new(
                status_at.time()?,
                TaskId(id.digest()?),
                Nonce(nonce.digest()?),
            );
            if !self.admits(&agent.text()?, &state.text()?)
                || task.position.status_at < self.filter.changed_since
            {
                continue;
            }
            found.total += 1;
            if self.after.is_none_or(|after| task.position < after) {
                found.tasks.push(task);
            }
        }
        self.trim(&mut found.tasks);
        Ok(found)
    }

    /// Those that the filter lets through, the largest first.
    fn ranges(&self, Source { totals, .. }: &Source, scope: [Value<'_>; 2]) -> Result<Vec<Range>> {
        let query = format!(
            "SELECT agent, state, sum(total) FROM {totals} AND total > 0 AND credential IS NOT ?2 GROUP BY agent, state"
        );
        let mut ranges = Vec::new();
        for [agent, state, total] in self.database.rows(&query, &scope)? {
            ranges.push(Range {
                agent: agent.text()?,
                state: state.text()?,
                total: total.number()?,
            });
        }
        ranges.retain(|range| self.admits(&range.agent, &range.state));
        ranges.sort_by_key(|range| Reverse(range.total));
        Ok(ranges)
    }

    fn newest(
        &self,
        source: &Source,
        [context, hidden]: [Value<'_>; 2],
        range: &Range,
        since: Instant,
    ) -> Result<Vec<Listed>> {
        let query = format!(
            "SELECT status_at, id, nonce FROM {} AND status_at >= ?5 AND (status_at, id) < (?6, ?7)
            ORDER BY status_at DESC, id DESC LIMIT ?8",
            source.range()
        );
        let after_id = self
            .after
            .map_or(String::new(), |after| after.id.to_string());
        let values = [
            context,
            hidden,
            Text(&range.agent),
            Text(&range.state),
            Time(since),
            Time(self.after.map_or(Instant::NEVER, |after| after.status_at)),
            Text(&after_id),
            Number(self.limit as u64),
        ];
        listed(self.database, &query, &values)
    }

    /// No total is kept by time, so the later tasks are counted, unless the earlier are few.
    fn total(
        &self,
        source: &Source,
        [context, hidden]: [Value<'_>; 2],
        range: &Range,
    ) -> Result<u64> {
        if self.filter.changed_since == Instant::EPOCH {
            return Ok(range.total);
        }
        let count = |side: &str, most: u64| {
            let query = format!(
                "SELECT count(*) FROM (SELECT 1 FROM {} AND status_at {side} ?5 LIMIT ?6)",
                source.range()
            );
            let values = [
                context,
                hidden,
                Text(&range.agent),
                Text(&range.state),
                Time(self.filter.changed_since),
                Number(most),
            ];
            let [count] = self.database.one(&query, &values)?;
            count.number()
        };
        let few = self.limit as u64;
        let older = count("<", few)?;
        if older < few {
            return Ok(range.total - older);
        }
        count(">=", range.total)
    }
}

impl Source {
    /// No totals are kept for one caller, so a page reads a row for each of their tasks.
    fn of_caller(caller: CallerKey) -> Self {
        let tasks = format!(
            "tasks INDEXED BY by_caller WHERE caller = '{caller}' AND context = coalesce(?1, context)"
        );
        Self {
            totals: format!(
                "(SELECT agent, state, credential, 1 AS total FROM {tasks}) WHERE true"
            )
            .into(),
            tasks: tasks.into(),
        }
    }

    /// That of the agent `?3` and the state `?4`.
    fn range(&self) -> String {
        format!(
            "{} AND credential IS NOT ?2 AND agent = ?3 AND state = ?4",
            self.tasks
        )
    }
}

pub fn listed(database: &Database, query: &str, values: &[Value<'_>]) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for [status_at, id, nonce] in database.rows(query, values)? {
        listed.push(Listed::new(
            status_at.time()?,
            TaskId(id.digest()?),
            Nonce(nonce.digest()?),
        ));
    }
    Ok(listed)
}
