use super::*;
use crate::error::Kind;
use crate::model::Fault;

impl Bench {
    fn post(
        &mut self,
        run: u32,
        key: &str,
        updates: Vec<Update>,
        outcome: Option<Outcome>,
    ) -> Result<Verdict, Kind> {
        self.apply(self.callback(run, key, updates, outcome))
            .map_err(|error| error.kind)
    }

    fn call_again(&mut self) {
        self.conclude(Outcome::Fault(Fault::passing("Down.")));
        self.wait(MINUTE);
    }
}

fn pages(count: u64) -> Update {
    Update::Metered([("pages".into(), count)].into())
}

#[test]
fn an_earlier_token_works_until_a_later_call_writes() {
    let writes: [fn(&mut Bench); 2] = [
        |bench| assert!(bench.post(2, "beat", Vec::new(), None).is_ok()),
        |bench| {
            assert_eq!(
                bench.report(vec![chunk("a", "new", true)], None),
                Verdict::Applied
            )
        },
    ];
    for write in writes {
        let mut bench = Bench::running();
        bench.call_again();
        assert_eq!(
            bench.post(1, "1", vec![chunk("a", "old", true)], None),
            Ok(Verdict::Applied)
        );
        write(&mut bench);
        assert_eq!(
            bench.post(1, "2", Vec::new(), closing(State::Failed, "Late")),
            Err(Kind::WrongState)
        );
        assert_eq!(bench.head.state, State::Working);
    }
}

#[test]
fn a_202_leaves_the_turn_to_the_first_job() {
    let mut bench = Bench::running();
    bench
        .post(1, "1", vec![chunk("a", "1 ", true)], None)
        .unwrap();
    bench.call_again();
    bench.conclude(Outcome::Detach);
    bench
        .post(
            1,
            "2",
            vec![chunk("a", "2", true)],
            Some(Outcome::COMPLETED),
        )
        .unwrap();
    assert_eq!(bench.answer(), "1 2");
}

#[test]
fn a_job_that_starts_over_with_the_same_keys_has_the_only_answer() {
    for id in ["a", "b", ""] {
        let mut bench = Bench::running();
        bench
            .post(
                1,
                "step-1",
                vec![chunk("a", "TRAIN", true), chunk("", "!", true)],
                None,
            )
            .unwrap();
        bench.call_again();
        bench
            .post(2, "step-1", vec![chunk(id, "FERRY", true)], None)
            .unwrap();
        bench
            .post(
                2,
                "step-2",
                vec![chunk(id, " at nine", true)],
                Some(Outcome::COMPLETED),
            )
            .unwrap();
        assert_eq!(
            (bench.answer().as_str(), bench.artifacts().len()),
            ("FERRY at nine", 1)
        );
    }
}

#[test]
fn jobs_that_go_on_from_any_step_leave_each_step_once() {
    for resumed_at in 1..=4 {
        let mut bench = Bench::running();
        for (run, steps) in [(1, 1..=3), (2, resumed_at..=4), (3, resumed_at..=5)] {
            if run > 1 {
                bench.call_again();
            }
            for step in steps {
                let piece = chunk("a", &format!("{run}.{step} "), true);
                bench
                    .post(run, &step.to_string(), vec![piece], None)
                    .unwrap();
            }
            bench = bench.reloaded();
        }
        let piece = |step| format!("{}.{step} ", if step < resumed_at { 1 } else { 3 });
        assert_eq!(bench.answer(), (1..=5).map(piece).collect::<String>());
    }
}

#[test]
fn a_bare_ending_keeps_what_callbacks_brought_but_not_half_a_stream() {
    for (is_streamed, answer) in [(false, "Done"), (true, "")] {
        let mut bench = Bench::running();
        let output = vec![chunk("a", "Done", true)];
        if is_streamed {
            bench.report(output, None);
        } else {
            bench.post(1, "1", output, None).unwrap();
        }
        bench.call_again();
        bench.conclude(Outcome::COMPLETED);
        assert_eq!(bench.answer(), answer);
    }
}

#[test]
fn what_a_replaced_call_added_to_an_earlier_turns_artifact_is_taken_back() {
    let mut bench = Bench::running();
    bench.report(
        vec![chunk("a", "1 ", false)],
        closing(State::InputRequired, "More?"),
    );
    bench.apply(answer("Yes")).unwrap();
    bench.wait(Span::ZERO);
    bench.report(vec![chunk("a", "2 ", true)], None);
    bench.call_again();
    bench.report(vec![chunk("a", "2 3", true)], Some(Outcome::COMPLETED));
    assert_eq!(bench.answer(), "1 2 3");
}

#[test]
fn a_key_with_another_body_is_refused() {
    let mut bench = Bench::running();
    bench
        .post(1, "key", vec![chunk("a", "1", true)], None)
        .unwrap();
    assert_eq!(
        bench.post(1, "key", vec![chunk("a", "2", true)], None),
        Err(Kind::KeyConflict)
    );
}

#[test]
fn usage_alone_is_counted_once_and_leaves_the_note() {
    let mut bench = Bench::running();
    bench
        .post(
            1,
            "note",
            vec![Update::Progress(Some(Message::from_agent("Half")))],
            None,
        )
        .unwrap();
    for key in ["a", "b", "a"] {
        bench = bench.reloaded();
        bench.post(1, key, vec![pages(3)], None).unwrap();
    }
    assert_eq!(bench.head.meters["pages"], 6);
    assert_eq!(fold(&bench.log).status.message.unwrap().text(), "Half");
}

#[test]
fn too_many_meters_fail_the_task() {
    let mut bench = Bench::running();
    let meters = (0..33).map(|number| (number.to_string(), 1)).collect();
    bench.report(vec![Update::Metered(meters)], None);
    assert_eq!(bench.failure(), Some(FailureCode::InvalidAgentResponse));
}
