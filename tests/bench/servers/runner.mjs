// The same as runner.py, in Node.

import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "../../../package/runner.js";

const now = () => (performance.timeOrigin + performance.now()) / 1000;

await serve(JSON.parse(process.argv[2]), async ({ message }) => {
  const [began, seconds] = [now(), Number(message.parts[0].text)];
  if (seconds > 0) await sleep(seconds * 1000);
  return JSON.stringify([began, now()]);
});
