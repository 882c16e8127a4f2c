//! The parameters of a send.

use super::View;
use super::decode::{self, Allowance};
use crate::error::{Error, Result};
use crate::json::read::{self, Object, Raw};
use crate::model::{MAX_WISH_BYTES, Message, Protocol, Role, Submit, TaskRef};

#[derive(Debug)]
pub struct SendParams {
    pub submit: Submit,
    pub view: View,
    /// Whether the reply waits until the task ends or needs input.
    pub blocks: bool,
}

impl SendParams {
    pub fn decode(params: &Object<'_>, protocol: Protocol) -> Result<Self> {
        let mut submit = params.need("message", |raw| user_message(raw, protocol))?;
        submit.metadata = params.metadata()?;
        let mut send = Self {
            submit,
            view: View::default(),
            blocks: true,
        };
        if let Some(configuration) = params.get("configuration", read::object)? {
            send.configure(&configuration, protocol)
                .map_err(|error| error.at("configuration"))?;
        }
        Ok(send)
    }

    fn configure(&mut self, configuration: &Object<'_>, protocol: Protocol) -> Result<()> {
        self.view.history_length = configuration.get("historyLength", read::count)?;
        self.blocks = match protocol {
            Protocol::V1 => !configuration.flag("returnImmediately")?,
            Protocol::V03 => configuration
                .get("blocking", read::boolean)?
                .unwrap_or(true),
        };
        let webhook_field = match protocol {
            Protocol::V1 => "taskPushNotificationConfig",
            Protocol::V03 => "pushNotificationConfig",
        };
        self.submit.webhook = configuration.get(webhook_field, |raw| {
            decode::webhook(&read::object(raw)?, protocol)
        })?;
        if let Some(modes) = configuration.get("acceptedOutputModes", output_modes)? {
            self.submit.output_modes = modes;
        }
        Ok(())
    }
}

/// They are only a wish, so what is no list, or no string, is passed over.
fn output_modes(raw: &Raw) -> Result<Vec<String>> {
    let mut modes = Vec::new();
    if !raw.get().starts_with('[') {
        return Ok(modes);
    }
    let mut bytes = 0;
    for item in read::list(raw, Ok)? {
        let Ok(mode) = read::string(item) else {
            continue;
        };
        bytes += mode.len() + r#""","#.len();
        if bytes > MAX_WISH_BYTES {
            return Err(Error::invalid("must be at most 4 KiB in all"));
        }
        modes.push(mode);
    }
    Ok(modes)
}

fn user_message(raw: &Raw, protocol: Protocol) -> Result<Submit> {
    let fields = read::object(raw)?;
    if fields.need("role", decode::role)? != Role::User {
        return Err(Error::invalid("must be the user's role in a message to an agent").at("role"));
    }
    let id = fields.need_text("messageId")?;
    let mut submit = Submit::new(Message {
        id,
        ..decode::message_content(&fields, Role::User, protocol, &mut Allowance::for_send())?
    });
    submit.context_id = decode::context_id(&fields)?;
    if let Some(id) = fields.text("taskId")? {
        submit.task = Some(TaskRef::parse(&id)?);
    }
    Ok(submit)
}
