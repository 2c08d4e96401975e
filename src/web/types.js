// The shapes of what the server sends. site.c joins all the scripts into one module, in its order.

/**
 * From /glance (view/live_view.c and view/job_row.c).
 * @typedef {{state: string, sealed: boolean, total: number, done: number, failed: number,
 *   running: number, rate: number, estimate_s: number | null}} Progress
 * @typedef {Progress & {id: number, name: string, command: string, directory: string,
 *   started: number, ended: boolean, trouble: string, disputes: number, blocked: number,
 *   cancelled: number, reused: number, priority: number, max_running: number, hopeless: boolean,
 *   owner: string, foreign: boolean, hidden: boolean,
 *   reasons: string[], stages: (Progress & {name: string})[]}} Job
 * @typedef {{name: string, branches: string, state: string, reason: string, account: string,
 *   linked: boolean, slots: number, running: number}} Member
 * @typedef {{seq: number, args: string, node: string, trouble: string, voters: string[],
 *   stdout: string | null, stderr: string | null}} Example
 * @typedef {{key: string, stage: string, cause: string, count: number, examples: Example[]}} Group
 * @typedef {{job: number, summary: Job, failures: Group[], disputes: Group[]}} Detail
 * @typedef {{totals: Record<string, number>, jobs: Job[], nodes: Member[], detail: Detail | null,
 *   missing: string, throughput: number[]}} LiveView
 */

/**
 * From /jobs and /tasks (view/listing.c).
 * @template Row
 * @typedef {{rows: Row[], next: number}} Listing
 */

/**
 * From /tasks and /task (view/task_row.c and view/task_view.c).
 * @typedef {{seq: number, state: string, args: string, attempts: number, node: string,
 *   started: number, time: string, exit: string, cpu: string, memory: string, why: string}} Attempt
 * @typedef {{stdout: string, stderr: string, cut: boolean}} Output
 * @typedef {Attempt & {output: Output, output_trouble: string,
 *   earlier: (Attempt & {output: Output})[]}} Task
 */

/**
 * What the address names after its #, as 12, 12/5 or 12/train/5. A number is 0 where it names none.
 * @typedef {{job: number, stage: string, seq: number, valid: boolean}} Place
 */
