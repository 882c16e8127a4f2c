// Files pass through the isolate, and never lie in it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import { atOnce, until } from "../harness/index.mjs";
import { MIB } from "./agents.mjs";
import { LIMIT_MB, measured } from "./stage.mjs";

/** In full it writes 3 GB, so each crowd sends only this much of each file unless WHOLE_FILES is set. */
const SENT_MIB = process.env.WHOLE_FILES ? 100 : 8;
const PIECE = Buffer.alloc(MIB, "f");

/** It is left open unless all 100 MiB are sent. */
async function upload(api, mib) {
  const headers = { authorization: `Bearer ${api.token}`, "content-length": 100 * MIB };
  const sending = request(`${api.url}/a2a/files`, { method: "POST", headers, agent: false });
  const replied = once(sending, "response");
  await pipeline(Readable.from(Array(mib).fill(PIECE)), sending, { end: mib === 100 });
  if (mib < 100) return void replied.catch(() => {});
  const [reply] = await replied;
  assert.equal(reply.statusCode, 201);
  return JSON.parse(Buffer.concat(await reply.toArray())).url;
}

test(`thirty uploads and thirty slow downloads of 100 MiB keep an isolate under ${LIMIT_MB} MB`, async (t) => {
  async function work({ server }) {
    const api = await server.client();
    const url = await upload(api, 100);
    const downloads = await atOnce(30, async () => (await once(request(url, { agent: false }).end(), "response"))[0]);
    const readSome = (download) =>
      until(() => download.read() && download.socket.bytesRead > MIB, { timeout: 120_000 });
    await Promise.all([atOnce(30, () => upload(api, SENT_MIB)), ...downloads.map(readSome)]);
    for (const download of downloads) download.destroy();
    return 0;
  }
  const outcome = await measured(undefined, work, {}, { bucket: true });
  t.diagnostic(JSON.stringify(outcome));
  assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
});
