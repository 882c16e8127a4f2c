//! The queries and pages of the operator's lists.

use super::{failure_code, keys};
use crate::error::{Error, Result};
use crate::http;
use crate::json::read::{self, Raw};
use crate::json::{self, Out, object};
use crate::model::time::DAY;
use crate::model::{Cursor, Digest, Instant, Span};
use crate::protocol::{View, ViewPage, ViewQuery};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

const USUAL_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

/// What a reply calls its list, and the query parameters.
fn vocabulary(view: View) -> (&'static str, &'static [&'static str]) {
    match view {
        View::Keys => ("keys", &["org", "owner", "limit", "cursor"]),
        View::Owners => ("owners", &["org", "owner", "search", "limit", "cursor"]),
        View::Agents => ("agents", &[]),
        View::Failures => (
            "failures",
            &[
                "org", "owner", "agent", "code", "from", "to", "limit", "cursor",
            ],
        ),
        View::Usage => (
            "usage",
            &["org", "owner", "agent", "from", "to", "limit", "cursor"],
        ),
    }
}

pub fn decode(view: View, query: &str) -> Result<ViewQuery> {
    let mut decoded = ViewQuery {
        view,
        limit: MAX_LIMIT,
        ..ViewQuery::default()
    };
    if view == View::Agents {
        if !query.is_empty() {
            return Err(Error::invalid(
                "This list is of all owners, and takes no parameters.",
            ));
        }
        return Ok(decoded);
    }
    refuse_empty_filters(query)?;
    let fields = http::query(query)?;
    let fields = read::object(fields.raw())?;
    // A misspelt filter would put every customer on one bill.
    fields.allow_only(vocabulary(view).1)?;
    decoded.org = fields.text("org")?;
    decoded.agent = fields.text("agent")?;
    decoded.owner = fields
        .get("owner", super::owner_field)?
        .map(|owner| owner.to_string());
    decoded.code = fields.get("code", failure_code)?;
    decoded.search = fields.text("search")?;
    let (from, to) = (
        fields.get("from", first_moment)?,
        fields.get("to", last_moment)?,
    );
    if view == View::Usage {
        let day = |at: Instant| at.to_rfc3339().chars().take("YYYY-MM-DD".len()).collect();
        (decoded.from, decoded.to) = (from.map(day), to.map(day));
    } else {
        (decoded.since, decoded.until) = (from, to);
    }
    if to.is_some() && (&decoded.to, decoded.until) < (&decoded.from, decoded.since) {
        return Err(Error::invalid("must not be before from").at("to"));
    }
    let limit = fields.get("limit", |raw| read::count_within(raw, 1..=MAX_LIMIT))?;
    decoded.limit = limit.unwrap_or(USUAL_LIMIT);
    if let Some(given) = Cursor::read(&fields, "cursor")? {
        decoded.after = Some(position(&decoded, &given.text).ok_or_else(|| given.foreign())?);
    }
    Ok(decoded)
}

/// An unset variable would put every customer on one bill. An empty `cursor` is only the first page.
fn refuse_empty_filters(query: &str) -> Result<()> {
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if value.trim().is_empty() && !read::is_among(&name, &["limit", "cursor"]) {
            return Err(Error::invalid("is empty; give it a value, or leave it out").at(&name));
        }
    }
    Ok(())
}

/// A day in UTC, or a time.
pub fn first_moment(raw: &Raw) -> Result<Instant> {
    moment(raw, Span::ZERO)
}

fn last_moment(raw: &Raw) -> Result<Instant> {
    moment(raw, DAY - Span::millis(1))
}

fn moment(raw: &Raw, time_of_day: Span) -> Result<Instant> {
    let text = read::string(raw)?;
    Instant::parse(&format!("{text}T00:00:00Z"))
        .map(|midnight| midnight + time_of_day)
        .or_else(|| Instant::parse(&text))
        .ok_or_else(|| Error::invalid("must be a day, such as 2030-01-31, or an RFC 3339 time"))
}

/// It grants nothing. Its check turns one that is cut short, or from another list, into a clear error.
fn cursor(query: &ViewQuery, position: &str) -> String {
    let [since, until] = [query.since, query.until].map(|at| at.map(Instant::to_rfc3339));
    let filters = [
        &query.org,
        &query.agent,
        &query.from,
        &query.to,
        &query.owner,
        &query.code,
        &query.search,
        &since,
        &until,
    ];
    let mut parts = vec![vocabulary(query.view).0.as_bytes(), position.as_bytes()];
    parts.extend(filters.map(|filter| filter.as_deref().unwrap_or("").as_bytes()));
    let check = Digest::of("admin cursor", &parts);
    URL_SAFE_NO_PAD.encode([check.bytes(), position.as_bytes()].concat())
}

fn position(query: &ViewQuery, given: &str) -> Option<String> {
    let bytes = URL_SAFE_NO_PAD.decode(given).ok()?;
    let (_check, position) = bytes.split_first_chunk::<16>()?;
    let position = str::from_utf8(position).ok()?;
    (cursor(query, position) == given).then(|| position.to_owned())
}

pub fn encode(query: &ViewQuery, page: ViewPage) -> Result<Out<'static>> {
    let mut items = Vec::new();
    for item in page.items {
        items.push(match query.view {
            View::Keys => keys::encode(json::load(item.text().as_bytes())?),
            _ => Out::from(item),
        });
    }
    let next_cursor = match &page.next {
        Some(position) => Out::from(cursor(query, position)),
        None => Out::NULL,
    };
    let (name, _) = vocabulary(query.view);
    Ok(object! { name: Out::list(items), "next_cursor": next_cursor })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_whole_and_for_its_own_list_only() {
        let given = cursor(&decode(View::Usage, "org=acme").unwrap(), "2030-01-01 a b");
        let next = decode(View::Usage, &format!("org=acme&limit=5&cursor={given}"));
        assert_eq!(next.unwrap().after.unwrap(), "2030-01-01 a b");
        assert!(decode(View::Failures, &format!("org=acme&cursor={given}")).is_err());
        assert!(decode(View::Usage, &format!("agent=acme&cursor={given}")).is_err());
        for length in 1..given.len() {
            assert!(
                decode(
                    View::Usage,
                    &format!("org=acme&cursor={}", &given[..length])
                )
                .is_err()
            );
        }
    }

    #[test]
    fn days_are_in_utc_and_in_order() {
        let query = decode(
            View::Usage,
            "from=2030-01-31&to=2030-02-01T00:30:00%2B01:00&cursor=",
        )
        .unwrap();
        assert_eq!(
            (query.from.unwrap(), query.to.unwrap()),
            ("2030-01-31".into(), "2030-01-31".into())
        );
        for bad in [
            "from=2030-02-30",
            "to=soon",
            "from=2030-01-02&to=2030-01-01",
            "orgs=acme",
            "org=",
            "limit=0",
        ] {
            assert_eq!(
                decode(View::Usage, bad).unwrap_err().kind.status(),
                400,
                "{bad}"
            );
        }
    }
}
