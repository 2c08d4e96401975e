// The live page as a whole: what the address has chosen, how fresh the figures are, and the clicks.

const OLD_MS = 3500;
const TYPING_MS = 150;

/** @type {Feed<LiveView>} */
const overviewFeed = new Feed("/glance");
let place = readPlace();
/** The job that shows until one is chosen. It stays the same, so that its buttons do. */
let defaultJob = 0;
let answeredAt = Date.now();
let shownAt = Date.now();
let typingTimer = 0;

/** @returns {Place} */
function readPlace() {
  const parts = location.hash.match(/^#([1-9]\d{0,11})(?:(?:\/([^/]+))?\/([1-9]\d{0,14}))?$/);
  const stage = new URLSearchParams(`stage=${parts?.[2] ?? ""}`).get("stage") ?? "";
  return { job: Number(parts?.[1] ?? 0), stage, seq: Number(parts?.[3] ?? 0), valid: Boolean(parts) || !location.hash };
}

/** @type {() => void} */
function drawFreshness() {
  const isLate = !document.hidden && Date.now() - Math.max(answeredAt, shownAt) > OLD_MS;
  const outage = overviewFeed.error || (isLate ? "there is no answer" : "");
  const age = duration(Math.round((Date.now() - answeredAt) / 1000));
  document.body.classList.toggle("stale", outage !== "");
  patch(byId("outage"), outage && `These figures are old: ${outage}`);
  patch(byId("link"), outage ? `${age} old` : "live");
  byId("link").dataset.state = outage ? "lost" : "ready";
}

/** @type {(view: LiveView) => void} */
function drawChosen(view) {
  const wanted = place.job || defaultJob;
  const detail = place.valid && view.detail?.job === wanted ? view.detail : null;
  const missing = !place.valid ? `${location.hash} names no job; use #12 for a job, or #12/5 for its task`
    : overviewFeed.loading ? "" : view.missing;
  byId("detail").hidden = byId("disputes").hidden = byId("tasks").hidden = !detail || place.seq > 0;
  byId("task").hidden = !detail || !place.seq;
  if (!detail) {
    taskListFeed.followPage(null);
    patch(byId("job"), (wanted > 0 || !place.valid) && [
      h("a.button.back", { href: "#" }, "← Jobs"), h("p.empty.name", { role: "alert" }, missing || "Looking…")]);
    return;
  }
  drawJobHead(detail.summary);
  drawFailures(detail);
  drawTasks(detail.summary, !place.seq);
  if (place.seq) drawTask(place, detail.summary);
}

/** @type {() => void} */
function draw() {
  const { job, stage, seq } = place;
  overviewFeed.follow({ job: job || defaultJob }, true);
  taskFeed.follow(seq ? { job, stage, seq } : null, false);
  document.body.dataset.shows = seq ? "task" : job || !place.valid ? "job" : "pool";
  drawFreshness();
  const view = overviewFeed.value;
  if (!view) return;
  const pool = view.nodes[0]?.name ?? "";
  const running = view.jobs.find((candidate) => candidate.running > 0);
  document.title = `${running ? `${percent(running)}% · ` : ""}Muster on ${pool}`;
  keepingFocus(() => {
    patch(byId("pool"), pool);
    drawTiles(view);
    drawJobs(view, job || defaultJob);
    drawNodes(view.nodes);
    drawChosen(view);
  });
  noteButtons();
}

/** @type {(feed: Feed<any>) => void} */
function onAnswer(feed) {
  if (feed === overviewFeed && !feed.error) {
    answeredAt = Date.now();
    defaultJob = overviewFeed.value?.detail?.job ?? 0;
  }
  draw();
}

/** @type {() => Promise<void>} */
async function refreshAll() {
  jobFeed.refresh();
  taskListFeed.refresh();
  await Promise.all([overviewFeed.refresh(), taskFeed.refresh()]);
}

/** @type {() => void} */
function goUp() {
  location.hash = place.seq ? String(place.job) : "";
}

/** The focus follows the way in, and on the way out it returns to the row that was opened. */
function onHashChange() {
  const left = place;
  place = readPlace();
  draw();
  const [row] = left.seq && !place.seq && left.job === place.job
    ? findAll(`#tasks [href="${taskAddress(left.job, left.stage, left.seq)}"]`)
    : !place.job && place.valid ? findAll(`#jobs [href="#${left.job}"]`) : [];
  if (row) return row.focus();
  const panel = byId(!place.job && place.valid ? "jobs" : place.seq && !byId("task").hidden ? "task" : "job");
  panel.focus({ preventScroll: true });
  if (byId("job").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

/** @type {(button: HTMLElement) => void} */
function choose(button) {
  const { choice, value = "", stage = taskFilter.stage, cause = "" } = button.dataset;
  holdStill(null);
  if (choice === "jobs") {
    jobFilter.all = value === "all";
    if (!jobFilter.all) jobFilter.search = /** @type {HTMLInputElement} */ (byId("job-search")).value = "";
  } else if (choice === "job-page") jobFeed.turnPage(value);
  else if (choice === "task-page") taskListFeed.turnPage(value);
  else if (choice === "state") taskFilter.states = value;
  else if (choice === "stage") Object.assign(taskFilter, { stage: value, group: "" });
  else {
    Object.assign(taskFilter, { group: value, cause, stage, states: "", search: "" });
    /** @type {HTMLInputElement} */ (byId("task-search")).value = "";
    byId("tasks").focus();
  }
  draw();
}

document.addEventListener("click", (event) => {
  const element = around(event, "[data-action], [data-choice], a, [data-job]");
  if (element?.dataset.action) press(element, event);
  else if (element?.dataset.choice) choose(element);
  else if (element?.dataset.job && event.detail < 2 && !String(getSelection())) location.hash = element.dataset.job;
});
document.addEventListener("input", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  (field.id === "job-search" ? jobFilter : taskFilter).search = field.value.trim();
  holdStill(null);
  clearTimeout(typingTimer);
  typingTimer = setTimeout(draw, TYPING_MS);
});
document.addEventListener("visibilitychange", () => {
  shownAt = Date.now();
  refreshAll();
});
addEventListener("hashchange", onHashChange);
setInterval(drawFreshness, REFRESH_MS / 2);
draw();
