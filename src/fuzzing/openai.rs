//! The decoder of OpenAI's API.

use super::check;
use crate::a2a::View;
use crate::dialect::openai::decode::{self, Api, Item};
use crate::dialect::openai::encode;
use crate::dialect::openai::text::ResponseId;
use crate::model::Submit;

/// Input: a body, which goes to both APIs, and is also read as a query and as an id.
pub fn request(input: &[u8]) {
    for api in [Api::Chat, Api::Responses] {
        match decode::request(api, input) {
            Ok(request) => {
                for item in request.items {
                    if let Item::Message(message) = item
                        && decode::is_from_user(&message)
                    {
                        check::submit(Submit::new(*message), View::default());
                    }
                }
            }
            Err(error) => {
                check::refusal(&error);
                check::error_response(encode::refusal(&error));
            }
        }
    }
    let text = String::from_utf8_lossy(input);
    for error in [
        decode::stream_query(&text).err(),
        ResponseId::parse(&text).err(),
    ]
    .iter()
    .flatten()
    {
        check::refusal(error);
    }
}
