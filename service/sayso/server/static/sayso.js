import { setUpDrafts } from "./drafts.js";
import { setUpFilters } from "./filters.js";
import { keepLive } from "./live.js";
import { $, $$ } from "./page.js";
import { mergeRows, setUpQueue } from "./queue.js";
import { setUpSeen } from "./seen.js";
import { setUpSending } from "./sending.js";
import { showTimes } from "./times.js";

showTimes();
setInterval(showTimes, 5000);
setUpDrafts();
setUpSeen();
setUpSending();
document.documentElement.toggleAttribute("data-scripted", true);
$$(".filters").forEach(setUpFilters);
if ($("#queue")) setUpQueue();
if ($("main[data-seen]")) keepLive($("#queue") && mergeRows);
