//! Text that is shown before it is stored.

use super::*;

impl Bench {
    fn streaming() -> Self {
        let mut bench = Self::running();
        bench.report(vec![chunk("a", "One", false)], None);
        bench
    }

    fn show(&mut self, id: &str, text: &str) -> bool {
        let secrets = Secrets::default();
        secrets.add(KEY);
        let context = Context {
            outline: &self.outline,
            log: &self.log,
            secrets: &secrets,
            rules: self.rules,
            now: self.now,
        };
        let piece = Chunk::more(Artifact::new(id, vec![Part::text(text)]));
        let run = self.head.runs;
        self.live.show(&self.head, run, &piece, context).unwrap()
    }

    fn shown_seq(&self) -> Seq {
        self.live.entry(&self.head).unwrap().seq
    }
}

#[test]
fn pieces_are_stored_as_one_entry_before_the_next_change() {
    let mut bench = Bench::streaming();
    let stored = entries(&bench.log).len();
    assert!(bench.show("a", " two") && bench.show("a", " three"));
    let shown = bench.live.entry(&bench.head).cloned();
    bench.apply(Command::AllowLeases { until: START }).unwrap();
    assert_eq!(entries(&bench.log).len(), stored);
    let key = retry_key("cancel");
    bench.apply(Command::Cancel { key }).unwrap();
    assert_eq!(entries(&bench.log).get(stored), shown.as_ref());
    assert_eq!(bench.answer(), "One two three");
    assert!(!bench.show("a", " four"));
}

#[test]
fn a_crash_skips_every_id_that_could_have_been_shown_and_replaces_the_text() {
    let mut bench = Bench::streaming();
    while bench.show("a", "!") {}
    let shown = bench.shown_seq();
    assert!(shown > 1000);
    bench.live = Live::default();
    assert!(!bench.show("a", "!"));
    bench.apply(Command::Tick).unwrap();
    let last = entries(&bench.log).pop().unwrap();
    assert!(last.follows_loss && last.seq > shown + 1);
    assert!(matches!(last.event, Event::Chunk(chunk) if !chunk.append && !chunk.last));
    assert_eq!(bench.answer(), "One");
    assert!(!bench.live.is_lost(&bench.head));
}

#[test]
fn only_a_run_that_can_repeat_its_output_shows_it_first_and_only_in_its_last_artifact() {
    assert!(!Bench::running().show("a", "One"));
    let mut bench = Bench::streaming();
    assert!(!bench.show("b", "Other"));
    let callback = bench.callback(1, "key", vec![chunk("a", "Two", false)], None);
    bench.apply(callback).unwrap();
    assert!(!bench.show("a", " more"));
    bench.policy().can_repeat_output = false;
    bench.report(vec![chunk("a", " more", true)], None);
    assert!(!bench.show("a", " more"));
}

#[test]
fn a_key_is_hidden_wherever_live_text_is_cut_and_stored() {
    for cut in 1..KEY.len() {
        let mut bench = Bench::streaming();
        assert!(bench.show("a", &format!(" {}", &KEY[..cut])));
        if cut % 2 == 0 {
            bench.apply(Command::Tick).unwrap();
        }
        assert!(bench.show("a", &KEY[cut..]) && bench.show("a", " sk"));
        bench.conclude(Outcome::COMPLETED);
        assert_eq!(bench.answer(), "One [hidden] sk");
    }
}
