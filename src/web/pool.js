// Draws the tiles and the list of nodes.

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

/** @type {(node: Member) => Shape} */
function nodeRow(node) {
  const MAX_DRAWN_SLOTS = 16;
  /** @type {Record<string, string>} */
  const limbs = { "|- ": "i.on.arm", "`- ": "i.arm", "|  ": "i.on", "   ": "i" };
  const state = node.linked || node.state === "lost" ? node.state : "waiting";
  const note = [node.state !== "ready" && node.state, state !== node.state && "out of touch", node.reason]
    .filter(Boolean).join(": ");
  const colour = state === "owner-busy" ? "c2" : "c0";
  return h("div.node", { "data-key": node.name, "data-row": "" },
    h("span.branches", {}, (node.branches.match(/.../g) ?? []).slice(-8).map((limb) => h(limbs[limb]))),
    h("div.grow", {},
      h("div.row", {},
        h("i.dot", { "data-state": state, title: node.state }),
        h("span.name", {}, node.name),
        h("span.account.grow.clip.muted", {}, node.account),
        node.slots > 0 && state !== "lost" && [
          node.slots > MAX_DRAWN_SLOTS ? bar(node.slots, { [colour]: node.running })
            : h(`span.slots.${colour}`, {}, Array.from({ length: node.slots }, (_, i) => h(i < node.running ? "i.on" : "i"))),
          h("span.n.load.muted", {}, `${node.running}/${node.slots}`),
          actionButton(node.state === "draining" ? "undrain" : "drain", node.name, `node ${node.name}`)]),
      note && h("p.reason", { "data-state": state }, note)));
}

/** @type {(nodes: Member[]) => void} */
function drawNodes(nodes) {
  const states = [...new Set(nodes.map((node) => node.state))];
  patch(byId("nodes"),
    h("h2", {}, "Pool"),
    h("div.row.node-counts", {}, states.map((state) =>
      pill(state, `${nodes.filter((node) => node.state === state).length} ${state}`))),
    h("div.list", { "data-rows": "" }, steady("nodes", nodes, (node) => node.name).map(nodeRow)));
}
