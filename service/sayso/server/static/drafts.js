// What is typed into a form with `data-draft` stays in this tab until the server has taken it.
// It belongs to one person and one call: a form's page or its name says which call.
import { $, $$, element, person, root } from "./page.js";

const FIELDS = "input:not([type=hidden], [type=checkbox]), select, textarea, .correcting [type=checkbox]";
const page = $("main").dataset.address || location.pathname;

// By form and then by field: {label, value}.
const load = (path) => JSON.parse(sessionStorage.getItem(`drafts ${person} ${path}`) ?? "{}");
const store = (path, drafts) => sessionStorage.setItem(`drafts ${person} ${path}`, JSON.stringify(drafts));
const untyped = (field) => field.dataset.original ?? "";
const TICKED = "Ticked";
const valueOf = (field) => (field.type !== "checkbox" ? field.value : field.checked ? TICKED : "");

function setValue(field, value) {
  if (field.type === "checkbox") field.checked = value === TICKED;
  else field.value = value;
}

export function forgetDraft(name, path = page) {
  const drafts = load(path);
  delete drafts[name];
  store(path, drafts);
}

function remember({ target }) {
  const name = target.form?.dataset.draft;
  if (!name || !target.matches(FIELDS)) return;
  const drafts = load(page);
  const words = target.type === "checkbox" ? target.labels[0].lastChild : target.labels[0].firstChild;
  drafts[name] = { ...drafts[name], [target.name]: { label: words.textContent.trim(), value: valueOf(target) } };
  if (valueOf(target) === untyped(target)) delete drafts[name][target.name];
  store(page, drafts);
}

// What was typed for a call and would not count if the call were approved: [its form, its field, in words].
function passedOver(path) {
  return Object.entries(load(path)).flatMap(([name, fields]) =>
    Object.entries(fields).flatMap(([field, { value }]) => {
      if (/^(argument|remove|clear):/.test(field)) return [[name, field, "a correction"]];
      const words = { output: "an answer", message: "a reason for rejecting it" }[field];
      return words && value.trim() ? [[name, field, words]] : [];
    }),
  );
}

// Such as "a correction". Undefined if approving the call would pass nothing over.
export const typedInsteadOfApproving = (id) => passedOver(`${root}/approvals/${id}`)[0]?.[2];

function refuseToPassOver(event) {
  const [typed] = event.submitter?.value === "approve" ? passedOver(page) : [];
  $("#unsaved").hidden = !typed;
  if (!typed) return;
  event.preventDefault();
  $("#unsaved span").textContent = `Nothing was approved: you typed ${typed[2]}, and Approve would run the call as it is. Send that with its own button, or discard it.`;
}

function discardPassedOver() {
  const drafts = load(page);
  for (const [name, field] of passedOver(page)) {
    delete drafts[name][field];
    const input = formOf(name)?.elements.namedItem(field);
    if (input) setValue(input, untyped(input));
  }
  store(page, drafts);
  $("#unsaved").hidden = true;
  restoreDrafts();
}

const formOf = (name) => $$("form").find((form) => form.dataset.draft === name);

// Puts drafts back into their forms, and shows those whose form has gone.
export function restoreDrafts() {
  const unsent = [];
  for (const [name, fields] of Object.entries(load(page))) {
    for (const [field, { label, value }] of Object.entries(fields)) {
      const input = formOf(name)?.elements.namedItem(field);
      if (input && valueOf(input) !== value) {
        setValue(input, value);
        input.closest("details")?.setAttribute("open", "");
      } else if (!input && value.trim() && !name.startsWith("rejecting ")) {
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

export function setUpDrafts() {
  // What was typed before this script loaded is newer than any draft.
  $$(FIELDS).filter((field) => valueOf(field) !== untyped(field)).forEach((target) => remember({ target }));
  document.addEventListener("input", remember);
  document.addEventListener("submit", refuseToPassOver);
  $("#unsaved button").addEventListener("click", discardPassedOver);
  $("#unsent button").addEventListener("click", discardUnsent);
  if ($("main[data-seen]")) restoreDrafts();
}
