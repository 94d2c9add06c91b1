// The queue: live rows, selection and keys. Rows are only ever added at the end or changed in place.
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const queue = $("#queue");

function ago(moment) {
  const seconds = (Date.now() - Date.parse(moment)) / 1000;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => Math.abs(seconds) >= each) ?? [1, "s"];
  const amount = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > -1 ? `${amount} ago` : `in ${amount}`;
}
setInterval(() => $$("time").forEach((each) => (each.textContent = ago(each.dateTime))), 5000);

let toastTimer;
function announce(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 6000);
}

async function ask(url, body) {
  const response = await fetch(url, { method: body ? "POST" : "GET", body, headers: { accept: "application/json" } });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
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
  $("#count").textContent = count ? `${count} selected` : "Select all";
  $("#all").checked = count > 0 && pending().every((row) => selection.has(row.id));
  $$(".bulk button").forEach((button) => (button.disabled = !count));
  $("#empty").hidden = queue.children.length > 0;
  document.title = `${pending().length ? `(${pending().length}) ` : ""}Approvals · Sayso`;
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

function askForReason(count) {
  const dialog = $("#reject");
  $("h2", dialog).textContent = count === 1 ? "Reject this call" : `Reject ${count} calls`;
  $("input", dialog).value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => (dialog.onclose = () => done(dialog.returnValue ? $("input", dialog).value : null)));
}

async function decide(ids, action) {
  if (!ids.length || dropGone(ids, "Nothing was decided.")) return;
  const rows = ids.map(rowOf);
  if (action === "approve" && unfold(rows)) {
    return announce("Nothing was approved yet: part of the arguments was folded away. Read it, then approve again.");
  }
  const message = action === "reject" ? await askForReason(rows.length) : "";
  if (message === null) return;
  const body = new URLSearchParams({ csrf: $("[name=csrf]").value, action, message });
  rows.forEach((row) => body.append("call", row.dataset.call));
  try {
    const outcomes = await ask(`${document.documentElement.dataset.root}/decide`, body);
    for (const { id, status, text, error } of outcomes) {
      const row = rowOf(id);
      if (error) row.dataset.refusal = error;
      mark(row, status, error ?? text);
      selection.delete(id);
    }
    const refused = outcomes.filter((each) => each.error);
    const shown = refused[0]?.error ?? (rows.length > 1 ? `Your vote is on ${rows.length} calls.` : outcomes[0].text);
    announce(refused.length && rows.length > 1 ? `${refused.length} of ${rows.length} were refused. ${shown}` : shown);
  } catch (error) {
    announce(error.status ? error.message : "The server did not answer. Your vote may not have been recorded.");
  }
  refresh();
}

function merge(html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  for (const row of pending()) {
    if (!fresh.getElementById(row.id)) mark(row, "gone", "No longer pending");
  }
  let arrived = 0;
  for (const row of $$(".row", fresh)) {
    const shown = rowOf(row.id);
    if (!shown) {
      queue.append(row);
      arrived += 1;
    } else if (shown.dataset.call !== row.dataset.call) {
      // What was selected is not what would now be approved.
      shown.replaceWith(row);
      selection.delete(row.id);
      if (currentId === row.id) currentId = undefined;
      announce("A colleague has edited a call. Read it again.");
    } else if (shown.matches(".pending, .gone")) {
      $(".meta", shown).replaceWith($(".meta", row));
      mark(shown, "pending", shown.dataset.refusal ?? $(".state", row).textContent);
    }
  }
  if (arrived) announce(arrived === 1 ? "A new call is waiting." : `${arrived} new calls are waiting.`);
  refresh();
}

async function follow(url) {
  for (;;) {
    try {
      const { seen, html } = await ask(url);
      url.searchParams.set("seen", seen);
      merge(html);
    } catch (error) {
      if (error.status === 401) return location.reload();
      announce("The connection is lost, so this list may be out of date. Trying again…");
      await sleep(3000);
    }
  }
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

if (queue) {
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
  if (queue.dataset.live) follow(new URL(queue.dataset.live, location.href));
}
