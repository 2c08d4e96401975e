// The live page. It follows dom.js in one script, and draws what /glance gives.

/**
 * @typedef {{state: string, sealed: boolean, total: number, done: number, failed: number,
 *   running: number, rate: number, estimate_s: number | null}} Progress
 * @typedef {Progress & {id: number, command: string, directory: string, started: number,
 *   ended: boolean, trouble: string, disputes: number, hopeless: boolean, reasons: string[],
 *   stages: (Progress & {name: string})[]}} Job
 * @typedef {{name: string, branches: string, state: string, reason: string, account: string,
 *   linked: boolean, slots: number, running: number}} Member
 * @typedef {{seq: number, args: string, node: string, trouble: string, voters: string[],
 *   stdout: string | null, stderr: string | null}} Example
 * @typedef {{stage: string, cause: string, count: number, examples: Example[]}} Group
 * @typedef {{job: number, failures: Group[], disputes: Group[]}} Detail
 * @typedef {{totals: Record<string, number>, jobs: Job[], nodes: Member[], detail: Detail | null,
 *   throughput: number[]}} LiveView
 */

const REFRESH_MS = 1000;
const HIDDEN_REFRESH_MS = 10000;
const NOTICE_MS = 5000;
const token = new URLSearchParams(location.search).get("token") ?? "";
let chosenJob = Number(location.hash.slice(1)) || 0;
let turn = 0;
let refreshTimer = 0;
let noticeTimer = 0;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(path: string, query: Record<string, string>) => string} */
const address = (path, query) => `${path}?${new URLSearchParams({ token, ...query })}`;
/** @type {(value: number) => string} */
const count = (value) => Math.round(value).toLocaleString("en");
/** @type {(value: number, noun: string) => string} */
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
/** @type {(rate: number) => string} */
const pace = (rate) => (rate < 100 ? rate.toFixed(1) : count(rate));
/** @type {(job: Progress) => number} */
const percent = (job) => Math.floor((100 * (job.done + job.failed)) / (job.total || 1));
/** @type {(state: string, text?: string) => Shape} */
const pill = (state, text = state) => h("span.pill", { "data-state": state }, text);

/** @type {(seconds: number) => string} */
function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (!minutes) return `${seconds}s`;
  if (!hours) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @type {(total: number, shares: Record<string, number>) => Shape} */
const bar = (total, shares) =>
  h("div.bar.grow", {}, Object.entries(shares).map(([colour, share]) =>
    h(`i.${colour}`, { style: `width:${(100 * share) / (total || 1)}%` })));

/** @type {(action: string, target: string | number) => Shape} */
const button = (action, target) =>
  h("button", { "data-key": action, "data-action": action, "data-target": target },
    action[0].toUpperCase() + action.slice(1));

/** @type {(view: LiveView) => Shape} */
function throughputTile({ throughput, totals }) {
  const SMOOTHED_S = 5;
  const first = throughput.findIndex(Boolean);
  const minutes = first < 0 ? 1 : Math.ceil((throughput.length - first) / 60);
  const rates = throughput
    .map((_, end) => throughput.slice(Math.max(0, end + 1 - SMOOTHED_S), end + 1))
    .map((seconds) => seconds.reduce((sum, tasks) => sum + tasks, 0) / seconds.length)
    .slice(-60 * minutes);
  const peak = Math.max(...rates);
  const trace = "M" + rates.map((rate, x) => `${x} ${(100 - (100 * rate) / (peak || 1)).toFixed(1)}`).join("L");
  const slow = totals.rate < 1 && peak > 0;
  const lastMinute = throughput.slice(-60).reduce((sum, tasks) => sum + tasks, 0);
  return h("section.tile.pace", {},
    h("div", {},
      h("h3", {}, "Throughput"),
      h("b", {}, slow ? count(lastMinute) : pace(totals.rate), h("small", {}, slow ? " tasks/min" : " tasks/s")),
      h("p.muted", {}, `peak ${pace(peak)}/s`)),
    h("div.grow", {},
      h("svg.c0", { viewBox: `0 0 ${rates.length - 1} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
        h("path.area", { d: `${trace}V100H0z` }), h("path.trace", { d: trace })),
      h("div.row.muted", {}, h("span", {}, `${minutes} min ago`), h("span", {}, "now"))));
}

/** @type {(view: LiveView) => void} */
function drawTiles(view) {
  const { totals, nodes } = view;
  const ready = nodes.filter((node) => node.state === "ready").length;
  const open = view.jobs.filter((job) => !job.ended);
  /** @type {(key: "total" | "done" | "failed") => number} */
  const sum = (key) => open.reduce((all, job) => all + job[key], 0);
  /** @type {(name: string, value: number, whole: number, gauge: Shape, note: string) => Shape} */
  const tile = (name, value, whole, gauge, note) =>
    h("section.tile", {}, h("h3", {}, name),
      h("b", {}, count(value), whole > 0 && h("small", {}, ` of ${count(whole)}`)), gauge, h("p.muted", {}, note));
  patch(byId("tiles"),
    throughputTile(view),
    tile("Tasks left", totals.tasks_left, 0, bar(sum("total"), { c0: sum("done"), bad: sum("failed") }),
      `in ${counted(totals.open_jobs, "job")}`),
    tile("Slots busy", totals.running, totals.slots, bar(totals.slots, { c0: totals.running }),
      `${count(totals.slots - totals.running)} unused`),
    tile("Nodes ready", ready, nodes.length, bar(nodes.length, { good: ready }),
      `${count(nodes.length - totals.nodes)} lost`));
}

/** @type {(job: Progress) => Shape} */
const progressBar = (job) =>
  bar(job.total, { [job.state === "done" ? "good" : job.running ? "c0" : "muted"]: job.done, bad: job.failed });

/** @type {(job: Progress) => string} */
const progressText = (job) => `${count(job.done + job.failed)} of ${count(job.total)}${job.sealed ? "" : "+"}`;

/** @type {(job: Job) => Shape} */
function jobFacts(job) {
  const left = job.estimate_s && `${job.sealed ? "about" : "at least"} ${duration(job.estimate_s)} left`;
  return h("div.row.facts.muted", {},
    h("strong", {}, `${percent(job)}%`),
    h("span", {}, progressText(job)),
    job.running > 0 && h("span", {}, `${count(job.running)} running`),
    job.rate > 0 && h("span", {}, job.rate < 1 ? `${pace(job.rate * 60)}/min` : `${pace(job.rate)}/s`),
    job.failed > 0 && h("span.bad", {}, `${count(job.failed)} failed`),
    job.disputes > 0 && h("span.c2", {}, counted(job.disputes, "dispute")),
    h("span.grow"),
    left ? h("strong", {}, left) : h("span", {}, "submitted ",
      new Date(job.started * 1000).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" })));
}

/** @type {(job: Job, chosen: boolean) => Shape} */
function jobRow(job, chosen) {
  const actions = !job.ended ? [job.state === "paused" ? "resume" : "pause", "cancel"]
    : job.state === "done" ? [] : ["retry"];
  const tone = job.hopeless ? "bad" : job.running ? "muted" : "warn";
  return h("div.job", { "data-key": job.id, "data-job": job.id, "aria-current": String(chosen), tabindex: 0 },
    h("div.row", {},
      pill(job.state), h("b", {}, `#${job.id}`),
      h("code.grow.clip", { title: `${job.command}\nin ${job.directory}` }, job.command),
      actions.map((action) => button(action, job.id))),
    job.state !== "done" && progressBar(job),
    jobFacts(job),
    (chosen || !job.ended) && job.stages.map((stage) =>
      h("div.row.stage.muted", {}, h("span.clip", {}, stage.name), progressBar(stage), h("span.n", {}, progressText(stage)))),
    job.reasons.slice(0, chosen || !job.running ? undefined : 1).map((reason) => h(`p.reason.${tone}`, {}, reason)),
    job.trouble && h("p.reason.bad", {}, job.trouble));
}

/** @type {(view: LiveView) => void} */
function drawJobs({ jobs, totals, detail }) {
  const unlisted = totals.open_jobs - jobs.filter((job) => !job.ended).length;
  patch(byId("jobs"),
    h("h2", {}, "Jobs", unlisted > 0 && h("span.muted", {}, `${count(unlisted)} more wait their turn`)),
    jobs.length
      ? h("div.list", {}, jobs.map((job) => jobRow(job, job.id === detail?.job)))
      : h("p.empty", {}, "No jobs yet. Try ", h("code", {}, "muster submit sleep ::: 5 10 15")));
}

/** @type {(node: Member) => Shape} */
function nodeRow(node) {
  const MAX_DRAWN_SLOTS = 16;
  /** @type {Record<string, string>} */
  const limbs = { "|- ": "i.on.arm", "`- ": "i.arm", "|  ": "i.on", "   ": "i" };
  const state = node.linked || node.state === "lost" ? node.state : "waiting";
  const note = [node.state !== "ready" && node.state, state !== node.state && "out of touch", node.reason]
    .filter(Boolean).join(": ");
  const colour = state === "owner-busy" ? "c2" : "c0";
  return h("div.node", { "data-key": node.name },
    h("span.branches", {}, (node.branches.match(/.../g) ?? []).slice(-8).map((limb) => h(limbs[limb]))),
    h("div.grow", {},
      h("div.row", {},
        h("i.dot", { "data-state": state, title: node.state }),
        h("span.name.clip", { title: node.name }, node.name),
        h("span.grow.clip.muted", {}, node.account),
        node.slots > 0 && state !== "lost" && [
          node.slots > MAX_DRAWN_SLOTS ? bar(node.slots, { [colour]: node.running })
            : h(`span.slots.${colour}`, {}, Array.from({ length: node.slots }, (_, i) => h(i < node.running ? "i.on" : "i"))),
          h("span.n.load.muted", {}, `${node.running}/${node.slots}`),
          button(node.state === "draining" ? "undrain" : "drain", node.name)]),
      note && h("p.reason", { "data-state": state }, note)));
}

/** @type {(nodes: Member[]) => void} */
function drawNodes(nodes) {
  const states = [...new Set(nodes.map((node) => node.state))];
  patch(byId("nodes"),
    h("h2", {}, "Pool"),
    h("div.row.node-counts", {}, states.map((state) =>
      pill(state, `${nodes.filter((node) => node.state === state).length} ${state}`))),
    h("div.list", {}, nodes.map(nodeRow)));
}

/** @type {(example: Example, disputed: boolean) => Shape} */
function exampleBox(example, disputed) {
  const where = example.voters.length ? ` accepted from ${example.voters.join(", ")}` : example.node && ` on ${example.node}`;
  /** @type {("stderr" | "stdout")[]} */
  const streams = disputed ? [] : ["stderr", "stdout"];
  return h("div.example", { "data-key": example.seq },
    h("p.muted", {}, `task ${example.seq} (`, h("code", {}, example.args), `)${where} ${example.trouble}`),
    streams.filter((name) => example[name]).map((name) => h("pre", { "data-stream": name }, example[name])));
}

/** @type {(job: number, groups: Group[], disputed: boolean) => Shape[]} */
const groupBoxes = (job, groups, disputed) =>
  groups.map((group, index) =>
    h("details", { "data-key": `${job} ${group.stage} ${group.cause}`, open: index === 0 },
      h("summary", {}, h(disputed ? "b.c2" : "b.bad", {}, count(group.count)), group.cause,
        group.stage && h("span.muted", {}, ` in stage ${group.stage}`)),
      group.examples.map((example) => exampleBox(example, disputed))));

/** @type {(detail: Detail | null) => void} */
function drawDetail(detail) {
  if (!detail) {
    patch(byId("detail"));
    patch(byId("disputes"));
    return;
  }
  const { job, failures, disputes } = detail;
  /** @type {(path: string) => string} */
  const link = (path) => address(path, { job: String(job) });
  patch(byId("detail"),
    h("h2.row", {},
      h("span.grow", {}, "Failures", h("span.muted", {}, `of job #${job}`)),
      h("a.button", { href: link("/report"), target: "_blank" }, "Report"),
      ["csv", "json"].map((kind) =>
        h("a.button", { href: link(`/tasks.${kind}`), download: `job-${job}.${kind}` }, kind.toUpperCase()))),
    failures.length ? groupBoxes(job, failures, false) : h("p.muted", {}, "None."));
  patch(byId("disputes"),
    disputes.length > 0 && [h("h2", {}, "Disputed votes", h("span.muted", {}, `of job #${job}`)), ...groupBoxes(job, disputes, true)]);
}

/** @type {(view: LiveView) => void} */
function draw(view) {
  const pool = view.nodes[0]?.name ?? "";
  const running = view.jobs.find((job) => job.running > 0);
  document.title = `${running ? `${percent(running)}% · ` : ""}Muster on ${pool}`;
  patch(byId("pool"), pool);
  drawTiles(view);
  drawJobs(view);
  drawNodes(view.nodes);
  drawDetail(view.detail);
}

/**
 * Its text, or an error that says why there is none.
 * @type {(url: string, method: string) => Promise<string>}
 */
async function ask(url, method) {
  const response = await fetch(url, { method }).catch(() => {
    throw new Error("`muster web` does not answer");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

/** @type {() => Promise<void>} */
async function refresh() {
  const mine = ++turn;
  let outage = "";
  clearTimeout(refreshTimer);
  try {
    const text = await ask(address("/glance", { job: String(chosenJob) }), "GET");
    if (mine === turn) draw(JSON.parse(text));
  } catch (error) {
    outage = /** @type {Error} */ (error).message;
  }
  if (mine !== turn) return;
  document.body.classList.toggle("stale", outage !== "");
  patch(byId("outage"), outage);
  patch(byId("link"), outage ? "out of touch" : "live");
  byId("link").dataset.state = outage ? "lost" : "ready";
  refreshTimer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

/** @type {(action: string, target: string) => Promise<void>} */
async function steer(action, target) {
  const notice = await ask(address("/steer", { action, target }), "POST").then(
    (text) => text.replace(/^done(; )?/, "").trim(),
    (error) => `Cannot ${action} ${target}: ${error.message}`);
  patch(byId("notice"), notice);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => patch(byId("notice")), NOTICE_MS);
  await refresh();
}

/** @type {(job: string) => void} */
function confirmCancel(job) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  patch(byId("question"), `Cancel job #${job}?`);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && steer("cancel", job);
  dialog.showModal();
}

/** @type {(event: Event) => void} */
function choose(event) {
  /** @type {HTMLElement | null} */
  const element = /** @type {Element} */ (event.target).closest("[data-action], [data-job]");
  const { action, target = "", job } = element?.dataset ?? {};
  if (action === "cancel") confirmCancel(target);
  else if (action) steer(action, target);
  else if (job) {
    chosenJob = Number(job);
    history.replaceState(null, "", `#${job}`);
    refresh();
  }
}

document.addEventListener("click", choose);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && /** @type {Element} */ (event.target).matches(".job")) choose(event);
});
document.addEventListener("visibilitychange", refresh);
refresh();
