// A runner's upload. It lies on the disk meanwhile, so that its length is known and it can be sent again.

import { openAsBlob } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { insist } from "./wire.js";

const LONGEST_UPLOAD_SECONDS = 3600;

/**
 * Gives the part that names it.
 *
 * @param {{url: string, token: string}} server
 * @param {string | undefined} name
 * @param {Response} response
 * @param {AbortSignal} signal
 */
export async function upload({ url, token }, name, response, signal) {
  const folder = await mkdtemp(join(tmpdir(), "a2a-edge-upload-"));
  try {
    const path = join(folder, "file");
    await writeFile(path, /** @type {any} */ (response.body), { signal });
    const call = {
      url: `${url}/a2a/files?${new URLSearchParams({ name: name ?? "" })}`,
      token,
      headers: { "content-type": response.headers.get("content-type") ?? "application/octet-stream" },
      body: await openAsBlob(path),
      seconds: LONGEST_UPLOAD_SECONDS,
    };
    const file = JSON.parse((await insist(call, signal)).text);
    return { url: file.url, filename: file.name ?? undefined, mediaType: file.media_type };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
