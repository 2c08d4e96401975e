// Asks the server, and keeps each answer fresh for as long as the page shows it.

const REFRESH_MS = 1000;
const HIDDEN_REFRESH_MS = 10000;
const ANSWER_MS = 8000;
const PAGE_ROWS = 50;
// A search that takes long is repeated seldom, so that it takes little of the coordinator's time.
const PAUSE_PER_WORK = 10;
const token = new URLSearchParams(location.search).get("token") ?? "";

/** @typedef {Record<string, string | number>} Query */

/** @type {(path: string, query: Query) => string} */
const address = (path, query) =>
  `${path}?${new URLSearchParams(Object.entries({ token, ...query }).map(([name, value]) => [name, String(value)]))}`;

/**
 * Its text, or an error that says why there is none.
 * @type {(url: string, options: RequestInit) => Promise<string>}
 */
async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("`muster web` does not answer");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text.trim());
  return text;
}

/** @type {(path: string, query: Query) => Promise<any>} */
const askJson = async (path, query) =>
  JSON.parse(await ask(address(path, query), { signal: /** @type {any} */ (AbortSignal).timeout(ANSWER_MS) }));

/** @template Value */
class Feed {
  /** @type {Value | null} */
  value = null;
  /** @type {Query | null} */
  query = null;
  error = "";
  loading = false; // the value is that of an earlier query
  turn = 0;
  timer = 0;

  /** @param {string} path */
  constructor(path) {
    this.path = path;
  }

  /**
   * With null it stops. With keep, the old value shows until the new one has come.
   * @type {(query: Query | null, keep: boolean) => void}
   */
  follow(query, keep) {
    if (JSON.stringify(query) === JSON.stringify(this.query)) return;
    this.query = query;
    this.error = "";
    this.loading = true;
    if (!keep) this.value = null;
    this.refresh();
  }

  /** @type {(query: Query, isWanted: () => boolean) => Promise<Value>} */
  load(query, _isWanted) {
    return askJson(this.path, query);
  }

  /** @type {(tookMs: number) => number} */
  pauseMs(_tookMs) {
    return REFRESH_MS;
  }

  /** @type {() => Promise<void>} */
  async refresh() {
    const mine = ++this.turn;
    const began = performance.now();
    clearTimeout(this.timer);
    if (!this.query) return;
    /** @type {Value | null} */
    let value = null;
    let error = "";
    try {
      value = await this.load(this.query, () => mine === this.turn);
    } catch (failure) {
      error = /** @type {Error} */ (failure).message;
    }
    if (mine !== this.turn) return;
    Object.assign(this, { value: value ?? this.value, error, loading: this.loading && error !== "" });
    const pause = error ? REFRESH_MS : this.pauseMs(performance.now() - began);
    this.timer = setTimeout(() => this.refresh(), Math.max(pause, document.hidden ? HIDDEN_REFRESH_MS : 0));
    onAnswer(this);
  }
}

/**
 * A feed of one page of a list, which remembers the pages before it.
 * @template Row
 * @extends {Feed<Listing<Row>>}
 */
class ListFeed extends Feed {
  /** @type {number[]} */
  cursors = [];
  filter = "";

  /**
   * Another filter starts from the first page.
   * @type {(filter: Query | null) => void}
   */
  followPage(filter) {
    if (filter && JSON.stringify(filter) !== this.filter) {
      this.filter = JSON.stringify(filter);
      this.cursors = [];
    }
    this.follow(filter && { ...filter, cursor: this.cursors.at(-1) ?? 0 }, true);
  }

  /** @type {(way: string) => void} */
  turnPage(way) {
    if (way === "previous") this.cursors.pop();
    else if (this.value?.next && !this.loading) this.cursors.push(this.value.next);
  }

  /**
   * The server ends a search after a short time, so one page may take several answers.
   * @type {(query: Query, isWanted: () => boolean) => Promise<Listing<Row>>}
   */
  async load(query, isWanted) {
    /** @type {Row[]} */
    const rows = [];
    let next = Number(query.cursor);
    do {
      const part = await askJson(this.path, { ...query, cursor: next, limit: PAGE_ROWS - rows.length });
      rows.push(...part.rows);
      next = part.next;
    } while (next && rows.length < PAGE_ROWS && isWanted());
    return { rows, next };
  }

  /** @type {(tookMs: number) => number} */
  pauseMs(tookMs) {
    return Math.max(REFRESH_MS, PAUSE_PER_WORK * tookMs);
  }

  /**
   * Its buttons are never disabled outright, which would take the focus from them.
   * @type {(choice: string) => Shape | false}
   */
  pager(choice) {
    /** @type {(way: string, label: string, possible: unknown) => Shape} */
    const button = (way, label, possible) =>
      h("button", { "data-key": way, "data-choice": choice, "data-value": way, "aria-disabled": String(!possible) }, label);
    return Boolean(this.cursors.length || this.value?.next) && h("div.row.pager", {},
      button("previous", "Previous", this.cursors.length),
      h("span.muted", {}, `page ${this.cursors.length + 1}`),
      button("next", "Next", this.value?.next));
  }

  /**
   * What to say in place of rows, or above old ones.
   * @type {(none: string) => Shape | false}
   */
  status(none) {
    if (this.error) return h("p.empty.bad", {}, this.error);
    return !this.value?.rows.length && h("p.empty", {}, this.loading ? "Looking…" : none);
  }
}
