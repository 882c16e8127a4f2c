// A runner that answers in capitals: `A2A_EDGE_URL=… A2A_EDGE_KEY=… node runner.mjs AGENT`.

import { serve } from "a2a-edge/runner";

const { A2A_EDGE_URL: url = "", A2A_EDGE_KEY: key = "" } = process.env;

await serve({ url, key, agent: process.argv[2] }, async ({ message }, { step, write }) => {
  const text = message.parts[0].text ?? "";
  write(await step("shout", () => text.toUpperCase()));
});
