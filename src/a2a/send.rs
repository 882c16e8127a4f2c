//! The parameters of a send.

use super::{View, decode};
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
        self.submit.output_modes = configuration.loose_items("acceptedOutputModes", read::string);
        let bytes: usize = self
            .submit
            .output_modes
            .iter()
            .map(|mode| mode.len() + r#""","#.len())
            .sum();
        if bytes > MAX_WISH_BYTES {
            return Err(Error::invalid("must be at most 4 KiB in all").at("acceptedOutputModes"));
        }
        Ok(())
    }
}

fn user_message(raw: &Raw, protocol: Protocol) -> Result<Submit> {
    let fields = read::object(raw)?;
    if fields.need("role", decode::role)? != Role::User {
        return Err(Error::invalid("must be the user's role in a message to an agent").at("role"));
    }
    let id = fields.need_text("messageId")?;
    let mut submit = Submit::new(Message {
        id,
        ..decode::message_content(&fields, Role::User, protocol)?
    });
    submit.context_id = decode::context_id(&fields)?;
    if let Some(id) = fields.text("taskId")? {
        submit.task = Some(TaskRef::parse(&id)?);
    }
    Ok(submit)
}
