use super::*;
use crate::error::Kind;
use crate::model::Fault;
use crate::model::time::SECOND;

fn callback(bench: &Bench, key: &str, updates: Vec<Update>, outcome: Option<Outcome>) -> Command {
    bench.callback(bench.head.runs, key, updates, outcome)
}

#[test]
fn history_holds_messages_and_questions_but_no_progress_and_no_answer() {
    let mut bench = Bench::waiting();
    bench.apply(answer("That one")).unwrap();
    bench.wait(Span::ZERO);
    let closing = Outcome::Rest(State::Completed, Some(Message::from_agent("Done")));
    bench.report(
        vec![Update::Progress(Some(Message::from_agent("Halfway")))],
        Some(closing),
    );
    let history: Vec<_> = fold(&bench.log)
        .history
        .iter()
        .map(|message| message.text())
        .collect();
    assert_eq!(history, ["hello", "Which?", "That one"]);
}

#[test]
fn an_answer_to_one_question_is_not_taken_for_the_next() {
    let having_seen = |text, seen| Command::Answer {
        submission: Box::new(Submission {
            seen: Some(seen),
            ..submission(text)
        }),
        tickets: Vec::new(),
    };
    let mut bench = Bench::waiting();
    let first = fold(&bench.log).seq;
    assert_eq!(bench.apply(having_seen("a", first)), Ok(Verdict::Applied));
    bench.wait(Span::ZERO);
    bench.conclude(Outcome::Rest(State::InputRequired, None));
    let late = bench.apply(having_seen("b", first));
    assert_eq!(late.unwrap_err().kind, Kind::StaleAnswer);
    assert_eq!(bench.apply(having_seen("a", first)), Ok(Verdict::Replayed));
    let second = fold(&bench.log).seq;
    assert_eq!(bench.apply(having_seen("c", second)), Ok(Verdict::Applied));
}

#[test]
fn of_two_answers_one_is_taken_and_its_repeat_is_recognised_for_a_day() {
    let mut bench = Bench::waiting();
    assert_eq!(bench.apply(answer("a")), Ok(Verdict::Applied));
    assert_eq!(bench.apply(answer("b")).unwrap_err().kind, Kind::WrongState);
    bench.wait(Span::ZERO);
    bench.conclude(Outcome::COMPLETED);
    bench.wait(DAY - Span::millis(1));
    assert_eq!(bench.apply(answer("a")), Ok(Verdict::Replayed));
    let reused = Submission {
        content: ContentHash(digest("other")),
        ..submission("a")
    };
    assert_eq!(
        bench
            .apply(Command::Answer {
                submission: Box::new(reused),
                tickets: Vec::new()
            })
            .unwrap_err()
            .kind,
        Kind::KeyConflict
    );
    bench.wait(Span::millis(1));
    assert_eq!(bench.apply(answer("a")).unwrap_err().kind, Kind::WrongState);
}

#[test]
fn a_passing_fault_backs_off_honours_retry_after_and_runs_out_of_attempts() {
    let mut bench = Bench::running();
    let key = bench.head.turn_key();
    bench.conclude(Outcome::Fault(Fault::passing("Down.")));
    assert!(
        matches!(bench.head.phase, Phase::Scheduled { until } if (800..=1200).contains(&(until - START).as_millis()))
    );
    bench.wait(2 * SECOND);
    bench.conclude(Outcome::Fault(Fault {
        retry_after: Some(MINUTE),
        ..Fault::passing("Busy.")
    }));
    bench.wait(MINUTE - Span::millis(1));
    assert_ne!(bench.head.phase, Phase::Running);
    bench.wait(Span::millis(1) + MINUTE / 5);
    assert_eq!((bench.head.runs, bench.head.turn_key()), (3, key));
    bench.conclude(Outcome::Fault(Fault::passing("Down.")));
    assert_eq!(bench.failure(), Some(FailureCode::AgentUnavailable));
}

#[test]
fn interruptions_use_no_attempts_and_have_their_own_limit() {
    let mut bench = Bench::running();
    for _ in 0..20 {
        bench.apply(Command::Interrupt).unwrap();
        bench.wait(Span::ZERO);
    }
    assert_eq!(
        (bench.head.phase, bench.head.turn.failures),
        (Phase::Running, 0)
    );
    bench.apply(Command::Interrupt).unwrap();
    assert_eq!(bench.failure(), Some(FailureCode::AgentUnavailable));
}

#[test]
fn a_report_from_an_earlier_run_changes_nothing() {
    let mut bench = Bench::running();
    bench.apply(Command::Interrupt).unwrap();
    bench.wait(Span::ZERO);
    let before = bench.clone();
    bench
        .apply(Command::Report {
            run: 1,
            report: Report {
                updates: Vec::new(),
                outcome: Some(Outcome::COMPLETED),
            },
        })
        .unwrap();
    assert_eq!(bench, before);
}

#[test]
fn deadlines_fail_the_task_stop_the_run_and_recall_the_agent() {
    let (mut running, mut waiting) = (Bench::running(), Bench::waiting());
    running.wait(HOUR);
    waiting.wait(10 * MINUTE);
    assert_eq!(
        (running.failure(), waiting.failure()),
        (
            Some(FailureCode::DeadlineExceeded),
            Some(FailureCode::InputTimeout)
        )
    );
    assert!(running.owes(Effect::CancelAtAgent) && !running.owes(Effect::Run { run: 1 }));
}

#[test]
fn an_agent_that_was_never_called_is_not_recalled() {
    let mut bench = Bench::submitted();
    bench
        .apply(Command::Cancel {
            key: retry_key("cancel"),
        })
        .unwrap();
    assert!(!bench.owes(Effect::CancelAtAgent));
    assert_eq!(
        bench.apply(Command::Cancel {
            key: retry_key("cancel")
        }),
        Ok(Verdict::Replayed)
    );
    assert_eq!(
        bench
            .apply(Command::Cancel {
                key: retry_key("another")
            })
            .unwrap_err()
            .kind,
        Kind::NotCancelable
    );
}

#[test]
fn time_lost_to_a_bad_setting_does_not_count_against_the_deadline() {
    let mut bench = Bench::submitted();
    for _ in 0..120 {
        bench.apply(Command::Postpone(MINUTE)).unwrap();
        bench.now += MINUTE;
    }
    bench.wait(Span::ZERO);
    assert_eq!(
        (bench.head.phase, bench.head.turn.deadline),
        (Phase::Running, bench.now + HOUR)
    );
}

#[test]
fn a_callback_may_overtake_the_202_and_counts_once() {
    let mut bench = Bench::running();
    let update = callback(&bench, "first", vec![chunk("a", "x", true)], None);
    assert_eq!(bench.apply(update.clone()), Ok(Verdict::Applied));
    bench
        .apply(callback(
            &bench,
            "last",
            Vec::new(),
            Some(Outcome::COMPLETED),
        ))
        .unwrap();
    bench.conclude(Outcome::Detach);
    assert_eq!(bench.apply(update), Ok(Verdict::Replayed));
    assert_eq!(
        bench
            .apply(callback(&bench, "late", Vec::new(), None))
            .unwrap_err()
            .kind,
        Kind::WrongState
    );
    assert_eq!(
        (bench.head.state, fold(&bench.log).artifacts[0].parts.len()),
        (State::Completed, 1)
    );
}

#[test]
fn a_callback_token_is_good_for_one_turn() {
    let mut bench = Bench::waiting();
    let stale = callback(&bench, "key", Vec::new(), Some(Outcome::COMPLETED));
    bench.apply(answer("go on")).unwrap();
    assert_eq!(bench.apply(stale).unwrap_err().kind, Kind::TokenInvalid);
}

#[test]
fn an_append_to_an_unknown_artifact_starts_it() {
    let mut bench = Bench::running();
    bench.report(vec![chunk("a", "1", true), chunk("a", "2", true)], None);
    let appends: Vec<_> = entries(&bench.log)
        .iter()
        .filter_map(|entry| {
            if let Event::Chunk(chunk) = &entry.event {
                Some(chunk.append)
            } else {
                None
            }
        })
        .collect();
    assert_eq!(appends, [false, true]);
}

#[test]
fn past_the_size_limit_a_message_is_refused_and_output_fails_the_task_but_is_kept() {
    let six_mib = "x".repeat(6 << 20);
    let mut bench = Bench::running();
    bench.report(
        vec![chunk("a", &six_mib, true), chunk("a", &six_mib, true)],
        closing(State::InputRequired, "More?"),
    );
    assert_eq!(
        bench.apply(answer(&six_mib)).unwrap_err().kind,
        Kind::TaskTooLarge
    );
    bench.apply(answer("short")).unwrap();
    bench.wait(Span::ZERO);
    assert_eq!(
        bench.report(vec![chunk("a", &six_mib, true)], Some(Outcome::COMPLETED)),
        Verdict::Overflowed
    );
    assert_eq!(
        (bench.failure(), bench.artifacts()[0].1.len()),
        (Some(FailureCode::TaskTooLarge), 2 * six_mib.len())
    );
}

#[test]
fn an_agent_that_waits_for_credentials_may_go_on_by_itself_but_not_one_that_waits_for_input() {
    let mut bench = Bench::running();
    bench.conclude(Outcome::Rest(State::AuthRequired, None));
    bench
        .apply(callback(
            &bench,
            "resumed",
            vec![chunk("a", "x", false)],
            None,
        ))
        .unwrap();
    assert_eq!(
        (bench.head.state, bench.head.turn.deadline),
        (State::Working, START + HOUR)
    );
    let mut asking = Bench::waiting();
    let refusal = asking.apply(callback(
        &asking,
        "resumed",
        Vec::new(),
        Some(Outcome::COMPLETED),
    ));
    assert_eq!(refusal.unwrap_err().kind, Kind::WrongState);
}
