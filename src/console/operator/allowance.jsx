// A customer's caps for the month, what they have used, and the form that sets a cap.

/** @import { Terms } from "../api/admin.js" */
import { useSignal } from "@preact/signals";
import { setCap } from "../api/admin.js";
import { explain } from "../api/http.js";
import { count } from "../model/format.js";
import { Problem } from "../views/notices.jsx";

const USUAL_METERS = ["tasks", "input_tokens", "output_tokens"];

/** @param {{terms: Terms, onChanged: () => void}} props */
export function Allowance({ terms, onChanged }) {
  const problem = useSignal("");
  const [caps, used] = [new Map(Object.entries(terms.monthly ?? {})), new Map(Object.entries(terms.used))];
  const names = [...new Set([...USUAL_METERS, ...caps.keys(), ...used.keys()])];

  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const cap = fields.get("cap");
    problem.value = "";
    try {
      await setCap(terms.owner, String(fields.get("meter")), cap === "" ? null : Number(cap));
    } catch (error) {
      problem.value = explain(error);
    }
    onChanged();
  }

  /** @param {string} name */
  function drawMeter(name) {
    const [cap, spent] = [caps.get(name), used.get(name) ?? 0];
    return (
      <div class={cap !== undefined && spent >= cap ? "bad" : undefined}>
        <dt>{name}</dt>
        <dd>
          {count(spent)}
          {cap !== undefined && <small> of {count(cap)}</small>}
        </dd>
      </div>
    );
  }

  return (
    <form class="panel" aria-label="Allowance" onSubmit={submit}>
      <h2>Allowance and use in {terms.month}</h2>
      <dl class="figures">{names.map(drawMeter)}</dl>
      <div class="toolbar">
        <select name="meter" aria-label="What to cap">
          {names.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <input name="cap" type="number" min="0" aria-label="Monthly cap" placeholder="No cap" />
        <button>Set cap</button>
      </div>
      <Problem text={problem.value} />
    </form>
  );
}
