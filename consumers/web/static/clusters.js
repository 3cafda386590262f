// The sortable table of clusters.
import { byId, element, reconcile, reveal, setText } from "page.js";
import * as words from "words.js";

const ROWS_AT_ONCE = 50;
const STEADY_SHARE = 0.1; // of a cluster's points are recent, if they come at an even rate
const ENOUGH_TO_COMPARE = 5;
const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

const recentShare = ({ recent, size }) => recent / size;

// `rank` is what a column sorts by, if not its text.
const COLUMNS = {
  Cluster: { text: words.clusterName },
  Size: { text: ({ size }) => words.count(size), rank: ({ size }) => size, isNumber: true },
  Trend: {
    text: (record) => `${Math.round(100 * recentShare(record))}% new`,
    rank: recentShare,
    isNumber: true,
  },
  Start: {
    text: words.start,
    rank: ({ since }) => (typeof since === "string" ? Date.parse(since) : (since ?? -Infinity)),
  },
  Place: {
    text: ({ centroid }, axes) => words.place(centroid, axes),
    rank: ({ centroid }) => Object.values(centroid ?? [0])[0],
  },
  Example: { text: words.example },
};

export class ClusterTable {
  #choose;
  #shown = { marks: [] };
  #order = { column: "Size", descending: true };
  #rows = ROWS_AT_ONCE;

  constructor(choose) {
    this.#choose = choose;
    const headings = Object.entries(COLUMNS).map(([name, { isNumber }]) => {
      const button = element("button", { type: "button", onclick: () => this.#sortBy(name) }, name);
      return element("th", { className: isNumber ? "number" : "" }, button);
    });
    byId("clusters").tHead.rows[0].append(...headings);
    byId("cluster-filter").oninput = () => this.#render();
    byId("more-clusters").onclick = () => {
      this.#rows *= 2;
      this.#render();
    };
  }

  show(marks, total, axes, chosen) {
    const isNewChoice = chosen?.name !== this.#shown.chosen?.name;
    this.#shown = { marks, total, axes, chosen };
    this.#render();
    if (isNewChoice) reveal(byId("clusters").parentElement);
  }

  #sortBy(column) {
    const descending =
      column === this.#order.column ? !this.#order.descending : ["Size", "Trend", "Start"].includes(column);
    this.#order = { column, descending };
    this.#render();
  }

  #sorted() {
    const { marks, axes } = this.#shown;
    const { text, rank = text } = COLUMNS[this.#order.column];
    const sought = byId("cluster-filter").value.trim().toLowerCase();
    const matches = ({ record }) =>
      [words.clusterName(record), words.example(record), record.example?.id]
        .join(" ")
        .toLowerCase()
        .includes(sought);
    const compare = rank === text ? TEXT_ORDER.compare : (a, b) => a - b;
    const ranked = (sought ? marks.filter(matches) : marks).map((mark) => [rank(mark.record, axes), mark]);
    return ranked
      .sort(([a], [b]) => (this.#order.descending ? compare(b, a) : compare(a, b)))
      .map(([, mark]) => mark);
  }

  #render() {
    const { marks, total, chosen } = this.#shown;
    const sorted = this.#sorted();
    const visible = sorted.filter((mark, row) => row < this.#rows || mark.name === chosen?.name);
    const usual = usualShare(marks);
    const rows = new Map(visible.map((mark) => [mark.name, mark]));
    const table = byId("clusters");
    reconcile(
      table.tBodies[0],
      rows,
      () => this.#newRow(),
      (row, mark) => this.#fill(row, mark, usual),
    );
    for (const heading of table.tHead.rows[0].cells) {
      const order = this.#order.descending ? "descending" : "ascending";
      heading.ariaSort = heading.textContent === this.#order.column ? order : null;
    }
    byId("more-clusters").hidden = visible.length === sorted.length;
    const part = marks.length < total ? `${words.count(marks.length)} of ` : "";
    setText(byId("cluster-count"), part + words.count(Math.max(total, marks.length)));
  }

  #newRow() {
    const cells = Object.values(COLUMNS).map(({ isNumber }) =>
      element("td", { className: isNumber ? "number" : "" }),
    );
    cells[0].append(element("i", { className: "swatch" }), element("button", { type: "button" }));
    const row = element("tr", { onclick: () => this.#choose(row.mark) }, ...cells);
    return row;
  }

  #fill(row, mark, usual) {
    const [name, size, trend, ...others] = Object.values(COLUMNS).map(({ text }) =>
      text(mark.record, this.#shown.axes),
    );
    const direction = directionOf(mark.record, usual);
    const arrow = { rising: "▲ ", falling: "▼ ", steady: "" }[direction];
    row.mark = mark;
    row.classList.toggle("chosen", mark.name === this.#shown.chosen?.name);
    row.cells[0].firstChild.style.background = mark.colour;
    row.cells[2].className = `number ${direction}`;
    setText(row.cells[0].lastChild, name);
    for (const [column, text] of [size, arrow + trend, ...others].entries())
      setText(row.cells[column + 1], text);
  }
}

/** Points that move are nearly all recent, and so are those of a window that fills. */
function usualShare(marks) {
  const shares = Float64Array.from(marks, (mark) => recentShare(mark.record)).sort();
  return shares.length < ENOUGH_TO_COMPARE
    ? STEADY_SHARE
    : Math.max(STEADY_SHARE, shares[shares.length >> 1]);
}

/** An arrow needs a difference that is both large, and unlikely to be chance. */
function directionOf({ recent, size }, usual) {
  const expected = size * usual;
  const isClear = Math.abs(recent - expected) > Math.max(2 * Math.sqrt(expected), expected / 2);
  return isClear ? (recent > expected ? "rising" : "falling") : "steady";
}
