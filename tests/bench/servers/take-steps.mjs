// The work of the steps part, which is the same in workerd and behind Restate.

/** Takes `count` steps in sequence, each of which gives 1, and adds them up. With a `url`, each gets its 1 from there. */
export async function takeSteps(step, { count, url }) {
  const work = url ? async () => (await fetch(url)).json() : () => 1;
  let sum = 0;
  for (let number = 0; number < count; number++) sum += await step(`step ${number}`, work);
  return sum;
}
