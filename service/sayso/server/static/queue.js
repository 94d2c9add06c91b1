// The queue: live rows, selection and keys. Rows are only ever added at the end or changed in place.
import { confirm, forgetReason } from "./confirming.js";
import { typedInsteadOfApproving } from "./drafts.js";
import { $, $$, announce, ask, person, root, whileBusy } from "./page.js";
import { isInSight, stakeOf } from "./seen.js";

const queue = $("#queue");

// The ticks and the keyboard's place belong to versions of calls, never to positions. They are kept with the
// page's history entry, so that Back and a reload restore them to the same calls, if those are unchanged.
const kept = history.state?.person === person ? history.state : {};
// By id: the version that was ticked.
const selection = new Map(kept.selection);
let current = kept.current;

const rowOf = (id) => document.getElementById(id);
const pending = () => $$(".row.pending", queue);
const isPending = (id) => Boolean(rowOf(id)?.matches(".pending"));
const isShown = (id, version) => Boolean(rowOf(id)) && stakeOf(rowOf(id)).version === version;
const keep = () => history.replaceState({ person, selection: [...selection], current }, "");

function refresh() {
  for (const row of pending()) $("input", row).checked = selection.has(row.id);
  const count = selection.size;
  $("#count").textContent = count ? `${count} selected` : `Select all ${pending().length} shown`;
  $("#all").checked = count > 0 && pending().every((row) => selection.has(row.id));
  $$(".bulk button").forEach((button) => (button.disabled = !count));
  $(".bulk").hidden = !queue.children.length;
  keep();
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

// What was chosen is not what would now be decided on. Returns whether there was such a tick.
function dropEdited() {
  if (rowOf(current?.id) && !isShown(current.id, current.version)) moveTo(undefined);
  const edited = [...selection].filter(([id, version]) => rowOf(id) && !isShown(id, version));
  edited.forEach(([id]) => selection.delete(id));
  return edited.length > 0;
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

// Gives the ids of the calls that this vote would have started, though the person was told that it would not.
async function send(stakes, action, message, leftOut) {
  const body = new URLSearchParams({ csrf: $("[name=csrf]").value, action, message });
  stakes.forEach(({ stake }) => body.append("call", stake));
  try {
    const deciding = () => ask(`${root}/decide`, { method: "POST", body });
    const outcomes = await (stakes.length > 1 ? whileBusy($(".bulk"), `Deciding ${stakes.length} calls…`, deciding) : deciding());
    if (!outcomes) return [];
    const toAskAgain = [];
    for (const { id, status, text, error, code } of outcomes) {
      const row = rowOf(id);
      if (code === "would_settle") {
        row.dataset.stake = `${stakeOf(row).version}:runs`;
        toAskAgain.push(id);
        continue;
      }
      if (error) row.dataset.refusal = error;
      mark(row, status, error ?? (status === "voted" ? `You approved. ${text}` : text));
      selection.delete(id);
    }
    if (action === "reject" && !outcomes.some((each) => each.error)) forgetReason(stakes);
    announce(report(outcomes, leftOut));
    return toAskAgain;
  } catch (error) {
    announce(error.status ? error.message : "The server did not answer. Your vote may not have been recorded.");
    return [];
  }
}

// Says why these rows may not be approved yet, if there is a reason. Returns whether there is.
function holdBack(rows) {
  const typedFor = rows.find((row) => typedInsteadOfApproving(row.id));
  if (typedFor) {
    typedFor.scrollIntoView({ block: "nearest" });
    announce(`Nothing was approved: you typed ${typedInsteadOfApproving(typedFor.id)} on the page of this call. Open it, and send or discard that.`);
    return true;
  }
  if (!unfold(rows)) return false;
  announce("Nothing was approved yet: part of the arguments was folded away. Read it, then approve again.");
  return true;
}

async function decide(ids, action, { isAskedAgain = false } = {}) {
  if (!ids.length || dropGone(ids, "Nothing was decided.")) return;
  if (ids.length === 1 && !isAskedAgain && !isInSight(rowOf(ids[0]))) {
    rowOf(ids[0]).scrollIntoView({ block: "nearest" });
    return announce("Nothing was decided: the call was out of sight. Here it is.");
  }
  const chosen = ids.map(rowOf).map(stakeOf);
  const stakes = chosen.filter(({ effect }) => action === "reject" || effect !== "none");
  if (!stakes.length) return announce($(".why", rowOf(ids[0])).textContent);
  if (action === "approve" && holdBack(stakes.map(({ id }) => rowOf(id)))) return;
  const needsDialog = action === "reject" || chosen.length > 1 || isAskedAgain;
  const message = needsDialog ? await confirm(chosen, action, { isAskedAgain }) : "";
  if (message === null) return refresh();
  // An edited call keeps the stake that was read, and the server refuses that.
  const hasOtherEffect = ({ id, version, stake }) => isPending(id) && isShown(id, version) && rowOf(id).dataset.stake !== stake;
  const toAskAgain =
    action === "approve" && chosen.some(hasOtherEffect)
      ? chosen.filter(({ id, version }) => isPending(id) && isShown(id, version)).map(({ id }) => id)
      : await send(stakes, action, message, chosen.length - stakes.length);
  refresh();
  await decide(toAskAgain, action, { isAskedAgain: true });
}

function mergeRow(shown, fresh) {
  if (stakeOf(shown).version !== stakeOf(fresh).version) {
    shown.replaceWith(fresh);
    dropEdited();
    announce("A colleague has edited a call. Read it again.");
  } else if (shown.matches(".pending")) {
    mark(shown, "pending", shown.dataset.refusal ?? $(".state", fresh).textContent);
    $(".meta", shown).replaceWith($(".meta", fresh));
    if (shown.dataset.stake !== fresh.dataset.stake) {
      shown.dataset.stake = fresh.dataset.stake;
      $(".buttons", shown).replaceWith($(".buttons", fresh));
      $(".why", shown)?.remove();
      $(".what", shown).append(...$$(".why", fresh));
    }
  }
}

// The ids in the list as the server last gave it.
let listed = new Set($$("#queue .row").map((row) => row.id));

// A row that has left the list, or that waits for others, may still be pending. Only the server can say.
async function followUp() {
  const open = $$(".row.voted, .row.pending", queue).filter((row) => row.matches(".voted") || !listed.has(row.id));
  if (!open.length) return;
  const query = new URLSearchParams(open.slice(0, 100).map((row) => ["id", row.id]));
  for (const { id, status, text } of await ask(`${root}/standings?${query}`).catch(() => [])) {
    const row = rowOf(id);
    if (!row.matches(".voted, .pending") || (status === "pending" && row.matches(".voted"))) continue;
    const isOwnVote = status === "voted" && $(".state", row).textContent.startsWith("You approved");
    mark(row, status, isOwnVote ? `You approved. ${text}` : text);
  }
  refresh();
}

export function mergeRows(page) {
  listed = new Set($$(".row", page).map((row) => row.id));
  followUp();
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
  if (!isPending(current?.id)) current = undefined;
  refresh();
  location.reload();
}

function moveTo(row) {
  current = row ? stakeOf(row) : undefined;
  $$(".row", queue).forEach((each) => each.toggleAttribute("data-current", each === row));
}

function onChange({ target }) {
  if (target.type !== "checkbox") return;
  const rows = target.id === "all" ? pending() : [target.closest(".row")].filter(Boolean);
  if (target.id === "all") selection.clear();
  rows.forEach((row) => (target.checked ? selection.set(row.id, stakeOf(row).version) : selection.delete(row.id)));
  refresh();
}

function onClick(event) {
  const { action } = event.target.dataset;
  const row = event.target.closest(".row");
  if (action && row) row.focus({ preventScroll: true }); // its buttons are about to go
  // The second half of a double click must not approve what the first half has only just shown.
  if (action && event.detail < 2) decide(row ? [row.id] : [...selection.keys()], action);
}

function onFocus({ target }) {
  if (target.closest("dialog")) return;
  moveTo(target.closest(".row"));
  keep();
}

function onKey(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea, dialog *");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = $$(".row", queue);
  const row = rowOf(current?.id);
  const vote = (action) => {
    if (!selection.size) return decide(current ? [current.id] : [], action);
    if (dropGone([...selection.keys()], "Nothing was decided.")) return;
    // The selection may have scrolled out of sight, while the outline is on another call.
    if (!row || selection.has(row.id)) return decide([...selection.keys()], action);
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
  dropGone([...selection.keys()], "The selection has only the others.");
  if (dropEdited()) announce("A call that you had selected has been edited, so it is no longer selected. Read it again.");
  if (rowOf(current?.id)) {
    moveTo(rowOf(current.id));
    rowOf(current.id).focus({ preventScroll: true });
  }
  refresh();
  // After Back, a browser may tick the boxes that were at the same places.
  addEventListener("pageshow", refresh);
  setInterval(() => document.hidden || followUp(), 5000);
}
