// Medians and Markdown. Results go to standard output, and progress to standard error.

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The least value that `share` of them do not exceed. */
export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

/** Blank where there is none, as for a ratio to a case that was not run. */
export function figure(value, digits = 0) {
  if (!Number.isFinite(value)) return "";
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function progress(text) {
  console.error(`==> ${text}`);
}

/** The first column names the row, and the others hold figures. */
export function printTable(title, note, header, rows) {
  const rule = header.map((_, column) => (column === 0 ? "---" : "--:"));
  const lines = [header, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n## ${title}\n\n${note}\n\n${lines.join("\n")}`);
}

/** The median of each measure. They take turns, and at going first, so that a slow spell of the machine falls on all. */
export async function interleaved(measures, times) {
  const samples = measures.map((measure) => ({ measure, values: [] }));
  for (let time = 0; time < times; time++) {
    for (const { measure, values } of time % 2 === 0 ? samples : samples.toReversed()) values.push(await measure());
  }
  return samples.map(({ values }) => median(values));
}

/** In ms. */
export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}
