//! What holds after any sequence of commands.

use super::*;
use crate::model::Fault;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A command, less what only the task at hand can fill in.
#[derive(Clone, Debug)]
enum Step {
    Wait(Span),
    /// Sets or removes both a cap and a heartbeat.
    Limit(bool),
    Plain(Command),
    Report {
        runs_ago: u32,
        report: Report,
    },
    Callback {
        runs_ago: u32,
        key: u8,
        report: Report,
    },
    /// Settles the task's nth effect.
    Settle {
        nth: usize,
        ok: bool,
    },
}

fn span(longest: Span) -> impl Strategy<Value = Span> {
    (0..longest.as_millis()).prop_map(Span::millis)
}

fn report() -> impl Strategy<Value = Report> {
    let update = prop_oneof![
        ("[ab]", any::<bool>()).prop_map(|(id, append)| chunk(&id, "text\n", append)),
        Just(Update::Progress(Some(Message::from_agent("note")))),
        Just(chunk("a", "sk-sk", true)),
        Just(Update::Metered([("pages".into(), 1)].into())),
        Just(Update::Checkpoint(Json::of(r#"{"n":1.0}"#))),
    ];
    let outcome = prop_oneof![
        3 => Just(Outcome::Rest(State::InputRequired, None)),
        2 => prop::sample::select(&State::ALL[..]).prop_map(|state| Outcome::Rest(state, None)),
        1 => Just(Outcome::Rest(State::Completed, Some(Message::from_agent("text\n")))),
        2 => (0..(2 * HOUR).as_millis()).prop_map(Outcome::Sleep),
        1 => Just(Outcome::Detach),
        2 => Just(Outcome::Fault(Fault::away("away"))),
        2 => prop::option::weighted(0.8, span(MINUTE)).prop_map(|retry_after| Outcome::Fault(Fault { retry_after, ..Fault::passing("fault") })),
    ];
    (
        prop::collection::vec(update, 0..3),
        prop::option::of(outcome),
    )
        .prop_map(|(updates, outcome)| Report { updates, outcome })
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let protocol = prop::sample::select(&[Protocol::V1, Protocol::V03][..]);
    let command = prop_oneof![
        6 => Just(Command::Begin),
        4 => Just(Command::Tick),
        4 => "[a-d]".prop_map(|text| answer(&text)),
        1 => "[xy]".prop_map(|key| Command::Cancel { key: retry_key(&key) }),
        2 => ("[ab]", protocol).prop_map(|(id, protocol)| Command::SetWebhook(webhook(&id, protocol))),
        1 => "[ab]".prop_map(Command::DeleteWebhook),
        1 => Just(Command::Interrupt),
        1 => Just(Command::Postpone(MINUTE)),
        1 => Just(Command::Defer),
        1 => Just(Command::HoldUp(MINUTE)),
        1 => Just(Command::Delete),
        1 => Just(Command::NameSuccessor(TaskId(digest("successor")))),
    ];
    let step = prop_oneof![
        2 => any::<bool>().prop_map(Step::Limit),
        10 => command.prop_map(Step::Plain),
        3 => prop_oneof![8 => span(MINUTE), 1 => span(3 * DAY)].prop_map(Step::Wait),
        4 => (prop_oneof![4 => Just(0), 1 => Just(1)], report()).prop_map(|(runs_ago, report)| Step::Report { runs_ago, report }),
        2 => (0..2_u32, 0..4_u8, report()).prop_map(|(runs_ago, key, report)| Step::Callback { runs_ago, key, report }),
        3 => (0..4_usize, any::<bool>()).prop_map(|(nth, ok)| Step::Settle { nth, ok }),
    ];
    prop::collection::vec(step, 0..60)
}

impl Bench {
    fn step(&mut self, step: Step) -> Result<Verdict> {
        let head = &self.head;
        let command = match step {
            Step::Wait(span) => {
                self.now += span;
                return Ok(Verdict::Applied);
            }
            Step::Limit(is_set) => {
                self.policy().cap = is_set.then_some(1);
                self.policy().heartbeat = is_set.then_some(Span::seconds(20));
                return Ok(Verdict::Applied);
            }
            Step::Plain(command) => command,
            Step::Report { runs_ago, report } => Command::Report {
                run: head.runs.saturating_sub(runs_ago),
                report,
            },
            Step::Callback {
                runs_ago,
                key,
                report,
            } => Command::Callback {
                key_is_drawn: false,
                tickets: Vec::new(),
                token: head.callback_token(head.runs.saturating_sub(runs_ago)),
                key: retry_key(&key.to_string()),
                report,
            },
            Step::Settle { nth, ok } => match head.effects().nth(nth) {
                Some((Effect::Deliver { serial, seq }, _)) => {
                    Command::Delivered { serial, seq, ok }
                }
                Some((Effect::TellQueue { ticket, .. }, _)) if !ok => {
                    Command::QueueUnreached(ticket)
                }
                Some((
                    Effect::TellQueue {
                        ticket,
                        round,
                        action,
                        ..
                    },
                    _,
                )) => {
                    let state = if action == QueueAction::Leave {
                        TicketState::Gone
                    } else {
                        TicketState::Holding
                    };
                    Command::Ticket {
                        ticket,
                        round,
                        state,
                    }
                }
                Some((Effect::CancelAtAgent, _)) => Command::CancelSent { ok },
                _ => Command::Indexed {
                    version: head.index_version(),
                    ok,
                },
            },
        };
        self.apply(command)
    }
}

/// Checks each step, given the bench before and after it.
fn after_each(steps: Vec<Step>, mut check: impl FnMut(&Bench, &Bench, Result<Verdict>)) {
    let mut bench = Bench::submitted();
    for step in steps {
        let before = bench.clone();
        let result = bench.step(step);
        check(&before, &bench, result);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_ending_never_changes(steps in steps()) {
        after_each(steps, |before, after, _| {
            if before.head.state.has_ended() {
                assert_eq!((after.head.state, &after.log), (before.head.state, &before.log));
            }
        });
    }

    #[test]
    fn a_refused_or_replayed_command_changes_nothing(steps in steps()) {
        after_each(steps, |before, after, result| {
            if matches!(result, Err(_) | Ok(Verdict::Replayed)) {
                assert_eq!(after, before);
            }
        });
    }

    #[test]
    fn saving_and_reloading_between_any_two_commands_changes_nothing(steps in steps()) {
        let (mut kept, mut reloaded) = (Bench::submitted(), Bench::submitted());
        for step in steps {
            reloaded = reloaded.reloaded();
            assert_eq!(reloaded.step(step.clone()), kept.step(step));
            assert_eq!(reloaded, kept);
        }
    }

    #[test]
    fn repeated_alarms_are_harmless(steps in steps()) {
        after_each(steps, |_, after, _| {
            let mut once = after.clone();
            once.wait(Span::ZERO);
            let mut twice = once.clone();
            twice.wait(Span::ZERO);
            assert_eq!(twice, once);
        });
    }

    #[test]
    fn pending_work_always_has_a_deadline(steps in steps()) {
        after_each(steps, |_, Bench { head, .. }, _| {
            let deadline = head.next_deadline();
            // Under a retention, even an ended task has its purge ahead.
            assert!(deadline.is_some());
            assert!(head.state.has_ended() || deadline <= Some(head.turn.deadline));
            assert!(head.effects().all(|(_, due)| deadline <= Some(due)));
        });
    }

    #[test]
    fn a_timer_is_due_exactly_when_a_tick_does_something(steps in steps()) {
        after_each(steps, |_, after, _| {
            let mut ticked = after.clone();
            ticked.apply(Command::Tick).unwrap();
            assert_eq!(ticked != *after, after.head.timer_is_due(after.now));
        });
    }

    #[test]
    fn under_a_cap_a_run_starts_only_with_a_slot_and_none_is_kept_at_rest(steps in steps()) {
        after_each(steps, |before, after, _| {
            let holds = after.head.tickets.iter().any(|ticket| ticket.state == TicketState::Holding);
            if after.head.runs > before.head.runs && after.rules.policy.unwrap().cap.is_some() {
                assert!(holds);
            }
            assert!(!after.head.state.is_at_rest() || !after.head.is_in(QueueKind::Agent));
        });
    }

    #[test]
    fn the_head_agrees_with_the_folded_log(steps in steps()) {
        after_each(steps, |_, Bench { head, log, .. }, _| {
            let task = fold(log);
            assert_eq!((task.seq, task.status.state, task.status.at), (head.seq, head.state, head.status_at));
            assert!(head.phase == Phase::Erased || head.bytes == log.len() as u64);
        });
    }
}
