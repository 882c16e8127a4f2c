//! Output that would take much memory is not kept. It is written anew for each reader, as they read.

use super::writer::Writer;
use super::{Out, Rope};
use std::fmt;
use std::rc::Rc;

/// The most that output may take besides the texts that it refers to, and still be kept.
pub const MAX_WRITTEN_BYTES: usize = 1024 * 1024;
/// How much is written between two looks at that.
const STRIDE_BYTES: usize = 128 * 1024;

pub trait Deferred {
    /// Always the same.
    fn out(&self) -> Out<'_>;
}

impl fmt::Debug for dyn Deferred {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Deferred")
    }
}

struct Shown<T, F> {
    subject: Rc<T>,
    show: F,
}

impl<T, F: Fn(&T) -> Out<'_>> Deferred for Shown<T, F> {
    fn out(&self) -> Out<'_> {
        (self.show)(&self.subject)
    }
}

impl Rope {
    /// What `show` makes of the subject. If that is much, the rope keeps the subject in its place.
    pub fn showing<T: 'static>(subject: &Rc<T>, show: impl Fn(&T) -> Out<'_> + 'static) -> Self {
        Self::showing_to_many(subject, show, &|| 0)
    }

    /// The same. `allocated` gives the bytes in use, and so tells what each reader will take.
    pub fn showing_to_many<T: 'static>(
        subject: &Rc<T>,
        show: impl Fn(&T) -> Out<'_> + 'static,
        allocated: &dyn Fn() -> usize,
    ) -> Self {
        let subject = subject.clone();
        let shown = Rc::new(Shown { subject, show });
        written_if_small(shown.out()).unwrap_or_else(|| measured(shown, allocated))
    }
}

fn written_if_small(value: Out<'_>) -> Option<Rope> {
    let (mut writer, mut rope) = (Writer::new(value), Rope::default());
    while !writer.is_done() {
        writer.write_until(rope.len() + STRIDE_BYTES, &mut rope);
        if rope.own_bytes() > MAX_WRITTEN_BYTES {
            return None;
        }
    }
    Some(rope)
}

fn measured(shown: Rc<dyn Deferred>, allocated: &dyn Fn() -> usize) -> Rope {
    let before = allocated();
    let (mut length, mut most) = (0, before);
    for step in Writer::new(shown.out()).steps() {
        length += step.len();
        most = most.max(allocated());
    }
    Rope::of_deferred(shown, length, most - before)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::{Fragment, Json, Text, object};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::cell::Cell;

    fn item(text: &Text) -> Out<'_> {
        object! { "shared": text, "copied": &**text, "data": Json::of_value(text).unwrap() }
    }

    fn show(texts: &[Text]) -> Out<'_> {
        object! {
            "none": Out::Absent,
            "each": Out::list(texts.iter().map(item)),
            "all": Out::texts(texts.iter().map(Fragment::Text)),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_as_it_is_read_is_the_same_and_never_whole(
            units in prop::collection::vec(("[a\"é\n\u{1}\u{2028}😀]{1,4}", 0..3000_usize), 1..9),
        ) {
            let mut texts = vec![Text::from("short ".repeat(20)); 4000];
            texts.extend(units.iter().map(|(unit, times)| Text::from(unit.repeat(*times))));
            let texts = Rc::new(texts);
            let rope = Rope::showing(&texts, |texts| show(texts));
            prop_assert!(rope.own_bytes() < 1024 && rope.pieces().all(|piece| piece.len() < 64 * 1024));

            let length = rope.len();
            let written = rope.into_string();
            prop_assert!(written.len() == length && written == show(&texts).into_string());
            let read: serde_json::Value = serde_json::from_str(&written).unwrap();
            prop_assert!(read["all"] == texts.iter().map(|text| &**text).collect::<String>());
        }
    }

    #[test]
    fn a_reader_is_charged_the_most_that_the_writing_took() {
        let texts = Rc::new(vec![Text::from("short ".repeat(20)); 4000]);
        let looks = Cell::new(0);
        let allocated = || match looks.replace(looks.get() + 1) {
            7 => 90_000,
            _ => 10_000,
        };
        let shared = Rc::new(Rope::showing_to_many(&texts, |all| show(all), &allocated));
        let reply = object! { "result": Out::Shared(shared) }.render();
        assert_eq!(reply.bytes_to_send() - reply.own_bytes(), 80_000);
    }

    #[test]
    fn short_output_lets_go_of_its_subject() {
        let texts = Rc::new(vec![Text::from("short")]);
        let rope = Rope::showing(&texts, |texts| show(texts));
        assert!(rope.contiguous().is_some() && Rc::strong_count(&texts) == 1);
    }
}
