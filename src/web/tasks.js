// Draws the chosen job's list of tasks, and one task with its attempts and its output.

const TASK_STATES = ["running", "waiting", "done", "failed", "cancelled", "blocked", "reused"];

/** @type {ListFeed<Attempt>} */
const taskListFeed = new ListFeed("/tasks");
/** @type {Feed<Task>} */
const taskFeed = new Feed("/task");
const NO_TASK_FILTER = { job: 0, stage: "", states: "", search: "", group: "", cause: "" };
const taskFilter = { ...NO_TASK_FILTER };
let listedTasks = "";
/** @type {Output | null} */
let shownOutput = null;

/** @type {(job: number, task: Attempt) => Shape} */
const taskRow = (job, task) =>
  h("a.task", { "data-key": task.seq, "data-row": "", href: taskAddress(job, taskFilter.stage, task.seq) },
    h("b.n", {}, String(task.seq)),
    h("span", { "data-state": task.state }, task.state),
    h("code", {}, task.args),
    h("span.name.muted", {}, task.node),
    h("span.n.muted", {}, task.time),
    h("span.n.muted.extra", {}, task.attempts ? String(task.attempts) : "-"),
    h("span.n.muted.extra", {}, task.exit),
    h("span.n.muted.extra", {}, task.memory),
    task.why && h("span.why.bad", {}, task.why));

/** @type {(job: Job, shown: boolean) => void} */
function drawTasks(job, shown) {
  if (taskFilter.job !== job.id) Object.assign(taskFilter, NO_TASK_FILTER, { job: job.id, stage: job.stages[0]?.name ?? "" });
  const { cause, ...filter } = taskFilter;
  // Old rows may show while new ones load, but never as those of another job or stage.
  const list = taskTarget(job.id, filter.stage, 0);
  if (list !== listedTasks) taskListFeed.value = null;
  listedTasks = list;
  taskListFeed.followPage(shown ? filter : null);
  const rows = taskListFeed.value?.rows ?? [];
  patch(byId("tasks"),
    h("div.row.head", { "data-key": job.id },
      h("h2", {}, "Tasks"),
      h("input.grow", { id: "task-search", type: "search", placeholder: "Arguments, node or error", "aria-label": "Search the tasks" })),
    job.stages.length > 0 && h("div.row.filters.stages", { role: "group", "aria-label": "Stage" },
      job.stages.map(({ name }) => choiceButton("stage", name, name, name === filter.stage))),
    h("div.row.filters", { role: "group", "aria-label": "State" },
      ["", ...TASK_STATES].map((state) => choiceButton("state", state, state || "all", state === filter.states))),
    filter.group && h("div.row.filters.group", {},
      h("span.grow.name", {}, `Only: ${cause}`), h("button", { "data-choice": "group", "data-value": "" }, "Show all")),
    taskListFeed.status("No task matches."),
    rows.length > 0 && h("div.task.titles", { "aria-hidden": "true" },
      h("span.n", {}, "Task"), h("span", {}, "State"), h("span", {}, "Arguments"), h("span", {}, "Node"),
      ["Time", "Tries", "Exit", "Memory"].map((title) => h("span.n", {}, title))),
    h("div.task-rows", { "data-rows": "", "aria-busy": String(taskListFeed.loading) }, rows.map((task) => taskRow(job.id, task))),
    taskListFeed.pager("task-page"));
}

/** @type {(attempt: Attempt) => string} */
const attemptText = (attempt) => [
  attempt.node && `on ${attempt.node}`,
  attempt.started && `from ${moment(attempt.started)} for ${attempt.time}`,
  attempt.exit !== "-" && `exit ${attempt.exit}`,
  attempt.memory !== "-" && `${attempt.cpu} of CPU, ${attempt.memory}`,
].filter(Boolean).join(", ");

/** @type {(place: Place, task: Task) => Child[]} */
function taskOutput({ job, stage, seq }, task) {
  // A long output loses lines at its top, which would move the text under someone who reads there.
  const isRead = findAll("#output pre").some((box) => box.scrollTop < -4);
  const output = (shownOutput = isRead && shownOutput ? shownOutput : task.output);
  const command = `muster output ${job} ${seq}${stage && ` --stage ${stage}`}`;
  return [
    task.output_trouble && h("p.reason.warn", {}, task.output_trouble),
    h("div", { id: "output", "data-key": `${job} ${stage} ${seq}` }, outputBoxes(output)),
    !output.stdout && !output.stderr && h("p.empty", {}, task.started ? "It has printed nothing." : "It has not run."),
    isRead && task.state === "running" && h("p.reason.muted", {}, "Scroll to the end to follow the output again."),
    output.cut && h("p.reason.muted", {}, "This is only the end. ", h("code", {}, command), " prints all that is kept, and ",
      h("code", {}, "--stderr"), " the standard error."),
  ];
}

/** @type {(place: Place, job: Job) => void} */
function drawTask(place, job) {
  const { stage, seq } = place;
  const task = taskFeed.value;
  const name = `task ${seq}${stage && ` of stage ${stage}`}`;
  const isPending = task?.state === "running" || (task?.state === "waiting" && !job.ended);
  const target = taskTarget(job.id, stage, seq);
  patch(byId("task"),
    h("a.button", { href: `#${job.id}` }, "← Tasks"),
    h("div.row.head", { "data-key": target },
      task && pill(task.state), h("h2.grow.name", {}, `T${name.slice(1)}`),
      task && task.state !== "done" && task.state !== "reused" && actionButton(isPending ? "cancel" : "retry", target, `${name} of job #${job.id}`)),
    taskFeed.error && h("p.reason.bad", { role: "alert" }, taskFeed.error),
    ...(task ? [
      h("p", {}, h("code", {}, task.args)),
      task.attempts > 0 && h("p.reason.muted", {}, `Attempt ${task.attempts} ${attemptText(task)}`),
      task.why && h("p.reason.bad", {}, task.why),
      ...taskOutput(place, task),
      h("div.attempts", { "data-rows": "" }, [...task.earlier].reverse().map((attempt) =>
        h("details", { "data-key": `${target} ${attempt.attempts}` },
          h("summary", { "data-row": "" }, `Attempt ${attempt.attempts} ${attemptText(attempt)} `, h("span.bad", {}, attempt.why)),
          outputBoxes(attempt.output)))),
    ] : []));
}
