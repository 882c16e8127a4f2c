use super::*;
use crate::model::Status;

const ASKS: Option<Outcome> = Some(Outcome::Rest(State::InputRequired, None));
const COMPLETES: Option<Outcome> = Some(Outcome::COMPLETED);

impl Bench {
    fn next_turn(&mut self, text: &str) {
        self.apply(answer(text)).unwrap();
        self.wait(Span::ZERO);
    }

    fn last_status(&self) -> Status {
        entries(&self.log).pop().unwrap().event.status().unwrap()
    }

    fn history(&self) -> Vec<String> {
        fold(&self.log)
            .history
            .iter()
            .map(|said| said.text())
            .collect()
    }
}

fn one(id: &str, text: &str) -> Vec<(String, String)> {
    vec![(id.into(), text.into())]
}

#[test]
fn a_closing_message_with_no_artifact_is_the_artifact_and_nothing_else() {
    let mut bench = Bench::running();
    bench.report(Vec::new(), closing(State::Completed, "At nine."));
    assert_eq!(bench.artifacts(), one("answer", "At nine."));
    assert_eq!(
        (bench.last_status().message, bench.history()),
        (None, vec!["hello".into()])
    );
}

#[test]
fn an_answer_in_pieces_has_a_recap_that_no_task_shows() {
    for ending in [COMPLETES, closing(State::Completed, "At nine.")] {
        let mut bench = Bench::running();
        bench.report(vec![chunk("a", "At ni", false)], None);
        bench.report(vec![chunk("a", "ne.", true)], ending);
        let recap = bench.last_status().message.unwrap();
        assert_eq!((recap.id.as_str(), recap.text()), ("a", "At nine.".into()));
        assert_eq!(
            (fold(&bench.log).status.message, bench.answer()),
            (None, "At nine.".into())
        );
    }
}

#[test]
fn a_closing_message_that_says_more_stays_beside_the_artifacts() {
    let mut bench = Bench::running();
    bench.report(
        vec![chunk("a", "3 2 1 ", false)],
        closing(State::Completed, "Lift-off."),
    );
    assert_eq!(bench.answer(), "3 2 1 Lift-off.");
}

#[test]
fn output_that_asks_is_the_question_and_no_part_of_a_later_answer() {
    for (updates, ending) in [
        (vec![chunk("answer", "Sunny.", true)], COMPLETES),
        (Vec::new(), closing(State::Completed, "Sunny.")),
    ] {
        let mut bench = Bench::running();
        bench.report(vec![chunk("answer", "Which ", false)], None);
        bench.report(vec![chunk("answer", "city?", true)], ASKS);
        assert_eq!(
            (bench.artifacts(), bench.history()),
            (Vec::new(), vec!["hello".into(), "Which city?".into()])
        );
        bench.next_turn("Oslo");
        bench.report(updates, ending);
        assert_eq!(bench.artifacts(), one("answer", "Sunny."));
    }
}

#[test]
fn the_last_such_question_is_the_answer_if_there_is_no_other() {
    let mut bench = Bench::running();
    bench.report(vec![chunk("question", "Which city?", false)], ASKS);
    bench.next_turn("Oslo");
    bench.report(vec![chunk("draft", "Dear Oslo", false)], ASKS);
    bench.next_turn("Approved");
    bench.report(Vec::new(), COMPLETES);
    assert_eq!(bench.artifacts(), one("draft", "Dear Oslo"));
}

#[test]
fn a_later_turns_message_replaces_no_earlier_answer() {
    let mut bench = Bench::running();
    bench.report(
        vec![chunk("answer", "A draft.", false)],
        closing(State::InputRequired, "Send it?"),
    );
    bench.next_turn("Yes");
    bench.report(Vec::new(), closing(State::Completed, "Sent."));
    assert_eq!(
        bench.artifacts(),
        [one("answer", "A draft."), one("answer-2", "Sent.")].concat()
    );
}
