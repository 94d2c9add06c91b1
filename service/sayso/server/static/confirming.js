// The dialog that says what a decision will do, before it is sent.
import { $, element } from "./page.js";

const calls = (count) => (count === 1 ? "1 call" : `${count} calls`);

// By a row's `data-effect`.
const APPROVING = {
  runs: "will run",
  counts: "will get your vote, and still wait for others",
  none: "will be left out, because you may not approve",
};

function byTool(rows) {
  const counts = new Map();
  rows.forEach(({ dataset }) => counts.set(dataset.tool, (counts.get(dataset.tool) ?? 0) + 1));
  return [...counts].map(([tool, count]) => `${count} × ${tool}`).join(", ");
}

function plan(rows, action) {
  if (action === "reject") return [`${calls(rows.length)} will not run, and the agent will be told: ${byTool(rows)}.`];
  return Object.entries(APPROVING).flatMap(([effect, words]) => {
    const affected = rows.filter((row) => row.dataset.effect === effect);
    return affected.length ? [`${calls(affected.length)} ${words}: ${byTool(affected)}.`] : [];
  });
}

// Gives the reason that was typed, or null if the reviewer went back.
export function confirm(rows, action) {
  const dialog = $("#confirm");
  const reason = $("input", dialog);
  const verb = action === "reject" ? "Reject" : "Approve";
  $("h2", dialog).textContent = `${verb} ${rows.length === 1 ? "this call" : calls(rows.length)}`;
  $("#plan").replaceChildren(...plan(rows, action).map((line) => element("li", line)));
  Object.assign($("[value=yes]", dialog), { textContent: verb, className: action === "reject" ? "danger" : "primary" });
  reason.parentElement.hidden = action !== "reject";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => {
    dialog.onclose = () => done(dialog.returnValue ? (action === "reject" ? reason.value : "") : null);
  });
}
