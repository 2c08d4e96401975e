// Words, figures and small shapes that the parts of the page share.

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

/** @type {(seconds: number) => string} */
const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @type {(job: number, stage: string, seq: number) => string} */
const taskTarget = (job, stage, seq) => [job, stage, seq].filter(Boolean).join("/");
/** @type {(job: number, stage: string, seq: number) => string} */
const taskAddress = (job, stage, seq) => `#${taskTarget(job, encodeURIComponent(stage), seq)}`;

/**
 * An action and its opposite share an element, which so keeps the focus.
 * @type {(action: string, target: string | number, noun: string) => Shape}
 */
function actionButton(action, target, noun) {
  const label = action[0].toUpperCase() + action.slice(1);
  return h("button", {
    "data-key": action === "cancel" ? "cancel" : "main", "data-action": action, "data-target": target,
    "data-noun": noun, "aria-label": `${label} ${noun}`,
  }, label);
}

/**
 * A button that changes only what the page shows.
 * @type {(choice: string, value: string, label: string, pressed: boolean) => Shape}
 */
const choiceButton = (choice, value, label, pressed) =>
  h("button", { "data-key": `${choice} ${value}`, "data-choice": choice, "data-value": value, "aria-pressed": String(pressed) }, label);

/** @type {(output: {stdout: string | null, stderr: string | null}) => Shape[]} */
const outputBoxes = (output) =>
  /** @type {const} */ (["stdout", "stderr"]).filter((name) => output[name]).map((name) =>
    h("div.output", { "data-key": name, "data-stream": name }, h("pre", { tabindex: 0 }, output[name])));
