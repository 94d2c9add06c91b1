// Keeps a page true: asks the server for it again, and replaces the parts that have changed.
import { restoreDrafts } from "./drafts.js";
import { $, $$, ask, person, root } from "./page.js";
import { holdIfChanged } from "./seen.js";
import { showTimes } from "./times.js";

const main = $("main");
const LONGEST_ANSWER_MS = 35_000;
const RETRY_MS = 2_000;
// A browser has six connections for a site, so a tab in the background does not hold one.
const BACKGROUND_MS = 20_000;

// A part with `data-version` is replaced only for another version. Times change by themselves.
const versionOf = (part) => part.dataset.version ?? part.innerHTML.replace(/>[^<]*<\/time>/g, "");
const versions = new Map($$("[data-part]").map((part) => [part.dataset.part, versionOf(part)]));

function replacePart(shown, fresh) {
  const titleOf = (details) => $("summary", details).textContent;
  const opened = $$("details[open]", shown).map(titleOf);
  const focused = shown.contains(document.activeElement) ? document.activeElement : null;
  const ticked = $$("input:checked", shown).map((box) => box.name);
  shown.replaceWith(fresh);
  // A part with a version has been replaced for another call, so its ticks go.
  if (!fresh.dataset.version) $$("[type=checkbox]", fresh).forEach((box) => (box.checked = ticked.includes(box.name)));
  $$("details", fresh).forEach((details) => (details.open ||= opened.includes(titleOf(details))));
  restoreDrafts();
  if (!focused || focused.matches("button")) return;
  const place = (each) => [each.form?.dataset.draft, each.name, each.href].join();
  const again = $$(focused.localName, fresh).find((each) => place(each) === place(focused));
  again?.focus({ preventScroll: true });
  if (focused.selectionStart != null) again?.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}

function update(fresh) {
  document.title = fresh.title;
  main.dataset.stake = $("main", fresh).dataset.stake;
  for (const part of $$("[data-part]", fresh)) {
    const name = part.dataset.part;
    if (versions.get(name) === versionOf(part)) continue;
    versions.set(name, versionOf(part));
    replacePart($(`[data-part="${name}"]`), part);
  }
  // Signing in again, in any tab, can change both of these.
  $$("[name=csrf]").forEach((input) => (input.value = $("[name=csrf]", fresh).value));
  $(".who").textContent = $(".who", fresh).textContent;
  holdIfChanged();
}

function pause(ms) {
  return new Promise((done) => {
    const over = new AbortController();
    const end = () => done(over.abort());
    setTimeout(end, ms);
    document.addEventListener("visibilitychange", end, { signal: over.signal });
  });
}

export async function keepLive(onFresh) {
  const url = new URL(main.dataset.address || location.href, location.href);
  const here = url.pathname.slice(root.length) + url.search;
  $("#signed-out a").search = new URLSearchParams({ next: here });
  let seen = main.dataset.seen;
  let asking;
  document.addEventListener("visibilitychange", () => asking?.abort("hidden or shown"));
  addEventListener("offline", () => asking?.abort());
  for (;;) {
    if (document.hidden) await pause(BACKGROUND_MS);
    asking = new AbortController();
    // With no state to compare, the server answers at once.
    url.searchParams.set("seen", document.hidden ? "" : seen);
    try {
      const answer = await ask(url, { signal: AbortSignal.any([asking.signal, AbortSignal.timeout(LONGEST_ANSWER_MS)]) });
      seen = answer.seen;
      $("#offline").hidden = $("#signed-out").hidden = true;
      if (answer.html) {
        const fresh = new DOMParser().parseFromString(answer.html, "text/html");
        // Somebody else has signed in, in another tab. Nothing that is ticked or typed here is theirs.
        if ($("main", fresh).dataset.person !== person) return location.replace(location.origin + root + here);
        update(fresh);
        onFresh?.(fresh);
        showTimes();
      }
    } catch (error) {
      if (asking.signal.reason === "hidden or shown") continue;
      $("#signed-out").hidden = error.status !== 401;
      $("#offline").hidden = error.status === 401;
      seen = "";
      await pause(RETRY_MS);
    }
  }
}
