// What is typed into a form with `data-draft` stays in this tab until the server has taken it.
import { $, $$, element } from "./page.js";

const FIELDS = "input:not([type=hidden], [type=checkbox]), select, textarea";
const page = $("main").dataset.address || location.pathname;

// By form and then by field: {label, value}.
const load = (path) => JSON.parse(sessionStorage.getItem(`drafts ${path}`) ?? "{}");
const store = (path, drafts) => sessionStorage.setItem(`drafts ${path}`, JSON.stringify(drafts));

export function forgetDraft(name, path = page) {
  const drafts = load(path);
  delete drafts[name];
  store(path, drafts);
}

function remember({ target }) {
  const name = target.form?.dataset.draft;
  if (!name || !target.matches(FIELDS)) return;
  const drafts = load(page);
  const label = target.labels[0].firstChild.textContent.trim();
  drafts[name] = { ...drafts[name], [target.name]: { label, value: target.value } };
  store(page, drafts);
}

const formOf = (name) => $$("form").find((form) => form.dataset.draft === name);

// Puts drafts back into their forms, and shows those whose form has gone.
export function restoreDrafts() {
  const unsent = [];
  for (const [name, fields] of Object.entries(load(page))) {
    for (const [field, { label, value }] of Object.entries(fields)) {
      const input = formOf(name)?.elements.namedItem(field);
      if (input && input.value !== value) {
        input.value = value;
        input.closest("details")?.setAttribute("open", "");
      } else if (!input && value.trim() && name !== "queue") {
        unsent.push(element("dt", label), element("dd", value));
      }
    }
  }
  $("#unsent dl").replaceChildren(...unsent);
  $("#unsent").hidden = !unsent.length;
}

function discardUnsent() {
  Object.keys(load(page)).filter((name) => !formOf(name)).forEach((name) => forgetDraft(name));
  $("#unsent").hidden = true;
}

function noteSending({ target }) {
  if (target.matches(".account")) sessionStorage.clear();
  else if (target.method === "post" && target.dataset.draft) sessionStorage.setItem("sending", JSON.stringify([target.dataset.draft, page]));
}

// The server redirects to a live page when it has taken a form. A refusal comes with no redirect.
function settleSending() {
  const sending = JSON.parse(sessionStorage.getItem("sending"));
  const [navigation] = performance.getEntriesByType("navigation");
  if (sending && navigation.redirectCount && $("main[data-seen]")) forgetDraft(...sending);
  sessionStorage.removeItem("sending");
}

export function setUpDrafts() {
  settleSending();
  // What was typed before this script loaded is newer than any draft.
  const isTyped = (field) => "defaultValue" in field && field.value !== field.defaultValue;
  $$(FIELDS).filter(isTyped).forEach((target) => remember({ target }));
  document.addEventListener("input", remember);
  document.addEventListener("submit", noteSending);
  $("#unsent button").addEventListener("click", discardUnsent);
  if ($("main[data-seen]")) restoreDrafts();
}
