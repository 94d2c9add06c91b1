// The dialog that says what a decision will do, before it is sent. It is given the calls' stakes.
import { forgetDraft, restoreDrafts } from "./drafts.js";
import { $, element } from "./page.js";

const calls = (count) => (count === 1 ? "1 call" : `${count} calls`);

// By a stake's `effect`.
const APPROVING = {
  runs: "will run",
  counts: "will get your vote, and still wait for others",
  none: "will be left out, because you may not approve",
};

function byTool(stakes) {
  const counts = new Map();
  stakes.forEach(({ tool }) => counts.set(tool, (counts.get(tool) ?? 0) + 1));
  return [...counts].map(([tool, count]) => `${count} × ${tool}`).join(", ");
}

function plan(stakes, action) {
  if (action === "reject") return [`${calls(stakes.length)} will not run, and the agent will be told: ${byTool(stakes)}.`];
  return Object.entries(APPROVING).flatMap(([effect, words]) => {
    const affected = stakes.filter((each) => each.effect === effect);
    return affected.length ? [`${calls(affected.length)} ${words}: ${byTool(affected)}.`] : [];
  });
}

const draftFor = (stakes) => `rejecting ${stakes.map(({ id }) => id).sort().join(" ")}`;

export const forgetReason = (stakes) => forgetDraft(draftFor(stakes));

// Gives the reason that was typed, or null if the reviewer went back.
export function confirm(stakes, action, { isAskedAgain }) {
  const dialog = $("#confirm");
  const reason = $("input", dialog);
  const verb = action === "reject" ? "Reject" : "Approve";
  dialog.dataset.stake = stakes.map(({ stake }) => stake).join(" ");
  $("h2", dialog).textContent = `${verb} ${stakes.length === 1 ? "this call" : calls(stakes.length)}`;
  $("#asked-again").hidden = !isAskedAgain;
  $("#plan").replaceChildren(...plan(stakes, action).map((line) => element("li", line)));
  Object.assign($("[value=yes]", dialog), { textContent: verb, className: action === "reject" ? "danger" : "primary" });
  reason.parentElement.hidden = action !== "reject";
  reason.value = "";
  reason.form.dataset.draft = draftFor(stakes);
  restoreDrafts();
  dialog.returnValue = "";
  dialog.showModal();
  // Enter that is held down, or pressed twice, must not answer a question that has only just been put.
  if (isAskedAgain) $("[value='']", dialog).focus();
  return new Promise((done) => {
    dialog.onclose = () => done(dialog.returnValue ? (action === "reject" ? reason.value : "") : null);
  });
}
