use super::replay::replay;
use crate::model::{Outcome, State, Task, Update};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn parts(texts: &[impl AsRef<str>]) -> Value {
    texts
        .iter()
        .map(|text| json!({ "text": text.as_ref() }))
        .collect()
}

fn message(id: &str, text: &str) -> Value {
    json!({ "messageId": id, "role": "ROLE_AGENT", "parts": parts(&[text]) })
}

fn chunk(id: &str, text: &str, append: bool) -> Value {
    json!({ "taskId": "t", "append": append, "artifact": { "artifactId": id, "parts": parts(&[text]) } })
}

fn status(state: &str, message: Option<Value>) -> Value {
    json!({ "taskId": "t", "status": { "state": state, "message": message } })
}

fn snapshot(state: &str, id: &str, texts: &[impl AsRef<str>]) -> Value {
    json!({ "id": "t", "status": { "state": state }, "artifacts": [{ "artifactId": id, "parts": parts(texts) }] })
}

/// Adds a run's output to the task. Returns the answer's parts, if it has completed.
fn run(task: &mut Task, events: &[Value]) -> Option<Vec<String>> {
    let events: Vec<_> = events.iter().map(Value::to_string).collect();
    let report = replay(task, events.iter().map(String::as_bytes));
    for update in report.updates {
        if let Update::Chunk(chunk) = update {
            task.add_chunk(chunk);
        }
    }
    let Some(Outcome::Rest(State::Completed, closing)) = report.outcome else {
        return None;
    };
    let mut answer: Vec<_> = task.answer().map(|part| part.joined_payload()).collect();
    answer.extend(
        closing
            .iter()
            .flat_map(|said| &said.parts)
            .map(|part| part.payload().to_owned()),
    );
    Some(answer)
}

fn answer(events: &[Value]) -> Vec<String> {
    run(&mut Task::default(), events).unwrap()
}

#[test]
fn the_answer_is_the_artifacts_else_the_closing_message_else_the_messages() {
    let closing = status("completed", Some(message("c", "Closing")));
    let said = message("m", "Said");
    assert_eq!(
        answer(&[said.clone(), chunk("a", "Artifact", false), closing.clone()]),
        ["Artifact"]
    );
    assert_eq!(answer(&[said.clone(), closing]), ["Closing"]);
    let note = status("working", Some(message("n", "Note")));
    assert_eq!(answer(&[note, said, status("completed", None)]), ["Said"]);
}

#[test]
fn an_artifact_that_gets_a_new_id_in_each_reply_is_passed_on_once() {
    assert_eq!(
        answer(&[
            snapshot("working", "a", &["Same"]),
            snapshot("completed", "b", &["Same"])
        ]),
        ["Same"]
    );
}

#[test]
fn an_artifact_with_no_id_takes_the_place_of_no_other() {
    let events = [
        chunk("artifact-1", "a", false),
        chunk("", "b", false),
        chunk("", "c", true),
        chunk("", "bcd", false),
        status("completed", None),
    ];
    assert_eq!(answer(&events), ["a", "bc", "bcd"]);
}

fn pieces() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("(1|10|Item 1|é| a|\\.)", 1..8)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_are_joined_by_their_ids_alone(pieces in pieces()) {
        let of_one_id: Vec<_> = pieces.iter().map(|text| message("m", text)).collect();
        prop_assert_eq!(answer(&of_one_id), [pieces.concat()]);
        let apart: Vec<_> = pieces.iter().zip(0..).map(|(text, id)| message(&id.to_string(), text)).collect();
        prop_assert_eq!(answer(&apart), pieces);
    }

    #[test]
    fn a_snapshot_may_follow_any_part_of_a_stream(pieces in pieces(), streamed in 0..8_usize, is_joined: bool) {
        let mut task = Task::default();
        let chunks: Vec<_> = pieces.iter().take(streamed).map(|text| chunk("a", text, true)).collect();
        prop_assert_eq!(run(&mut task, &chunks), None);
        let stored = if is_joined { vec![pieces.concat()] } else { pieces.clone() };
        let answer = run(&mut task, &[snapshot("completed", "a", &stored)]).unwrap();
        prop_assert_eq!(answer.concat(), pieces.concat());
    }
}
