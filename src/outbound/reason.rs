//! Finds the reason in another server's error. Each wraps it in its own way.

use crate::json::read::{self, Object, Raw};
use crate::model::{FailureCode, Fault};

const WRAPPERS: [&str; 7] = [
    "error",
    "errors",
    "message",
    "detail",
    "msg",
    "error_description",
    "reason",
];
const MAX_WRAPPINGS: u32 = 4;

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
            words: Some(line.to_owned()),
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
        self.codes.extend(fields.loose_text("code"));
        self.codes.extend(fields.loose_text("type"));
    }

    fn add_words(&mut self, words: &str) {
        match &mut self.words {
            _ if words.is_empty() => {}
            None => self.words = Some(words.to_owned()),
            Some(earlier) if earlier.contains(words) => {}
            Some(earlier) => earlier.extend([": ", words]),
        }
    }

    /// For an error that came after the status 200. A gateway puts the status that it got in its code.
    pub fn as_fault(&self, message: String) -> Fault {
        let fault = Fault::lasting(FailureCode::AgentError, message);
        if self.is_quota() {
            fault
        } else if self
            .codes
            .iter()
            .any(|code| code.parse().is_ok_and(means_away))
        {
            fault.waited_out()
        } else {
            fault.retried()
        }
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

#[cfg(test)]
mod tests {
    use super::Reason;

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
}
