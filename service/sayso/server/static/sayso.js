import { setUpDrafts } from "./drafts.js";
import { setUpFilters } from "./filters.js";
import { keepLive } from "./live.js";
import { $, $$ } from "./page.js";
import { mergeRows, setUpQueue } from "./queue.js";
import { showTimes } from "./times.js";

showTimes();
setInterval(showTimes, 5000);
setUpDrafts();
$$(".filters").forEach(setUpFilters);
if ($("#queue")) setUpQueue();
if ($("main[data-seen]")) keepLive($("#queue") && mergeRows);
