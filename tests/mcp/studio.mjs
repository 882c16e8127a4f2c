// An `http` agent with an answer of each kind. The message says which one to give.

import { after } from "node:test";
import { listen } from "../harness/index.mjs";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
export const EXACT = '{"big":12345678901234567890,"one":1.0,"huge":1e400}';

export const withParts = (...parts) => ({ artifacts: [{ artifactId: "answer", parts }] });

const ANSWERS = {
  data: { data: { words: 3, tags: ["a", null] } },
  exact: `{"data":${EXACT}}`,
  image: withParts({ text: "A dot." }, { raw: PNG, mediaType: "image/png", filename: "dot.png" }),
  files: withParts(
    { raw: "UklGRg==", mediaType: "audio/wav" },
    { raw: "JVBERg==", mediaType: "application/pdf", filename: "a b/ü.pdf" },
    { url: "https://files.example/report.csv", mediaType: "text/csv", filename: "report.csv" },
  ),
  draft: { state: "input-required", text: "Send it?", ...withParts({ text: "Dear Ada" }) },
  "sign in": { state: "auth-required", text: "Sign in at https://id.example/device" },
  silence: { state: "input-required" },
  refuse: { state: "rejected", text: "Not my field." },
};

/** To any other message it answers with all that it has been told in that conversation. */
export async function startStudio() {
  const told = Object.create(null);
  const { url, requests, close } = await listen(({ json }, response) => {
    const [{ text, data }] = json.message.parts;
    const earlier = (told[json.task.contextId] ??= []);
    earlier.push(text ?? JSON.stringify(data));
    const answer = ANSWERS[text] ?? { text: earlier.join(", ") };
    response.setHeader("content-type", "application/json");
    response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  after(close);
  return { settings: { kind: "http", url, description: "Makes things." }, requests };
}
