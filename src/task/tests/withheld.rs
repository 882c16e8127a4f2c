use super::*;

/// The answer after these pieces, and all that callers could have read on the way.
fn after(pieces: &[&str], by_callbacks: bool) -> (String, String) {
    let mut bench = Bench::running();
    for (place, piece) in pieces.iter().enumerate() {
        let updates = vec![chunk("a", piece, true), chunk("b", "", true)];
        bench = bench.reloaded();
        if by_callbacks {
            bench
                .apply(bench.callback(1, &place.to_string(), updates, None))
                .unwrap();
        } else {
            bench.report(updates, None);
        }
    }
    let shown = bench.answer();
    bench.conclude(Outcome::COMPLETED);
    (bench.answer(), shown)
}

/// Every way to cut a text twice, and the way that cuts it everywhere.
fn cuts(text: &str) -> Vec<Vec<&str>> {
    let places: Vec<_> = text.char_indices().map(|(place, _)| place).collect();
    let mut cuts = vec![text.split_inclusive(|_| true).collect()];
    for &first in &places {
        for &second in places.iter().filter(|second| **second >= first).step_by(3) {
            cuts.push(vec![&text[..first], &text[first..second], &text[second..]]);
        }
    }
    cuts
}

#[test]
fn a_key_in_a_stream_is_hidden_wherever_it_is_cut() {
    for pieces in cuts(&format!("é sk-{KEY} is")) {
        let (answer, shown) = after(&pieces, false);
        assert_eq!(
            (answer.as_str(), shown.as_str()),
            ("é sk-[hidden] is", "é sk-[hidden] i"),
            "{pieces:?}"
        );
    }
}

#[test]
fn a_callback_shows_at_most_the_first_three_bytes_of_a_key() {
    for pieces in cuts(&format!("é {KEY} is")) {
        let (answer, shown) = after(&pieces, true);
        let start = answer
            .strip_prefix("é ")
            .and_then(|rest| rest.strip_suffix("[hidden] is"));
        assert!(
            start.is_some_and(|start| start.len() <= 3),
            "{pieces:?} {answer}"
        );
        assert_eq!(shown, answer);
    }
}

#[test]
fn text_that_only_begins_like_a_key_is_whole() {
    let text = "sk-sk-0123 é sk-sk-sk-012";
    for pieces in cuts(text) {
        for by_callbacks in [false, true] {
            assert_eq!(after(&pieces, by_callbacks).0, text, "{pieces:?}");
        }
    }
}

#[test]
fn a_callback_token_is_hidden_in_a_note_and_in_pieces() {
    let token = Bench::running().head.callback_token(1);
    assert_eq!(after(&[&token[..9], &token[9..]], true).0, "[hidden]");
    let mut bench = Bench::running();
    bench.report(
        vec![Update::Progress(Some(Message::from_agent(token)))],
        None,
    );
    assert_eq!(fold(&bench.log).status.message.unwrap().text(), "[hidden]");
}
