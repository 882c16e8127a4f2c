// The keys that were made at run time.

/** @import { Key } from "../api/admin.js" */
/** @import { Column } from "./table.jsx" */
import { revokeKey } from "../api/admin.js";
import { statusOf } from "../api/http.js";
import { moment } from "../model/format.js";
import { madeKey } from "../state/keys.js";
import { now, wake } from "../state/pace.js";
import { question } from "../state/question.js";
import { route } from "../state/route.js";
import { Empty } from "../views/notices.jsx";
import { Reported } from "../views/reported.jsx";
import { KeyForm } from "./key-form.jsx";
import { CustomerFilter, OncePicked } from "./picker.jsx";
import { drawCustomer, Table, useReport } from "./table.jsx";

/** @param {Key} key @param {() => void} onRevoked */
function askToRevoke(key, onRevoked) {
  async function revoke() {
    try {
      await revokeKey(key.id);
    } catch (error) {
      // Gone is what was asked for, perhaps by a try whose reply was lost.
      if (statusOf(error) !== 404) throw error;
    }
    if (madeKey.peek()?.id === key.id) madeKey.value = undefined;
    onRevoked();
  }
  question.value = {
    title: "Revoke this key?",
    subject: `${key.name ?? key.id} · ${key.org}`,
    consequence: `Its id is ${key.id}, and it was made on ${moment(key.created_at)}. It and the tokens made from it stop working within a minute. The customer's tasks stay.`,
    verb: "Revoke key",
    act: revoke,
  };
}

/** @param {Key} key */
function drawExpiry({ expires_at }) {
  if (!expires_at) return "Never";
  if (Date.parse(expires_at) <= now.value) return <span class="status failed">Expired</span>;
  return <time>{moment(expires_at)}</time>;
}

/** @param {Key} key */
function drawName({ id, name }) {
  return (
    <>
      {name && <div>{name}</div>}
      <small>{id}</small>
    </>
  );
}

export function KeyList() {
  const { customer } = route.value;
  const report = useReport("keys", { owner: customer });
  const readAgain = () => report.readAgain();
  /** @param {Key} key */
  const drawRevoke = (key) => (
    <button aria-label={`Revoke ${key.name ?? key.id}`} onClick={() => askToRevoke(key, readAgain)}>
      Revoke
    </button>
  );
  /** @type {Column<Key>[]} */
  const columns = [
    { name: "Key", kind: "wide", draw: drawName },
    { name: "Customer", draw: drawCustomer },
    { name: "Scopes", draw: (key) => <code>{key.scopes.join(" ")}</code> },
    { name: "Made", draw: (key) => <time>{moment(key.created_at)}</time> },
    { name: "Expires", draw: drawExpiry },
    { name: "Actions", kind: "action", draw: drawRevoke },
  ];
  const empty = (
    <Empty title={customer ? "This customer has no keys" : "No keys yet"}>
      Those in the <code>API_KEYS</code> setting are not listed here.
    </Empty>
  );
  return (
    <Reported report={report} what="keys" empty={empty}>
      {(rows) => <Table label="Keys" columns={columns} rows={rows} keyOf={(key) => key.id} />}
    </Reported>
  );
}

export function Keys() {
  return (
    <>
      <KeyForm onSent={wake} />
      <div class="toolbar">
        <CustomerFilter />
      </div>
      <OncePicked>
        <KeyList />
      </OncePicked>
    </>
  );
}
