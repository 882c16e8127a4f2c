//! Text that is the answer as it is.

use super::{Answer, Decoder, Ending};
use crate::error::Error;
use crate::model::Fault;
use crate::outbound::Sent;

/// Each event's data, up to `[DONE]`.
pub struct Text;

impl Decoder for Text {
    fn take(&mut self, event: &Sent, answer: &mut Answer) -> Result<(), Fault> {
        if event.data == "[DONE]" {
            answer.end(Ending::Stopped);
            return Ok(());
        }
        Plain.take(event, answer)
    }

    fn on_close(&mut self, answer: &mut Answer) {
        answer.end(Ending::Stopped);
    }
}

/// All of a reply's body.
pub struct Plain;

impl Decoder for Plain {
    fn take(&mut self, event: &Sent, answer: &mut Answer) -> Result<(), Fault> {
        answer.add_text(event.data.clone());
        Ok(())
    }

    fn take_whole(&mut self, body: Vec<u8>, answer: &mut Answer) -> Result<(), Fault> {
        answer.add_text(String::from_utf8(body).map_err(Error::internal)?);
        Ok(())
    }

    fn on_close(&mut self, answer: &mut Answer) {
        answer.end(Ending::Stopped);
    }
}
