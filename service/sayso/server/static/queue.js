// The queue: live rows, selection and keys. Rows are only ever added at the end or changed in place.
import { confirm } from "./confirming.js";
import { forgetDraft } from "./drafts.js";
import { $, $$, ask, root } from "./page.js";

const queue = $("#queue");

let toastTimer;
function announce(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 6000);
}

// The selection and the keyboard's place are ids of calls, never positions. They are kept with the
// page's history entry, so that Back and a reload restore them to the same calls.
const selection = new Set(history.state?.selection);
let currentId = history.state?.currentId;

const rowOf = (id) => document.getElementById(id);
const pending = () => $$(".row.pending", queue);
const isPending = (id) => Boolean(rowOf(id)?.matches(".pending"));

function refresh() {
  for (const row of pending()) $("input", row).checked = selection.has(row.id);
  const count = selection.size;
  $("#count").textContent = count ? `${count} selected` : `Select all ${pending().length} shown`;
  $("#all").checked = count > 0 && pending().every((row) => selection.has(row.id));
  $$(".bulk button").forEach((button) => (button.disabled = !count));
  $(".bulk").hidden = !queue.children.length;
  history.replaceState({ selection: [...selection], currentId }, "");
}

// Takes calls that are no longer pending out of the selection. Returns whether `ids` had one.
function dropGone(ids, consequence) {
  const gone = ids.filter((id) => !isPending(id));
  if (!gone.length) return false;
  gone.forEach((id) => selection.delete(id));
  const which = gone.length === 1 ? "A call that you chose is" : `${gone.length} calls that you chose are`;
  announce(`${which} no longer pending here. ${consequence}`);
  refresh();
  return true;
}

// Opens whatever is folded in these rows. Returns whether there was any.
function unfold(rows) {
  const folded = rows.flatMap((row) => $$("details:not([open])", row));
  folded.forEach((fold) => (fold.open = true));
  folded[0]?.scrollIntoView({ block: "nearest" });
  return folded.length > 0;
}

function mark(row, status, text) {
  row.className = `row ${status}`;
  $(".state", row).textContent = text;
}

function report(outcomes, leftOut) {
  if (outcomes.length + leftOut === 1) return outcomes[0].error ?? outcomes[0].text;
  const count = (status) => outcomes.filter((each) => !each.error && each.status === status).length;
  const counts = {
    approved: count("approved"),
    rejected: count("rejected"),
    "still waiting for others": count("voted"),
    refused: outcomes.filter((each) => each.error).length,
    "left out": leftOut,
  };
  const parts = Object.entries(counts).filter(([, number]) => number).map(([words, number]) => `${number} ${words}`);
  return `${parts.join(", ")}. Each row says what became of it.`;
}

async function send(rows, action, message, leftOut) {
  const body = new URLSearchParams({ csrf: $("[name=csrf]").value, action, message });
  rows.forEach((row) => body.append("call", row.dataset.call));
  try {
    const outcomes = await ask(`${root}/decide`, { method: "POST", body });
    for (const { id, status, text, error } of outcomes) {
      const row = rowOf(id);
      if (error) row.dataset.refusal = error;
      mark(row, status, error ?? (status === "voted" ? `You approved. ${text}` : text));
      selection.delete(id);
    }
    if (action === "reject" && !outcomes.some((each) => each.error)) {
      $("#confirm form").reset();
      forgetDraft("queue");
    }
    announce(report(outcomes, leftOut));
  } catch (error) {
    announce(error.status ? error.message : "The server did not answer. Your vote may not have been recorded.");
  }
}

async function decide(ids, action) {
  if (!ids.length || dropGone(ids, "Nothing was decided.")) return;
  // These rows keep the digests that were read, even if an edit replaces them during the dialog.
  const chosen = ids.map(rowOf);
  const rows = chosen.filter((row) => action === "reject" || row.dataset.effect !== "none");
  if (!rows.length) return announce($(".why", chosen[0]).textContent);
  if (action === "approve" && unfold(rows)) {
    return announce("Nothing was approved yet: part of the arguments was folded away. Read it, then approve again.");
  }
  const message = action === "reject" || chosen.length > 1 ? await confirm(chosen, action) : "";
  if (message !== null) await send(rows, action, message, chosen.length - rows.length);
  refresh();
}

function mergeRow(shown, fresh) {
  if (shown.dataset.call !== fresh.dataset.call) {
    // What was selected is not what would now be approved.
    shown.replaceWith(fresh);
    selection.delete(fresh.id);
    if (currentId === fresh.id) currentId = undefined;
    announce("A colleague has edited a call. Read it again.");
  } else if (shown.matches(".pending, .gone")) {
    mark(shown, "pending", shown.dataset.refusal ?? $(".state", fresh).textContent);
    $(".meta", shown).replaceWith($(".meta", fresh));
    if (shown.dataset.effect !== fresh.dataset.effect) {
      shown.dataset.effect = fresh.dataset.effect;
      $(".buttons", shown).replaceWith($(".buttons", fresh));
      $(".why", shown)?.remove();
      $(".what", shown).append(...$$(".why", fresh));
    }
  }
}

export function mergeRows(page) {
  for (const row of pending()) {
    if (!page.getElementById(row.id)) mark(row, "gone", queue.dataset.gone);
  }
  let arrived = 0;
  for (const row of $$(".row", page)) {
    if (rowOf(row.id)) {
      mergeRow(rowOf(row.id), row);
    } else {
      queue.append(row);
      arrived += 1;
    }
  }
  // What became of the reviewer's own action matters more.
  if (arrived && !$("#toast").textContent) announce(arrived === 1 ? "A new call is waiting." : `${arrived} new calls are waiting.`);
  refresh();
}

function clearDecided() {
  if (!isPending(currentId)) currentId = undefined;
  refresh();
  location.reload();
}

function moveTo(row) {
  currentId = row?.id;
  $$(".row", queue).forEach((each) => each.toggleAttribute("data-current", each === row));
}

function onChange({ target }) {
  if (target.type !== "checkbox") return;
  const rows = target.id === "all" ? pending() : [target.closest(".row")].filter(Boolean);
  if (target.id === "all") selection.clear();
  rows.forEach((row) => (target.checked ? selection.add(row.id) : selection.delete(row.id)));
  refresh();
}

function onClick(event) {
  const { action } = event.target.dataset;
  const row = event.target.closest(".row");
  if (action && row) row.focus({ preventScroll: true }); // its buttons are about to go
  // The second half of a double click must not approve what the first half has only just shown.
  if (action && event.detail < 2) decide(row ? [row.id] : [...selection], action);
}

function onFocus({ target }) {
  if (target.closest("dialog")) return;
  moveTo(target.closest(".row"));
  history.replaceState({ ...history.state, currentId }, "");
}

function onKey(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea, dialog *");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = $$(".row", queue);
  const row = rowOf(currentId);
  const vote = (action) => {
    if (!selection.size) return decide(currentId ? [currentId] : [], action);
    if (dropGone([...selection], "Nothing was decided.")) return;
    // The selection may have scrolled out of sight, while the outline is on another call.
    if (!row || selection.has(row.id)) return decide([...selection], action);
    announce("This call is not in your selection. Select it too, or use the buttons above.");
  };
  const act = {
    j: () => rows[rows.indexOf(row) + 1]?.focus(),
    k: () => rows[rows.indexOf(row) - 1]?.focus(),
    x: () => row?.matches(".pending") && $("input", row).click(),
    a: () => event.repeat || vote("approve"),
    r: () => vote("reject"),
    c: clearDecided,
    Enter: event.target === row ? () => $("a", row).click() : undefined,
  }[event.key];
  if (act) {
    event.preventDefault();
    act();
  }
}

export function setUpQueue() {
  $("main").addEventListener("click", onClick);
  $("main").addEventListener("change", onChange);
  document.addEventListener("focusin", onFocus);
  document.addEventListener("keydown", onKey);
  dropGone([...selection], "The selection has only the others.");
  if (rowOf(currentId)) {
    moveTo(rowOf(currentId));
    rowOf(currentId).focus({ preventScroll: true });
  }
  refresh();
  // After Back, a browser may tick the boxes that were at the same places.
  addEventListener("pageshow", refresh);
}
