// Doing one thing many times.

/** Calls `work(index)` `count` times at once, and gives the results. */
export function atOnce(count, work) {
  return Promise.all(Array.from({ length: count }, (_, index) => work(index)));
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
