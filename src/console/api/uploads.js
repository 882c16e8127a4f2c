// Uploads a file to the server's bucket. `fetch` does not say how far an upload has come, so this is XMLHttpRequest.

import { lapse, token } from "./credential.js";
import { Refusal } from "./http.js";

export const MAX_UPLOAD_BYTES = 100 * 1024 * 1024;
/** The last bytes may lie in buffers on the way for a while. */
const SILENCE_MS = 60_000;

/**
 * Gives the file's URL.
 * @param {File} file @param {string} type @param {(bytes: number) => void} onProgress @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
export function upload(file, type, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const bearer = token.peek();
    const call = new XMLHttpRequest();
    let timer = setTimeout(() => call.abort(), SILENCE_MS);
    call.upload.onprogress = ({ loaded }) => {
      clearTimeout(timer);
      timer = setTimeout(() => call.abort(), SILENCE_MS);
      onProgress(loaded);
    };
    call.onloadend = () => {
      clearTimeout(timer);
      const { status, response } = call;
      if (status === 201 && response?.url) return resolve(response.url);
      if (status === 0) return reject(new Error("The connection broke off."));
      const message = response?.message ?? `The server answered HTTP ${status}.`;
      if (status === 401 && bearer === token.peek()) lapse.value = message;
      return reject(new Refusal(status, message));
    };
    signal.addEventListener("abort", () => call.abort());
    call.open("POST", `/a2a/files?${new URLSearchParams({ name: file.name })}`);
    call.responseType = "json";
    call.setRequestHeader("Authorization", `Bearer ${bearer}`);
    call.setRequestHeader("Content-Type", type);
    call.send(file);
  });
}
