// Requests and statuses of the REST dialect.

/** Holds a send or a poll until the task ends or needs input. */
export const WAIT = { headers: { prefer: "wait=30" } };

export function restParts(text) {
  return [{ type: "text", text }];
}

export function restSend(text, fields) {
  return { messages: [{ role: "user", parts: restParts(text) }], ...fields };
}

/** A REST task's state under its A2A name. */
export function restState({ status, waiting_for }) {
  if (waiting_for) return `${waiting_for}-required`;
  return status.replace("cancelled", "canceled");
}
