use super::Format;
use super::replay::replay;
use crate::model::{Fault, Outcome, Part, Report, Tokens, Update};
use crate::outbound::Framing;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const FORMATS: [Format; 6] = [
    Format::Native,
    Format::Text,
    Format::OpenAi,
    Format::Anthropic,
    Format::AiSdk,
    Format::Plain,
];

fn data(value: impl ToString) -> String {
    let lines = value.to_string().replace('\n', "\ndata: ");
    format!("data: {lines}\n\n")
}

/// A stream of these pieces, and then its ending.
fn stream(format: Format, pieces: &[String]) -> (String, String) {
    let each = |event: fn(&String) -> String| pieces.iter().map(event).collect::<String>();
    match format {
        Format::Native => (each(|text| data(json!({ "text": text }))), data("[DONE]")),
        Format::Text => (each(|text| data(text)), String::new()),
        Format::Plain => (pieces.concat(), String::new()),
        Format::OpenAi => (
            each(|text| data(json!({ "choices": [{ "delta": { "content": text } }] }))),
            data(json!({ "choices": [{ "finish_reason": "stop" }] })),
        ),
        Format::Anthropic => (
            data(json!({ "type": "message_start", "message": {} }))
                + &each(|text| {
                    data(
                        json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": text } }),
                    )
                })
                + &data(json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } })),
            data(json!({ "type": "message_stop" })),
        ),
        Format::AiSdk => (
            each(|text| data(json!({ "type": "text-delta", "id": "0", "delta": text }))),
            data(json!({ "type": "finish" })),
        ),
    }
}

fn read(format: Format, stream: &str, piece_chars: usize) -> Report {
    let framing = if format == Format::Plain {
        Framing::None
    } else {
        Framing::ServerSent
    };
    let characters: Vec<char> = stream.chars().collect();
    let pieces: Vec<String> = characters
        .chunks(piece_chars)
        .map(String::from_iter)
        .collect();
    replay(
        format,
        framing,
        &pieces.iter().map(String::as_str).collect::<Vec<_>>(),
    )
}

fn answer(report: &Report) -> Option<String> {
    let parts = report.updates.iter().flat_map(|update| match update {
        Update::Chunk(chunk) => chunk.artifact.parts.as_slice(),
        _ => &[],
    });
    (report.outcome == Some(Outcome::COMPLETED)).then(|| parts.map(Part::payload).collect())
}

fn fault(format: Format, stream: &str) -> Fault {
    match read(format, stream, 7).outcome {
        Some(Outcome::Fault(fault)) => fault,
        other => panic!("{other:?}"),
    }
}

/// With the pieces that look like repeats, endings and errors.
fn pieces() -> impl Strategy<Value = Vec<String>> {
    let words = [
        "10", "1000", "CA", "TG", "CATG", "[DONE]", "[END]", "{}", "\"a\"", "error", "data: x",
        "<thin", "</think>",
    ];
    let piece = prop_oneof![
        prop::sample::select(words.to_vec()).prop_map(String::from),
        "[a é😀\n\"\\\\:]{0,5}"
    ];
    prop::collection::vec(piece, 1..8)
        .prop_filter("an answer", |pieces| !pieces.concat().trim().is_empty())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_answer_is_its_pieces_wherever_the_stream_is_cut(pieces in pieces(), piece_chars in 1..40_usize) {
        for format in FORMATS {
            // In this format alone, such a piece is the ending.
            if format == Format::Text && pieces.contains(&"[DONE]".into()) {
                continue;
            }
            let (body, ending) = stream(format, &pieces);
            let report = read(format, &(body + &ending), piece_chars);
            prop_assert_eq!(answer(&report), Some(pieces.concat()), "{:?}", format);
        }
    }

    #[test]
    fn a_stream_that_lacks_its_ending_never_completes(pieces in pieces(), place in any::<prop::sample::Index>()) {
        for format in [Format::Native, Format::OpenAi, Format::Anthropic, Format::AiSdk] {
            let (body, ending) = stream(format, &pieces);
            let whole = body + &ending;
            let cut = &whole[..whole.floor_char_boundary(place.index(whole.len()))];
            prop_assert!(!fault(format, cut).is_lasting(), "{:?}", format);
        }
    }

    #[test]
    fn text_that_closes_inside_an_event_never_completes(piece in "[a-z]{1,9}", length in 1..7_usize) {
        let stream = data("Whole") + &data(piece)[..length];
        prop_assert!(!fault(Format::Text, &stream).is_lasting());
    }

    #[test]
    fn a_thought_is_left_out_wherever_it_is_cut(piece_chars in 1..12_usize, thought in "[a<>/ é]{0,20}") {
        let content: Vec<char> = format!("\n<think>{thought}</think>\n\nA <think> b").chars().collect();
        let pieces: Vec<String> = content.chunks(piece_chars).map(String::from_iter).collect();
        let (body, ending) = stream(Format::OpenAi, &pieces);
        prop_assert_eq!(answer(&read(Format::OpenAi, &(body + &ending), 50)), Some("A <think> b".into()));
    }
}

#[test]
fn a_stream_in_another_format_fails_at_once_and_names_the_setting() {
    for declared in [
        Format::Native,
        Format::OpenAi,
        Format::Anthropic,
        Format::AiSdk,
    ] {
        for sent in FORMATS
            .into_iter()
            .filter(|sent| ![declared, Format::Plain].contains(sent))
        {
            let (body, ending) = stream(sent, &["Hello".into()]);
            let fault = fault(declared, &(body + &ending));
            assert!(
                fault.is_lasting() && fault.message.contains("`format`") && fault.sample.is_some(),
                "{declared:?} {sent:?} {fault:?}"
            );
        }
    }
}

#[test]
fn a_character_may_be_cut_in_two() {
    let stream = data(r#"{"text":"a\ud83d"}"#) + &data(r#"{"text":"\ude00"}"#) + &data("[DONE]");
    assert_eq!(
        answer(&read(Format::Native, &stream, 9)),
        Some("a😀".into())
    );
}

#[test]
fn a_line_that_is_no_part_of_an_event_is_quoted() {
    assert_eq!(
        fault(Format::Text, "data: The ferry\nleaves at nine.\n\n")
            .sample
            .unwrap(),
        "leaves at nine."
    );
}

#[test]
fn the_last_line_of_json_needs_no_line_feed() {
    let read = |last| {
        replay(
            Format::Native,
            Framing::Lines,
            &["{\"text\":\"a\"}\r\n\n", last],
        )
    };
    assert_eq!(answer(&read(r#"{"state":"completed"}"#)), Some("a".into()));
    assert!(
        matches!(read(r#"{"state":"comp"#).outcome, Some(Outcome::Fault(fault)) if !fault.is_lasting())
    );
}

#[test]
fn a_models_usage_is_billed_in_full_and_once() {
    let usage =
        |input: u32, output: u32| json!({ "prompt_tokens": input, "completion_tokens": output });
    let details = json!({ "reasoning_tokens": 700 });
    for (chunks, output) in [
        (vec![json!({ "choices": [{ "usage": usage(5, 10) }] })], 10),
        (
            vec![
                json!({ "usage": usage(5, 4) }),
                json!({ "usage": usage(5, 10) }),
                json!({ "usage": usage(0, 0) }),
            ],
            10,
        ),
        (
            vec![
                json!({ "usage": { "prompt_tokens": 5, "completion_tokens": 10, "total_tokens": 715 } }),
            ],
            710,
        ),
        (
            vec![
                json!({ "usage": { "prompt_tokens": 5, "completion_tokens": 10, "completion_tokens_details": details } }),
            ],
            710,
        ),
        (
            vec![
                json!({ "usage": { "prompt_tokens": 5, "completion_tokens": 710, "completion_tokens_details": details } }),
            ],
            710,
        ),
    ] {
        let report = read(
            Format::OpenAi,
            &chunks.iter().map(data).collect::<String>(),
            99,
        );
        assert_eq!(report.updates, [Update::Spent(Tokens { input: 5, output })]);
    }
}
