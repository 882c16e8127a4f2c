//! What an owner's counted tasks add up to in the present month. It rides in the ledger's row, which a sweep writes
//! anyway, so it is there for an allowance that is set in mid-month, and costs other owners nothing.
//!
//! A task counts in the month in which it was made, and its meters in that in which it ended, as on the bill.

use super::ledger::{ENDED, Ledger};
use crate::error::Result;
use crate::model::{Instant, Meters, TASKS};
use crate::objects::meters;
use crate::platform;
use crate::platform::Value::{self, Time};

impl Ledger<'_> {
    pub fn month(&self, now: Instant) -> Result<Meters> {
        let query = "SELECT iif(month = ?, spent, NULL) FROM ledger";
        let [spent] = self.0.one(query, &[Time(now.start_of_month())])?;
        meters::load(spent.optional_text()?)
    }

    /// For an index of an earlier format, from the tasks that it still has.
    pub fn start_month(&self) -> Result<()> {
        let swept = "tasks WHERE status_at <= (SELECT swept_until FROM ledger)";
        self.add_to_month(swept, &[], Instant::EPOCH)
    }

    /// Adds the ended ones among these tasks, and moves the sweep on to `swept_until` if that is later.
    pub(super) fn add_to_month(
        &self,
        tasks: &str,
        values: &[Value<'_>],
        swept_until: Instant,
    ) -> Result<()> {
        let now = platform::now();
        let start = now.start_of_month();
        let of_month = format!("{tasks} AND {ENDED} AND status_at >= {}", start.as_millis());
        let sums = format!(
            "SELECT coalesce(sum(created_at >= {}), 0), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
                count(meters) > 0 FROM {of_month}",
            start.as_millis()
        );
        let [made, input, output, has_meters] = self.0.one(&sums, values)?;
        let mut spent = self.month(now)?;
        let names = [TASKS, "input_tokens", "output_tokens"].map(String::from);
        let counts = [made.number()?, input.number()?, output.number()?];
        meters::add(&mut spent, names.into_iter().zip(counts).collect());
        if has_meters.is_true() {
            for task in self.0.scan(
                &format!("SELECT meters FROM {of_month} AND meters IS NOT NULL"),
                values,
            )? {
                let [counts] = task?;
                let mut counts = meters::load(counts.optional_text()?)?;
                counts.remove(TASKS);
                meters::add(&mut spent, counts);
            }
        }
        let spent = meters::save(&spent)?;
        self.0.run(
            "UPDATE ledger SET month = ?, spent = ?, swept_until = max(swept_until, ?)",
            &[
                Time(start),
                Value::text_or_null(spent.as_deref()),
                Time(swept_until),
            ],
        )
    }
}
