//! Knows another server's error, and finds the reason in it. Each wraps it in its own way.

use crate::json::read::{self, Object, Raw};
use crate::model::{FailureCode, Fault};

const WRAPPERS: [&str; 8] = [
    "error",
    "errors",
    "error_message",
    "message",
    "detail",
    "msg",
    "error_description",
    "reason",
];
const MAX_WRAPPINGS: u32 = 4;
/// An error is copied several times on its way into a task.
const MAX_WORDS_BYTES: usize = 64 * 1024;
const MAX_CODE_BYTES: usize = 256;

/// The codes by which model servers say that no wait will help. 3036 is Workers AI's daily allocation.
const QUOTA_CODES: [&str; 8] = [
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_not_active",
    "exceeded_current_quota_error",
    "insufficient_balance",
    "insufficient_credits",
    "budget_exceeded",
    "3036",
];

/// The codes that stand for a 429 or a 503 once the status 200 has been sent.
const AWAY_CODES: [&str; 4] = [
    "overloaded",
    "rate_limit",
    "too_many_requests",
    "unavailable",
];
/// The fields in which a body repeats an HTTP status.
const CODE_FIELDS: [&str; 3] = ["code", "status", "status_code"];
const FAILED_STATUSES: [&str; 11] = [
    "error",
    "fail",
    "failed",
    "failure",
    "rejected",
    "denied",
    "canceled",
    "cancelled",
    "timeout",
    "incomplete",
    "partial",
];

/// 529 is Anthropic's "overloaded". The others above 520 are Cloudflare's, for an origin that is down.
pub fn means_away(status: u16) -> bool {
    matches!(status, 429 | 502 | 503 | 521..=523 | 529 | 530)
}

#[derive(Debug, Default, PartialEq)]
pub struct Reason {
    words: Option<String>,
    codes: Vec<String>,
}

impl Reason {
    /// Whether JSON that came with a good status says that the call failed.
    pub fn is_given_in(fields: &Object<'_>) -> bool {
        let has_failed = fields
            .loose_text("status")
            .is_some_and(|status| read::is_among(&status, &FAILED_STATUSES));
        has_failed
            || Self::denies_success(fields)
            || Self::numeric_codes(fields).any(|code| (400..600).contains(&code))
            || fields.members().any(|(name, value)| is_error(name, value))
    }

    pub fn denies_success(fields: &Object<'_>) -> bool {
        ["success", "ok"].iter().any(|name| {
            fields.loose(name, read::boolean) == Some(false)
                || fields.loose(name, read::count) == Some(0)
        })
    }

    pub fn numeric_codes(fields: &Object<'_>) -> impl Iterator<Item = i64> {
        CODE_FIELDS
            .iter()
            .filter_map(|name| fields.raw(name)?.get().trim_matches('"').parse().ok())
    }

    /// A page of HTML says nothing that its status does not, and the lines after the first may be a stack trace.
    pub fn in_body(body: &[u8]) -> Self {
        if let Ok(json) = read::document(body, read::MAX_DEPTH) {
            return Self::in_json(json);
        }
        let text = String::from_utf8_lossy(body);
        let Some(line) = text.trim().lines().next() else {
            return Self::default();
        };
        if line.starts_with(['<', '{']) || line.contains(char::REPLACEMENT_CHARACTER) {
            return Self::default();
        }
        Self {
            words: Some(kept_words(line).to_owned()),
            codes: Vec::new(),
        }
    }

    pub fn in_json(json: &Raw) -> Self {
        let mut reason = Self::default();
        reason.search(json, 0);
        reason
    }

    fn search(&mut self, json: &Raw, depth: u32) {
        if depth > MAX_WRAPPINGS {
            return;
        }
        if let Ok(text) = read::string(json) {
            self.add_words(text.trim());
        } else if let Ok(fields) = read::object(json) {
            self.search_fields(&fields, depth);
        } else if let Ok(items) = read::list(json, Ok)
            && let Some(first) = items.first()
        {
            self.search(first, depth + 1);
        }
    }

    fn search_fields(&mut self, fields: &Object<'_>, depth: u32) {
        for name in WRAPPERS {
            if let Some(inner) = fields.raw(name) {
                self.search(inner, depth + 1);
            }
        }
        for name in ["code", "type"] {
            let code = fields.loose_text(name);
            self.codes
                .extend(code.filter(|code| code.len() <= MAX_CODE_BYTES));
        }
        self.codes
            .extend(Self::numeric_codes(fields).map(|code| code.to_string()));
    }

    fn add_words(&mut self, words: &str) {
        let words = kept_words(words);
        match &mut self.words {
            _ if words.is_empty() => {}
            None => self.words = Some(words.to_owned()),
            Some(earlier) if earlier.len() >= MAX_WORDS_BYTES || earlier.contains(words) => {}
            Some(earlier) => earlier.extend([": ", words]),
        }
    }

    /// For an error that came after the status 200.
    pub fn as_fault(&self, message: String) -> Fault {
        let fault = Fault::lasting(FailureCode::AgentError, message);
        if self.is_quota() {
            fault
        } else if self.codes.iter().any(|code| is_away_code(code)) {
            fault.waited_out()
        } else {
            fault.retried()
        }
    }

    pub fn has_words(&self) -> bool {
        self.words.is_some()
    }

    pub fn is_quota(&self) -> bool {
        let mut signs = self.codes.iter().chain(&self.words);
        signs.any(|sign| QUOTA_CODES.iter().any(|code| read::same_name(code, sign)))
    }

    /// The server's words, then its code. Empty if it gave neither.
    pub fn text(&self) -> String {
        match (&self.words, self.codes.first()) {
            (Some(words), Some(code)) if !words.contains(code) => format!("{words} ({code})"),
            (Some(text), _) | (None, Some(text)) => text.clone(),
            (None, None) => String::new(),
        }
    }
}

/// As much of an error's text as is kept. It ends in no run of ASCII that has been cut, since part of a
/// secret would not be known for one.
pub fn kept_words(words: &str) -> &str {
    if words.len() <= MAX_WORDS_BYTES {
        return words;
    }
    let (start, _) = words.split_at(words.floor_char_boundary(MAX_WORDS_BYTES));
    start
        .trim_end_matches(|character: char| character.is_ascii_graphic())
        .trim_end()
}

/// Such as `error`, `errorMessage` or `isError`. A number under a longer name is a measure, as
/// `error_rate` is, unless it is a code.
fn is_error(name: &str, value: &Raw) -> bool {
    let name = name.to_ascii_lowercase();
    if !name.contains("error") || name.ends_with("url") || says_no_error(value) {
        return false;
    }
    if let Ok(fields) = read::object(value) {
        return !fields.members().all(|(_, value)| says_no_error(value));
    }
    let is_number = value
        .get()
        .starts_with(|first: char| first == '-' || first.is_ascii_digit());
    !is_number || name == "error" || name.ends_with("code")
}

fn says_no_error(value: &Raw) -> bool {
    let word = value.get().trim_matches('"');
    read::is_nothing(value)
        || read::is_among(word, &["null", "none", "false", "0", "ok", "success"])
}

/// A gateway puts the status that it got in its code.
fn is_away_code(code: &str) -> bool {
    let code = code.to_ascii_lowercase();
    code.parse().is_ok_and(means_away) || AWAY_CODES.iter().any(|away| code.contains(away))
}

#[cfg(test)]
mod tests {
    use super::{MAX_WORDS_BYTES, Reason, kept_words};

    #[test]
    fn the_reason_is_found_however_it_is_wrapped() {
        let bodies = [
            (
                r#"{"error":{"message":"No funds.","code":"insufficient_quota"}}"#,
                "No funds. (insufficient_quota)",
                true,
            ),
            (
                r#"{"errors":[{"code":3036,"message":"Used up"}],"success":false}"#,
                "Used up (3036)",
                true,
            ),
            (
                r#"{"error":"Forbidden","message":"Not in this region"}"#,
                "Forbidden: Not in this region",
                false,
            ),
            (
                r#"{"detail":[{"msg":"Field required"}]}"#,
                "Field required",
                false,
            ),
            (
                "Too many requests\n  at handler.js:7",
                "Too many requests",
                false,
            ),
            ("<html>Bad gateway</html>", "", false),
        ];
        for (body, text, is_quota) in bodies {
            let reason = Reason::in_body(body.as_bytes());
            assert_eq!(
                (reason.text().as_str(), reason.is_quota()),
                (text, is_quota)
            );
        }
    }

    #[test]
    fn a_long_error_is_cut_in_no_secret() {
        let secret = "sk-0123456789abcdefghijklmnopqrstuvwxyz";
        for padding in [" ", "y", "é"] {
            let before = padding.repeat((MAX_WORDS_BYTES - 30) / padding.len());
            let said = format!("Error: {before}{secret}");
            assert!(!kept_words(&said).contains("sk-"));
        }
        let unspaced = format!("Error: {}", "誤".repeat(30_000));
        assert!(kept_words(&unspaced).len() > MAX_WORDS_BYTES - 3);
    }
}
