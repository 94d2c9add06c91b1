// The server has the whole conversation, so a reload only has to ask for it again.
const $ = (selector) => document.querySelector(selector);
const ENDED = ["completed", "failed", "cancelled"];
const NOTES = {
  queued: "Queued. I will answer this next.",
  stuck: "A colleague is looking into this.",
  failed: "Something went wrong. Please try again.",
  cancelled: "This request was cancelled.",
};
const TITLES = { change_address: "Change your address", refund: "Refund" };

const otherTabs = new BroadcastChannel("chat");
let isSending = false;
let turns = [];
let following; // { id, source, parts }: the first turn that has not ended

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function post(path, body) {
  if (isSending) return false;
  isSending = true;
  const options = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const worked = await fetch(path, options).then((response) => response.ok, () => false);
  $("#problem").textContent = worked ? "" : "That did not go through. Please try again.";
  isSending = false;
  otherTabs.postMessage("changed");
  refresh();
  return worked;
}

function card(call) {
  const { address, order, cents } = call.arguments;
  const detail = address ?? `$${(cents / 100).toFixed(2)} on order ${order}`;
  const button = (label, className, yes) =>
    Object.assign(element("button", className, label), { onclick: () => post(`/calls/${call.id}`, { digest: call.digest, yes }) });
  const action = call.is_yours
    ? element("div", "choices", button("No", "", false), button("Confirm", "primary", true))
    : element("p", "waiting", "Waiting for our staff. You can keep writing, or come back later.");
  return element("section", "card", element("h2", "", TITLES[call.tool] ?? call.tool), element("p", "", detail), action);
}

function shown(turn) {
  const streamed = following?.id === turn.id ? [...following.parts.values()] : [];
  const texts = turn.words.length ? turn.words : streamed;
  const isWorking = ["ready", "running"].includes(turn.status);
  return [
    element("p", "bubble customer", turn.message),
    ...texts.map((text) => element("p", "bubble agent", text)),
    ...turn.calls.map(card),
    isWorking ? element("p", "note", "Writing…") : "",
    NOTES[turn.status] ? element("p", "note", NOTES[turn.status]) : "",
  ];
}

function render() {
  const main = $("main");
  const wasAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 80;
  $("#turns").replaceChildren(...turns.flatMap(shown));
  if (wasAtEnd) main.scrollTop = main.scrollHeight;
}

function follow(id) {
  following?.source.close();
  following = id && { id, source: new EventSource(`/turns/${id}/stream`), parts: new Map() };
  if (!following) return;
  const { source, parts } = following;
  source.addEventListener("run", refresh);
  source.addEventListener("delta", (event) => {
    const { part, text, discard } = JSON.parse(event.data);
    if (discard) parts.delete(part);
    else parts.set(part, (parts.get(part) ?? "") + text);
    render();
  });
  // The browser connects again by itself, unless it was answered with an error.
  source.onerror = () => source.readyState === EventSource.CLOSED && setTimeout(refresh, 2000);
}

let latest = 0;
async function refresh() {
  const mine = ++latest;
  const fresh = await fetch("/turns").then((response) => (response.ok ? response.json() : null), () => null);
  if (mine !== latest) return;
  if (!fresh) return void setTimeout(refresh, 2000);
  turns = fresh;
  const open = turns.find((turn) => !ENDED.includes(turn.status));
  if (open?.id !== following?.id || following?.source.readyState === EventSource.CLOSED) follow(open?.id);
  render();
}

$("form").onsubmit = async (event) => {
  event.preventDefault();
  const typed = $("input").value;
  // The text stays until it has been sent, and so does whatever is typed after it meanwhile.
  if (typed.trim() && (await post("/turns", { text: typed.trim() })) && $("input").value.startsWith(typed)) {
    $("input").value = $("input").value.slice(typed.length);
  }
};
$("#ideas").onclick = ({ target, detail }) => target.matches("button") && detail < 2 && post("/turns", { text: target.textContent });
otherTabs.onmessage = refresh;
addEventListener("focus", refresh);
refresh();
