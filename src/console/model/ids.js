// Ids: those that people paste, and those that the console draws.

/** The first UUID in a text, which may be a whole link or log line. @param {string} text */
export const uuidIn = (text) => /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i.exec(text)?.[0].toLowerCase();

/** `randomUUID` exists only on https and localhost. */
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
