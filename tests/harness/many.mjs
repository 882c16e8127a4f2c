// Doing one thing many times.

/** A list of `make(index)`. */
export function many(count, make) {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** Calls `work(index)` `count` times at once, and gives the results. */
export function atOnce(count, work) {
  return Promise.all(many(count, work));
}

/** The same, `width` at a time. */
export async function repeat(count, work, width = 16) {
  const results = [];
  let next = 0;
  await atOnce(width, async () => {
    while (next < count) {
      const index = next++;
      results[index] = await work(index);
    }
  });
  return results;
}
