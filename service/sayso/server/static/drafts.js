// What is typed into a form with `data-draft` stays in this tab until the server has taken it.
// It belongs to one person and one call: a form's page or its name says which call.
import { $, $$, element, person, root } from "./page.js";

const FIELDS = "input:not([type=hidden], [type=checkbox]), select, textarea";
const page = $("main").dataset.address || location.pathname;

// By form and then by field: {label, value}.
const load = (path) => JSON.parse(sessionStorage.getItem(`drafts ${person} ${path}`) ?? "{}");
const store = (path, drafts) => sessionStorage.setItem(`drafts ${person} ${path}`, JSON.stringify(drafts));
const untyped = (field) => field.dataset.original ?? "";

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
  if (target.value === untyped(target)) delete drafts[name][target.name];
  store(page, drafts);
}

// What was typed for a call and would not count if the call were approved: [its form, its field, in words].
function passedOver(path) {
  return Object.entries(load(path)).flatMap(([name, fields]) =>
    Object.entries(fields).flatMap(([field, { value }]) => {
      if (field.startsWith("argument:")) return [[name, field, "a correction"]];
      const words = { output: "an answer", message: "a reason for rejecting it" }[field];
      return words && value.trim() ? [[name, field, words]] : [];
    }),
  );
}

// Such as "a correction". Undefined if approving the call would pass nothing over.
export const typedInsteadOfApproving = (id) => passedOver(`${root}/approvals/${id}`)[0]?.[2];

function refuseToPassOver(event) {
  const ticked = $(".correcting :checked[type=checkbox]") ? [[, , "a correction"]] : [];
  const [typed] = event.submitter?.value === "approve" ? [...passedOver(page), ...ticked] : [];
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
    if (input) input.value = untyped(input);
  }
  store(page, drafts);
  $$(".correcting [type=checkbox]").forEach((box) => (box.checked = false));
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
      if (input && input.value !== value) {
        input.value = value;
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
  $$(FIELDS).filter((field) => field.value !== untyped(field)).forEach((target) => remember({ target }));
  document.addEventListener("input", remember);
  document.addEventListener("submit", refuseToPassOver);
  $("#unsaved button").addEventListener("click", discardPassedOver);
  $("#unsent button").addEventListener("click", discardUnsent);
  if ($("main[data-seen]")) restoreDrafts();
}
