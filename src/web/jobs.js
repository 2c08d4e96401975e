// Draws the list of jobs, and the head of the chosen job.

/** @type {ListFeed<Job>} */
const jobFeed = new ListFeed("/jobs");
const jobFilter = { all: false, search: "" };

/** @type {(job: Progress) => Shape} */
const progressBar = (job) =>
  bar(job.total, { [job.state === "done" ? "good" : job.running ? "c0" : "muted"]: job.done, bad: job.failed });

/** @type {(job: Progress) => string} */
const progressText = (job) => `${count(job.done + job.failed)} of ${count(job.total)}${job.sealed ? "" : "+"}`;

/** @type {(job: Job) => Shape} */
function jobFacts(job) {
  const left = job.estimate_s && `${job.sealed ? "about" : "at least"} ${duration(job.estimate_s)} left`;
  const failed = job.failed - job.cancelled - job.blocked;
  return h("div.row.facts.muted", {},
    h("strong", {}, `${percent(job)}%`),
    h("span", {}, progressText(job)),
    job.running > 0 && h("span", {}, `${count(job.running)} running`),
    job.rate > 0 && h("span", {}, job.rate < 1 ? `${pace(job.rate * 60)}/min` : `${pace(job.rate)}/s`),
    failed > 0 && h("span.bad", {}, `${count(failed)} failed`),
    job.reused > 0 && h("span", {}, `${count(job.reused)} reused`),
    job.cancelled > 0 && h("span", {}, `${count(job.cancelled)} cancelled`),
    job.blocked > 0 && h("span.warn", {}, `${count(job.blocked)} blocked`),
    job.disputes > 0 && h("span.c2", {}, counted(job.disputes, "dispute")),
    h("span.grow"),
    job.owner !== "" && h("span", {}, job.owner),
    left ? h("strong", {}, left) : h("span", {}, moment(job.started)));
}

/** @type {(job: Job) => Shape[]} */
function jobButtons(job) {
  const actions = !job.ended ? [job.state === "paused" ? "resume" : "pause", "cancel"]
    : job.state === "done" ? [] : ["retry"];
  return job.hidden ? [] : actions.map((action) => actionButton(action, job.id, `job #${job.id}`));
}

/** @type {(job: Job) => Shape[]} */
const stageRows = (job) => job.stages.map((stage) =>
  h("div.row.stage.muted", {}, h("span.name", {}, stage.name), progressBar(stage), h("span.n", {}, progressText(stage))));

/** @type {(job: Job) => Shape[]} */
function reasonRows(job) {
  const tone = job.hopeless ? "bad" : job.running ? "muted" : "warn";
  return job.reasons.map((reason) => h(`p.reason.${tone}`, {}, reason))
    .concat(job.trouble ? [h("p.reason.bad", {}, job.trouble)] : []);
}

/** @type {(job: Job, chosen: boolean) => Shape} */
const jobRow = (job, chosen) =>
  h("div.job", { "data-key": job.id, "data-job": job.id, "data-row": "", "aria-current": String(chosen) },
    h("div.row.head", {},
      pill(job.state), h("a.grow.name", { href: `#${job.id}` }, `#${job.id} ${job.name}`), jobButtons(job)),
    !job.hidden && h("code.command", { title: job.command }, job.command),
    job.state !== "done" && progressBar(job),
    jobFacts(job),
    !job.ended && stageRows(job),
    reasonRows(job));

/** @type {(view: LiveView, chosen: number) => void} */
function drawJobs({ jobs, totals }, chosen) {
  const paged = jobFilter.all || jobFilter.search !== "";
  jobFeed.followPage(paged ? { search: jobFilter.search } : null);
  // The overview also has a job's pace and reasons.
  const current = new Map(jobs.map((job) => [job.id, job]));
  const rows = paged ? (jobFeed.value?.rows ?? []).map((job) => current.get(job.id) ?? job) : jobs;
  const unlisted = totals.all_jobs - jobs.length;
  patch(byId("jobs"),
    h("h2", {}, "Jobs", h("span.muted", {}, `${count(totals.open_jobs)} open, ${count(totals.all_jobs)} in all`)),
    h("div.row.filters", {},
      choiceButton("jobs", "current", "Current", !paged), choiceButton("jobs", "all", "All", paged),
      h("input.grow", { id: "job-search", type: "search", placeholder: "Search all jobs", "aria-label": "Search all jobs by number, name or command" })),
    paged && jobFeed.status("No job matches."),
    !paged && !jobs.length && h("p.empty", {}, "No jobs yet. Try ", h("code", {}, "muster submit sleep ::: 5 10 15")),
    h("div.list", { "data-key": paged ? `page ${jobFeed.cursors.length}` : "current", "data-rows": "", "aria-busy": String(paged && jobFeed.loading) },
      steady("jobs", rows, (job) => job.id).map((job) => jobRow(job, job.id === chosen))),
    paged ? jobFeed.pager("job-page") : unlisted > 0 && h("p.pager.muted", {}, `All has ${counted(unlisted, "more job")}.`));
}

/** @type {(job: Job) => void} */
function drawJobHead(job) {
  /** @type {(path: string) => string} */
  const link = (path) => address(path, { job: job.id });
  const settings = [`in ${job.directory}`, job.priority && `priority ${job.priority}`,
    job.max_running && `at most ${count(job.max_running)} at once`];
  patch(byId("job"),
    h("a.button.back", { href: "#" }, "← Jobs"),
    h("div.row.head", { "data-key": job.id },
      pill(job.state), h("h2.grow.name", {}, `Job #${job.id} ${job.name}`), jobButtons(job)),
    h("pre", {}, job.command),
    progressBar(job), jobFacts(job), stageRows(job), reasonRows(job),
    h("div.row.links", {},
      h("span.grow.name.muted", {}, settings.filter(Boolean).join(", ")),
      h("a.button", { href: link("/report"), target: "_blank" }, "Report"),
      ["csv", "json"].map((kind) =>
        h("a.button", { href: link(`/tasks.${kind}`), download: `job-${job.id}.${kind}` }, kind.toUpperCase()))));
}
