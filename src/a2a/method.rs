//! The eleven operations, and the two versions.

use crate::error::{Kind, Result, excerpt};
use crate::model::Protocol;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetWebhook,
    GetWebhook,
    ListWebhooks,
    DeleteWebhook,
    ExtendedCard,
}

impl Method {
    /// The commonest first.
    const ALL: [Self; 11] = [
        Self::Get,
        Self::Send,
        Self::Stream,
        Self::List,
        Self::Cancel,
        Self::Subscribe,
        Self::SetWebhook,
        Self::GetWebhook,
        Self::ListWebhooks,
        Self::DeleteWebhook,
        Self::ExtendedCard,
    ];

    /// No name is in both versions, so a name also tells the version.
    pub fn parse(name: &str) -> Option<(Self, Protocol)> {
        for method in Self::ALL {
            if name == method.name(Protocol::V1) {
                return Some((method, Protocol::V1));
            }
            // 0.3 cannot list tasks.
            if name == method.name(Protocol::V03) && method != Self::List {
                return Some((method, Protocol::V03));
            }
        }
        None
    }

    pub fn name(self, protocol: Protocol) -> &'static str {
        let (v1, v03) = match self {
            Self::Get => ("GetTask", "tasks/get"),
            Self::Send => ("SendMessage", "message/send"),
            Self::Stream => ("SendStreamingMessage", "message/stream"),
            Self::List => ("ListTasks", "tasks/list"),
            Self::Cancel => ("CancelTask", "tasks/cancel"),
            Self::Subscribe => ("SubscribeToTask", "tasks/resubscribe"),
            Self::SetWebhook => (
                "CreateTaskPushNotificationConfig",
                "tasks/pushNotificationConfig/set",
            ),
            Self::GetWebhook => (
                "GetTaskPushNotificationConfig",
                "tasks/pushNotificationConfig/get",
            ),
            Self::ListWebhooks => (
                "ListTaskPushNotificationConfigs",
                "tasks/pushNotificationConfig/list",
            ),
            Self::DeleteWebhook => (
                "DeleteTaskPushNotificationConfig",
                "tasks/pushNotificationConfig/delete",
            ),
            Self::ExtendedCard => ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
        };
        match protocol {
            Protocol::V1 => v1,
            Protocol::V03 => v03,
        }
    }
}

/// Reads an `A2A-Version`. Only major and minor count, and an empty one is absent.
pub fn protocol(version: Option<&str>) -> Result<Option<Protocol>> {
    let Some(version) = version else {
        return Ok(None);
    };
    let mut numbers = version.trim().split('.');
    match (numbers.next(), numbers.next()) {
        (Some(""), None) => Ok(None),
        (Some("1"), Some("0") | None) => Ok(Some(Protocol::V1)),
        (Some("0"), Some("3")) => Ok(Some(Protocol::V03)),
        _ => Err(Kind::UnsupportedVersion.because(format!(
            "A2A-Version {} is not supported; use 1.0 or 0.3.",
            excerpt(version, 20)
        ))),
    }
}
