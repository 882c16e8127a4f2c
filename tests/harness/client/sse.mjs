// Reads a server-sent event stream.

import { jsonOrUndefined } from "../json.mjs";

/** Yields `{id, event, data, json}` for each event in a stream of text. `id` is the event's own. */
export async function* readEvents(chunks) {
  let pending = "";
  let fields = { data: [] };
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const line of lines) {
      const [, name, value] = /^(data|id|event): ?(.*)$/s.exec(line) ?? [];
      if (name === "data") fields.data.push(value);
      else if (name) fields[name] = value;
      if (line !== "") continue;
      const data = fields.data.join("\n");
      if (fields.data.length > 0) yield { id: fields.id, event: fields.event, data, json: jsonOrUndefined(data) };
      fields = { data: [] };
    }
  }
}
