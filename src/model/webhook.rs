//! Where a caller wants a task's changes posted.

use serde::{Deserialize, Serialize};

/// A version of A2A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Protocol {
    #[serde(rename = "1.0")]
    V1,
    #[serde(rename = "0.3")]
    V03,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    /// Empty until the task records it, where the caller gave none.
    pub id: String,
    pub url: String,
    /// The version that it was registered in, which is what its receiver understands.
    pub protocol: Protocol,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schemes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

impl Webhook {
    /// With no id it is the task's default webhook, which has the task's.
    pub fn default_id(&mut self, task: super::TaskId) {
        if self.id.is_empty() {
            self.id = task.to_string();
        }
    }

    pub fn without_secrets(&self) -> Self {
        Self {
            token: None,
            credentials: None,
            ..self.clone()
        }
    }
}
