// The command line of scripts/chaos.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { check } from "./checks/index.mjs";
import { runCustomers } from "./customers.mjs";
import { readOptions } from "./options.mjs";
import { report } from "./report.mjs";
import { run, timeLimit } from "./workload/index.mjs";

const options = readOptions("scripts/chaos", {
  tasks: "1000",
  kills: "20",
  resets: "8",
  seed: randomBytes(4).toString("hex"),
  patience: "90",
  build: "",
  history: "",
});

function count(name, least, most) {
  const value = Number(options[name]);
  if (/^\d+$/.test(options[name]) && value >= least && value <= most) return value;
  console.error(`--${name} takes a whole number from ${least} to ${most}.`);
  process.exit(2);
}

const settings = {
  seed: options.seed,
  tasks: count("tasks", 1, 5000),
  kills: count("kills", 1, 200),
  // One run sits through every reset, and a task fails once it has been cut off 20 times.
  resets: count("resets", 0, 15),
  patience: count("patience", 1, 600) * 1000,
  build: options.build || undefined,
};
console.log(`Seed ${settings.seed}: ${settings.tasks} tasks, ${settings.kills} kills, ${settings.resets} resets`);
setTimeout(() => {
  console.error("Failed: the run passed its time limit.");
  process.exit(1);
}, timeLimit(settings)).unref();
const recorded = await run(settings, (line) => console.error(line));
if (options.history) writeFileSync(options.history, JSON.stringify(recorded));
const customers = await runCustomers({ seed: settings.seed, allowance: Math.ceil(settings.tasks / 5), kills: 8 });
console.error(`${customers.sends} sends raced for an allowance`);
const violations = { ...check(recorded), customers: customers.violations };
console.log(report(recorded, violations));
process.exitCode = Object.values(violations).flat().length > 0 ? 1 : 0;
