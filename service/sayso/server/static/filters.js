// A list's filters. The address is the truth, whatever the browser remembers of the form.
import { $$ } from "./page.js";

function showAddress(form) {
  form.reset();
  for (const input of $$("[data-moment]", form)) {
    const moment = new Date(input.dataset.moment);
    if (!isNaN(moment)) input.value = new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  }
}

function tidy({ formData, target }) {
  for (const { name, value } of $$("[data-moment]", target)) {
    if (value) formData.set(name, `${new Date(value).toISOString().slice(0, 16)}Z`);
  }
  for (const [name, value] of [...formData]) {
    if (!value.trim()) formData.delete(name);
  }
}

export function setUpFilters(form) {
  addEventListener("pageshow", () => showAddress(form));
  form.addEventListener("formdata", tidy);
}
