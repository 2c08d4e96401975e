// Draws the chosen job's failures and disputed votes, in their groups.

/**
 * For each list, the group that was first when the list was first seen. That one starts open, and
 * from then on only the user opens or closes a group.
 * @type {Map<string, string>}
 */
const firstGroups = new Map();

/** @type {(job: number, group: Group, example: Example, disputed: boolean) => Shape} */
function exampleBox(job, group, example, disputed) {
  const where = example.voters.length ? ` accepted from ${example.voters.join(", ")}` : example.node && ` on ${example.node}`;
  return h("div.example", { "data-key": example.seq },
    h("p.muted.name", {}, h("a", { href: taskAddress(job, group.stage, example.seq) }, `task ${example.seq}`),
      " (", h("code", {}, example.args), `)${where} ${example.trouble}`),
    !disputed && example === group.examples[0] && outputBoxes(example));
}

/** @type {(job: number, groups: Group[], disputed: boolean) => Shape} */
function groupList(job, groups, disputed) {
  const list = `${job} ${disputed}`;
  /** @type {(group: Group) => string} */
  const keyOf = (group) => `${group.key} ${group.stage}`;
  if (!firstGroups.has(list)) firstGroups.set(list, keyOf(groups[0]));
  return h("div.groups", { "data-key": list, "data-rows": "" }, groups.map((group) => {
    const more = group.count - group.examples.length;
    return h("details", { "data-key": keyOf(group), open: keyOf(group) === firstGroups.get(list) },
      h("summary", { "data-row": "" }, h(disputed ? "b.c2" : "b.bad", {}, count(group.count)), group.cause,
        group.stage && h("span.muted", {}, ` in stage ${group.stage}`)),
      group.examples.map((example) => exampleBox(job, group, example, disputed)),
      h("div.example.row", {},
        more > 0 && group.examples.length > 0 && h("span.muted", {}, `and ${count(more)} more`),
        h("button", { "data-choice": "group", "data-value": group.key, "data-stage": group.stage, "data-cause": group.cause },
          group.count === 1 ? "List it" : `List all ${count(group.count)}`)));
  }));
}

/** @type {(detail: Detail) => void} */
function drawFailures({ job, failures, disputes }) {
  const failed = failures.reduce((sum, group) => sum + group.count, 0);
  patch(byId("detail"), failures.length > 0 && [
    h("h2", {}, "Failures", h("span.muted", {}, `${counted(failed, "task")}, ${counted(failures.length, "cause")}`)),
    groupList(job, failures, false)]);
  patch(byId("disputes"), disputes.length > 0 && [h("h2", {}, "Disputed votes"), groupList(job, disputes, true)]);
}
