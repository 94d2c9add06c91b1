// Sending a form: once, with a sign of progress, and with no second entry in the browser's history.
import { forgetDraft } from "./drafts.js";
import { announce, root, whileBusy } from "./page.js";

// A form that the server has refused goes again in the ordinary way, so that the browser shows the refusal.
let refused;

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  if (!response.redirected) {
    refused = form;
    return form.requestSubmit(submitter);
  }
  const { pathname } = new URL(response.url);
  if (pathname !== `${root}/signin`) forgetDraft(form.dataset.draft);
  if (response.url === location.href.split("#")[0]) location.reload();
  else if (location.pathname.startsWith(`${pathname}/`)) location.replace(response.url);
  else location.assign(response.url);
  await new Promise((done) => addEventListener("pageshow", done, { once: true }));
}

async function onSubmit(event) {
  const { target: form, submitter } = event;
  if (form.matches(".account")) sessionStorage.clear();
  if (event.defaultPrevented || form.getAttribute("method") !== "post" || !form.dataset.draft) return;
  if (form === refused) return void (refused = undefined);
  event.preventDefault();
  try {
    await whileBusy(form, "Sending…", () => send(form, submitter));
  } catch {
    announce("The server did not answer, so this may not have arrived. What you typed is kept.");
  }
}

export const setUpSending = () => document.addEventListener("submit", onSubmit);
