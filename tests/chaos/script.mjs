// What a JavaScript agent is to do for a job. The caller's first message holds it, as JSON.
//
// A script is a list of stages, each of which waits for the one before it:
//
//   {branches}   lists of steps. The lists run side by side, and each one's steps in sequence
//   {write}      a word that is written outside any step
//   {ask}        a question
//   {sleep}      seconds
//
// A step is `{id, name, words, pause, once?, held?}`. It writes its words, and half way tells the witness
// that it runs. The witness leaves the first run of a `held` step open, for a fault to cut off.

/** `held` has the fields of one more step, which comes after the first two. */
export function makeScript(random, { questions, held }) {
  let count = 0;
  const step = (name, fields) => {
    const id = count++;
    const words = Array.from({ length: random.between(0, 3) }, (_, word) => `${id}.${word} `);
    return { id, name, words, pause: random.between(0, 80), ...fields };
  };
  const branch = (name) => Array.from({ length: random.between(1, 2) }, () => step(name));
  const beside = (...branches) => ({ branches: [...branches, branch("left"), branch("right")] });
  const stages = [{ write: "first " }, { branches: [[step("think", { words: ["so "] }), step("think")]] }];
  const middle = [
    () => beside(),
    () => ({ branches: [[step("send", { once: true })]] }),
    () => ({ write: "then " }),
    ...(held ? [() => beside([step("hold", { ...held, held: true, words: ["before ", "after "] })])] : []),
    ...(questions > 0 ? [() => ({ ask: "Which one?" })] : []),
    ...(random.chance(0.5) ? [() => ({ sleep: random.between(1, 10) / 10 })] : []),
  ];
  while (middle.length > 0) stages.push(middle.splice(random.between(0, middle.length - 1), 1)[0]());
  return [...stages, { branches: [[step("think")]] }];
}

/** Each step and each write outside one, with its place and its words. */
export function partsOf(script) {
  return script.flatMap(({ branches = [], write }, stage) => [
    ...(write ? [{ stage, words: [write] }] : []),
    ...branches.flatMap((steps, branch) => steps.map((step, place) => ({ ...step, stage, branch, place }))),
  ]);
}

export const stepsOf = (script) => partsOf(script).filter(({ name }) => name);

/** Whether `later` can start only once `earlier` has finished. */
export function follows(later, earlier) {
  if (later.stage !== earlier.stage) return later.stage > earlier.stage;
  return later.branch === earlier.branch && later.place > earlier.place;
}
