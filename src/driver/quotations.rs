//! Finds where an agent's reason quotes its user, so that the log can do without those words.

use hashlink::LinkedHashMap;
use std::ops::Range;

/// A run of this many bytes that a cause shares with the user's message is taken to be a quotation.
const RUN_BYTES: usize = 16;
/// A shorter message cannot be told from the cause's own words.
const SHORTEST_MESSAGE_BYTES: usize = 8;
/// Servers quote the start of what they refuse.
const SEARCHED_BYTES: usize = 64 * 1024;

pub struct Quotations<'a> {
    cause: &'a str,
    /// For each run in the cause, from its first place to the end of its last.
    runs: LinkedHashMap<u128, Range<usize>>,
    /// For each byte of the cause.
    is_quoted: Vec<bool>,
}

impl<'a> Quotations<'a> {
    pub fn in_cause(cause: &'a str) -> Self {
        let mut places = LinkedHashMap::new();
        for (start, run) in runs(cause).enumerate() {
            places.entry(run).or_insert(start..start).end = start + RUN_BYTES;
        }
        Self {
            cause,
            runs: places,
            is_quoted: vec![false; cause.len()],
        }
    }

    /// Marks everything from the first quotation of `said` to the end of the last.
    pub fn find(&mut self, said: &str) {
        if let Some(quoted) = self
            .extent_of(said)
            .and_then(|extent| self.is_quoted.get_mut(extent))
        {
            quoted.fill(true);
        }
    }

    fn extent_of(&self, said: &str) -> Option<Range<usize>> {
        if said.len() < SHORTEST_MESSAGE_BYTES {
            return None;
        }
        if said.len() < RUN_BYTES {
            return Some(self.cause.find(said)?..self.cause.rfind(said)? + said.len());
        }
        runs(said)
            .take(SEARCHED_BYTES)
            .filter_map(|run| self.runs.get(&run).cloned())
            .reduce(|one, other| one.start.min(other.start)..one.end.max(other.end))
    }

    /// The cause, with a mark in place of each stretch that was found.
    pub fn left_out(&self) -> String {
        let mut rest = String::new();
        let mut was_quoted = false;
        for (start, character) in self.cause.char_indices() {
            let marks = self.is_quoted.get(start..start + character.len_utf8());
            let is_quoted = marks.is_some_and(|marks| marks.contains(&true));
            if !is_quoted {
                rest.push(character);
            } else if !was_quoted {
                rest.push_str("[message]");
            }
            was_quoted = is_quoted;
        }
        rest
    }
}

fn runs(text: &str) -> impl Iterator<Item = u128> {
    text.as_bytes()
        .array_windows::<RUN_BYTES>()
        .map(|run| u128::from_le_bytes(*run))
}

#[cfg(test)]
mod tests {
    use super::Quotations;

    fn without(cause: &str, parts: &[&str]) -> String {
        let mut quotations = Quotations::in_cause(cause);
        for said in parts {
            quotations.find(said);
        }
        quotations.left_out()
    }

    #[test]
    fn a_quotation_goes_and_the_reason_around_it_stays() {
        let said = ["Mein Konto läuft auf die Nummer 12345, bitte prüfen"];
        let cause = "Cannot process 'Konto läuft auf die Nummer 123…': too long";
        assert_eq!(
            without(cause, &said),
            "Cannot process '[message]…': too long"
        );
        assert_eq!(without("Out of quota.", &said), "Out of quota.");
    }

    #[test]
    fn each_part_goes_unless_it_is_too_short_to_tell() {
        let parts = ["PIN 1234", "and", "the door is at the back"];
        let cause = "Got PIN 1234 and the door is at the back.";
        assert_eq!(without(cause, &parts), "Got [message] and [message].");
    }
}
