//! What a whole answer is. Each kind of agent says how a reply ended, and only this decides
//! whether that completes the task.

use super::{FailureCode, Fault, Message, Outcome, State};

/// How an agent's reply ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The agent said in so many words that its work is done. It may have nothing to show for it.
    Declared,
    /// The reply stopped at a place where a whole answer can.
    Stopped,
    /// A model ran into its token limit.
    TokenLimit,
    /// A filter, or the model itself, held the answer back.
    Withheld(String),
    /// A model wants these tools to be run before it answers.
    ToolCalls(Vec<String>),
    /// The stream was cut, or ended in a way that is not known to be good.
    Broken(String),
}

impl Ending {
    /// The outcome with no closing message. If it is a fault, it shows this much of what `came`.
    pub fn outcome_showing(self, lack: Option<&str>, came: &[u8]) -> Outcome {
        match self.outcome(lack, None) {
            Outcome::Fault(fault) => Outcome::Fault(fault.with_sample(came)),
            outcome => outcome,
        }
    }

    /// `lack` says what came in place of an answer, if none did. `closing` is the agent's last message.
    pub fn outcome(self, lack: Option<&str>, closing: Option<Message>) -> Outcome {
        let fault = match (self, lack) {
            (Self::Declared, _) | (Self::Stopped, None) => {
                return Outcome::Rest(State::Completed, closing);
            }
            (Self::Withheld(reason), _) => {
                return Outcome::Rest(State::Rejected, Some(Message::from_agent(reason)));
            }
            (Self::Stopped, Some(lack)) => Fault::lasting(
                FailureCode::InvalidAgentResponse,
                format!("The agent gave no answer. {lack}"),
            ),
            (Self::TokenLimit, None) => Fault::lasting(
                FailureCode::AnswerCutShort,
                "The answer stopped at the model's token limit (finish reason `length`), so it is not whole.",
            ),
            (Self::TokenLimit, Some(lack)) => Fault::lasting(
                FailureCode::AnswerCutShort,
                format!("The model reached its token limit before it began to answer. {lack}"),
            ),
            (Self::ToolCalls(names), _) => Fault::lasting(
                FailureCode::InvalidAgentResponse,
                format!(
                    "The model asked for tool_calls ({}), and this server runs no tools.",
                    names.join(", ")
                ),
            ),
            (Self::Broken(how), _) => Fault::passing(how),
        };
        Outcome::Fault(fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_declared_ending_or_an_answer_that_stopped_by_itself_completes() {
        let endings = [
            (Ending::Declared, [true, true]),
            (Ending::Stopped, [true, false]),
            (Ending::TokenLimit, [false, false]),
            (Ending::Withheld("filtered".into()), [false, false]),
            (Ending::ToolCalls(vec!["search".into()]), [false, false]),
            (Ending::Broken("cut".into()), [false, false]),
        ];
        for (ending, expected) in endings {
            let completes = [None, Some("Nothing came.")]
                .map(|lack| ending.clone().outcome(lack, None) == Outcome::COMPLETED);
            assert_eq!(completes, expected, "{ending:?}");
        }
    }
}
