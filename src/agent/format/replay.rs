//! Reads a recorded stream as a run would, for the tests and the fuzzer.

use super::{Answer, Format, Reading};
use crate::model::{Fault, Report};
use crate::outbound::Framing;
use crate::outbound::events::Parser;

pub fn replay(format: Format, framing: Framing, pieces: &[&str]) -> Report {
    let mut reading = Reading::new(format, Answer::new("answer".into()));
    let mut parser = Parser::new(framing);
    let mut how = Ok(());
    for piece in pieces.iter().map(Some).chain([None]) {
        match piece {
            Some(piece) => parser.feed((*piece).to_owned()),
            None => parser.end(),
        }
        how = take_all(&mut parser, &mut reading);
        if how.is_err() || reading.answer.is_over {
            break;
        }
    }
    reading.finish(how)
}

fn take_all(parser: &mut Parser, reading: &mut Reading) -> Result<(), Fault> {
    while let Some(next) = parser.next().transpose() {
        reading.take(next)?;
        if reading.answer.is_over {
            break;
        }
    }
    Ok(())
}
