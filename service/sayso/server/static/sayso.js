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

const pending = () => $$(".row.pending", queue);
const selected = () => pending().filter((row) => $("input", row).checked);

function refresh() {
  const count = selected().length;
  $("#count").textContent = count ? `${count} selected` : "Select all";
  $("#all").checked = count > 0 && count === pending().length;
  $$(".bulk button").forEach((button) => (button.disabled = !count));
  $("#empty").hidden = queue.children.length > 0;
  document.title = `${pending().length ? `(${pending().length}) ` : ""}Approvals · Sayso`;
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

async function decide(rows, action) {
  if (!rows.length) return;
  const message = action === "reject" ? await askForReason(rows.length) : "";
  if (message === null) return;
  const body = new URLSearchParams({ csrf: $("[name=csrf]").value, action, message });
  rows.forEach((row) => body.append("call", row.dataset.call));
  try {
    const outcomes = await ask("/decide", body);
    for (const { id, status, text, error } of outcomes) {
      const row = document.getElementById(id);
      if (error) row.dataset.refusal = error;
      mark(row, status, error ?? text);
      $("input", row).checked = false;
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
    const shown = document.getElementById(row.id);
    if (!shown) {
      queue.append(row);
      arrived += 1;
    } else if (shown.matches(".pending, .gone")) {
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

function onKey(event) {
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea, dialog *");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = $$(".row", queue);
  const row = event.target.closest(".row");
  const targets = selected().length ? selected() : pending().filter((each) => each === row);
  // The selection may have scrolled out of sight, while the outline is on another call.
  const astray = row && targets.length && !targets.includes(row);
  const vote = (action) =>
    astray ? announce("This call is not in your selection. Select it too, or use the buttons above.") : decide(targets, action);
  const act = {
    j: () => rows[rows.indexOf(row) + 1]?.focus(),
    k: () => rows[rows.indexOf(row) - 1]?.focus(),
    x: () => row?.matches(".pending") && $("input", row).click(),
    a: () => event.repeat || vote("approve"),
    r: () => vote("reject"),
    c: () => location.reload(),
    Enter: event.target === row ? () => $("a", row).click() : undefined,
  }[event.key];
  if (act) {
    event.preventDefault();
    act();
  }
}

if (queue) {
  $("main").addEventListener("click", (event) => {
    const { action } = event.target.dataset;
    const row = event.target.closest(".row");
    if (action) decide(row ? [row] : selected(), action);
  });
  $("#all").addEventListener("change", ({ target }) => pending().forEach((row) => ($("input", row).checked = target.checked)));
  $("main").addEventListener("change", refresh);
  document.addEventListener("keydown", onKey);
  refresh();
  if (queue.dataset.live) follow(new URL(queue.dataset.live, location.href));
}
