//! The meters of a row of usage, in an index or in the directory. They are one column of JSON, so a
//! name costs no row.

use crate::error::Result;
use crate::json;
use crate::model::Meters;
use crate::platform::{Database, Value};

/// An agent that puts an id in each name would otherwise grow a row without end.
const MAX_NAMES: usize = 64;
/// The sum of the names that found no place. No agent's name has brackets.
const OTHER: &str = "(other)";
/// The most that every reader of JSON holds exactly.
const MAX_COUNT: u64 = (1 << 53) - 1;

pub fn add(sums: &mut Meters, more: Meters) {
    for (mut name, count) in more {
        let names = sums.len() - usize::from(sums.contains_key(OTHER));
        if names >= MAX_NAMES && !sums.contains_key(&name) {
            name = OTHER.to_owned();
        }
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(count).min(MAX_COUNT);
    }
}

/// `row` is the condition that picks one row of the table `usage`, and `key` has its values.
pub fn add_to_usage(database: &Database, row: &str, key: &[Value<'_>], more: Meters) -> Result<()> {
    let [stored] = database.one(&format!("SELECT meters FROM usage WHERE {row}"), key)?;
    let mut sums = load(stored.optional_text()?)?;
    add(&mut sums, more);
    let sums = save(&sums)?;
    let mut values = vec![Value::text_or_null(sums.as_deref())];
    values.extend_from_slice(key);
    database.run(&format!("UPDATE usage SET meters = ? WHERE {row}"), &values)
}

pub fn load(column: Option<String>) -> Result<Meters> {
    match column {
        Some(text) => json::load(text.as_bytes()),
        None => Ok(Meters::new()),
    }
}

/// With no meters, the column is null.
pub fn save(meters: &Meters) -> Result<Option<String>> {
    if meters.is_empty() {
        return Ok(None);
    }
    Ok(Some(json::save(meters)?.into_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_are_summed_and_earlier_ones_go_on() {
        let mut sums = Meters::new();
        for number in 0..1000 {
            add(
                &mut sums,
                Meters::from([("pages".into(), 3), (format!("job-{number}"), 1)]),
            );
        }
        assert_eq!((sums.len(), sums["pages"]), (MAX_NAMES + 1, 3000));
        assert_eq!(sums.values().sum::<u64>(), 4000);
    }

    #[test]
    fn a_sum_stops_at_the_largest_count() {
        let mut sums = Meters::from([("pages".into(), MAX_COUNT)]);
        add(&mut sums, Meters::from([("pages".into(), MAX_COUNT)]));
        assert_eq!(sums["pages"], MAX_COUNT);
    }
}
