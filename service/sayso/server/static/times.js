// Times, in the reader's own zone.
import { $$ } from "./page.js";

const FORMS = {
  full: new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" }),
  hour: new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "numeric", minute: "numeric" }),
  day: new Intl.DateTimeFormat([], { month: "short", day: "numeric" }),
};
const WITH_ZONE = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "long" });

function ago(moment) {
  const seconds = (Date.now() - moment) / 1000;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => Math.abs(seconds) >= each) ?? [1, "s"];
  const amount = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > -1 ? `${amount} ago` : `in ${amount}`;
}

export function showTimes() {
  for (const time of $$("time")) {
    const moment = new Date(time.dateTime);
    const text = FORMS[time.dataset.form]?.format(moment) ?? ago(moment);
    if (time.textContent !== text) time.textContent = text;
    time.title = WITH_ZONE.format(moment);
  }
}
