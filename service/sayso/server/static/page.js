// What the inbox's scripts share.
export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const root = document.documentElement.dataset.root;

export const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

// Throws an error that has a `status` if the server refused.
export async function ask(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { accept: "application/json" } });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

// Whom the page was made for. What they tick or type is kept under this.
export const person = $("main").dataset.person;

let toastTimer;
export function announce(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 6000);
}

// Does nothing while the element is busy already, so a double click is one action. Slow work says `words`.
export async function whileBusy(element, words, work) {
  if (element.getAttribute("aria-busy") === "true") return;
  element.setAttribute("aria-busy", "true");
  const progress = setInterval(() => announce(words), 600);
  try {
    return await work();
  } finally {
    clearInterval(progress);
    element.removeAttribute("aria-busy");
  }
}
