//! Another server's error: its words, and what its code says about trying again.

use crate::json::read::{self, Object, Raw};
use crate::model::{FailureCode, Fault};

/// More than a failure shows, so that a secret is concealed before it can be cut in two.
const MAX_WORDS_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    /// A 429 or a 503, said after the status 200.
    Busy,
    /// OpenAI's is used up. Others give this code to a rate limit, and say when to come back.
    Quota,
    /// A shorter request may be taken.
    TooLong,
    /// No wait will help.
    Spent,
}

/// The codes that model providers document.
const CODES: [(&str, Meaning); 24] = [
    // OpenAI
    ("rate_limit_exceeded", Meaning::Busy),
    ("server_is_overloaded", Meaning::Busy),
    ("slow_down", Meaning::Busy),
    ("insufficient_quota", Meaning::Quota),
    ("context_length_exceeded", Meaning::TooLong),
    ("api_key_spend_limit_exceeded", Meaning::Spent),
    ("billing_hard_limit_reached", Meaning::Spent),
    ("billing_not_active", Meaning::Spent),
    ("credit_balance_exhausted", Meaning::Spent),
    ("organization_spend_limit_exceeded", Meaning::Spent),
    ("organization_usage_limit_exceeded", Meaning::Spent),
    ("project_spend_limit_exceeded", Meaning::Spent),
    // Anthropic
    ("overloaded_error", Meaning::Busy),
    ("rate_limit_error", Meaning::Busy),
    ("request_too_large", Meaning::TooLong),
    ("billing_error", Meaning::Spent),
    ("enforced_spend_limit_reached", Meaning::Spent),
    // Workers AI
    ("3040", Meaning::Busy),
    ("3036", Meaning::Spent),
    ("4006", Meaning::Spent),
    // llama.cpp, LiteLLM and Moonshot
    ("unavailable_error", Meaning::Busy),
    ("exceed_context_size_error", Meaning::TooLong),
    ("budget_exceeded", Meaning::Spent),
    ("exceeded_current_quota_error", Meaning::Spent),
];

/// OpenAI gives this the code of a rate limit, though the request alone is over a minute's tokens.
const OVER_RATE_LIMIT: &str = "Request too large";

/// 529 is Anthropic's "overloaded".
fn means_away(status: u16) -> bool {
    matches!(status, 429 | 503 | 529) || means_cut_off(status)
}

/// A gateway has found nothing behind it. Those above 520 are Cloudflare's.
pub(super) fn means_cut_off(status: u16) -> bool {
    matches!(status, 502 | 521..=523 | 530)
}

#[derive(Debug, Default, PartialEq)]
pub struct Reason {
    words: String,
    codes: Vec<String>,
    /// All of it, if it is JSON that may say more than its words.
    json: Option<String>,
}

impl Reason {
    /// Of a body that is not JSON only the first line counts: the others may be a stack trace.
    pub fn in_body(body: &[u8]) -> Self {
        if let Ok(json) = read::document(body, read::MAX_DEPTH) {
            return Self::in_json(json);
        }
        let text = Fault::sample_of(body);
        Self {
            words: text.lines().next().unwrap_or_default().into(),
            ..Self::default()
        }
    }

    /// Model APIs put it in `error`, Cloudflare's in `errors`, and Google's wraps all in a list.
    pub fn in_json(json: &Raw) -> Self {
        let first = |list| read::list(list, Ok).ok()?.first().copied();
        let body = first(json).unwrap_or(json);
        let outer = read::object(body).unwrap_or(Object::EMPTY);
        let error = outer.raw("error").or_else(|| first(outer.raw("errors")?));
        let inner = read::object(error.unwrap_or(body)).unwrap_or(Object::EMPTY);
        let details = inner
            .loose("details", read::object)
            .unwrap_or(Object::EMPTY);

        let said = [
            read::string(error.unwrap_or(body)).ok(),
            inner
                .loose_text("message")
                .or_else(|| outer.loose_text("message")),
            outer.loose_text("detail"),
        ];
        let said: Vec<_> = said.iter().flatten().map(|words| kept(words)).collect();
        let codes = [
            details.loose_text("error_code"),
            inner
                .loose_text("code")
                .or_else(|| outer.loose_text("code")),
            inner.loose_text("type"),
        ];
        let is_nested = |(_, value): (_, &Raw)| value.get().starts_with(['[', '{']);
        let is_plain =
            outer.has("error") && inner.has("message") && !inner.members().any(is_nested);
        let mut words = said.join(": ");
        if let Some(field) = inner.loose_text("param") {
            words += &format!(" (in {})", kept(&field));
        }
        Self {
            words,
            codes: codes
                .iter()
                .flatten()
                .map(|code| kept(code).into())
                .collect(),
            json: (!is_plain).then(|| kept(json.get()).into()),
        }
    }

    /// The server's words and its code. Empty if it gave nothing.
    pub fn text(&self) -> String {
        match self.codes.first() {
            _ if self.words.is_empty() => self.json.clone().unwrap_or_default(),
            Some(code) if !self.words.contains(code) => format!("{} ({code})", self.words),
            Some(_) | None => self.words.clone(),
        }
    }

    /// The same for a request that was refused as invalid. Which field is meant may stand anywhere.
    pub fn whole_text(&self) -> String {
        self.json.clone().unwrap_or_else(|| self.text())
    }

    /// For an error that came after the status 200.
    pub fn as_fault(&self, message: String) -> Fault {
        let is_away = |code: &String| code.parse().is_ok_and(means_away);
        let is_away = self.meaning() == Some(Meaning::Busy) || self.codes.iter().any(is_away);
        let fault = self.for_status(if is_away { 503 } else { 500 }, false, message);
        if is_away {
            return fault;
        }
        Fault {
            code: FailureCode::AgentError,
            ..fault
        }
    }

    /// What it means for the task, in a reply that may have had a `Retry-After`.
    pub fn for_status(&self, status: u16, has_retry_after: bool, message: String) -> Fault {
        let blames_request = match (self.meaning(), status) {
            (Some(Meaning::Spent), _) => false,
            (Some(Meaning::Quota), _) if !has_retry_after => false,
            (Some(Meaning::TooLong), _) | (_, 400 | 413 | 422) => true,
            _ if means_away(status) => {
                return Fault {
                    is_cut_off: means_cut_off(status),
                    ..Fault::away(message)
                };
            }
            (_, 408 | 500..) => return Fault::passing(message),
            _ => false,
        };
        Fault {
            blames_request,
            ..Fault::lasting(FailureCode::AgentError, message)
        }
    }

    /// The gravest, since a precise code often stands beside a general one.
    fn meaning(&self) -> Option<Meaning> {
        if self.words.starts_with(OVER_RATE_LIMIT) {
            return Some(Meaning::TooLong);
        }
        let is_given =
            |code: &str| self.words == code || self.codes.iter().any(|given| given == code);
        let given = CODES.iter().filter(|(code, _)| is_given(code));
        given.map(|(_, meaning)| *meaning).max()
    }
}

fn kept(words: &str) -> &str {
    let (start, _) = words.split_at(words.floor_char_boundary(MAX_WORDS_BYTES));
    start.trim()
}

#[cfg(test)]
mod tests {
    use super::Reason;

    #[test]
    fn each_providers_words_and_code_are_found() {
        let bodies = [
            (
                r#"{"error":{"message":"No funds.","code":"insufficient_quota"}}"#,
                "No funds. (insufficient_quota)",
                true,
            ),
            (
                r#"{"errors":[{"code":4006,"message":"Used up"}],"success":false}"#,
                "Used up (4006)",
                true,
            ),
            (
                r#"[{"error":{"code":429,"message":"Slow"}}]"#,
                "Slow (429)",
                false,
            ),
            (
                r#"{"error":"Forbidden","message":"Not here"}"#,
                "Forbidden: Not here",
                false,
            ),
            (
                r#"{"detail":[{"loc":["body","x"]}]}"#,
                r#"{"detail":[{"loc":["body","x"]}]}"#,
                false,
            ),
            (
                "Too many requests\n  at handler.js:7",
                "Too many requests",
                false,
            ),
        ];
        for (body, text, is_final) in bodies {
            let reason = Reason::in_body(body.as_bytes());
            let fault = reason.for_status(429, false, reason.text());
            assert_eq!(
                (fault.message.as_str(), fault.is_lasting()),
                (text, is_final)
            );
        }
    }
}
