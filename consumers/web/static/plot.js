// The stage for all other data, on Plotly: a scatter plot, or a metric against time.
import { dragMode } from "charts.js";
import { boxAround, hasPlace, placesOf, radiusOf, worthNaming } from "marks.js";
import { install } from "page.js";
import { clusterName } from "words.js";

// SVG needs no graphics card, but slows down beyond these. Zooming in brings out the rest.
const MAX_POINTS = 3000;
const MAX_CLUSTERS = 1000;
const MAX_OUTLINES = 300;
const MARGIN = 0.05;
const CONFIG = { responsive: true, displayModeBar: false, showTips: false, doubleClick: false };

export class PlotStage {
  #container;
  #axes;
  #listeners;
  #picture;
  #box = null; // the view
  #fitting = true; // until the user or a choice moves the view
  #listening = false;
  note = "";

  static async create(container, axes, listeners) {
    await install("plotly.js");
    return new PlotStage(container, axes, listeners);
  }

  constructor(container, axes, listeners) {
    [this.#container, this.#axes, this.#listeners] = [container, axes, listeners];
  }

  remove() {
    Plotly.purge(this.#container);
  }

  get #isAgainstTime() {
    return ["series", "sizes"].includes(this.#axes.kind);
  }

  draw(picture) {
    this.#picture = picture;
    const places = placesOf(picture);
    if (this.#fitting && places.length) {
      const box = this.#isAgainstTime ? boxAround(places) : boxAroundMost(places);
      const grows = this.#box && !this.#isAgainstTime;
      if (!(grows && box.every((corner) => contains(this.#box, corner)))) {
        this.#box = boxAround([...widened(box, 1 + 2 * MARGIN), ...(grows ? this.#box : [])]);
      }
    }
    this.#redraw();
  }

  fit() {
    [this.#fitting, this.#box] = [true, null];
    this.draw(this.#picture);
  }

  zoom(steps) {
    if (this.#box) this.#moveTo(widened(this.#box, 2 ** -steps));
  }

  /** A small cluster is brought close. An alert is shown with all that it differs from. */
  goTo(mark) {
    [this.#fitting, this.#box] = [true, null];
    this.draw(this.#picture);
    if (this.#isAgainstTime && mark.record.type === "summary") return;
    const [own, all] = [boxAround(mark.corners), this.#box ?? boxAround(mark.corners)];
    const share = Math.max(
      ...[0, 1].map((axis) => (own[1][axis] - own[0][axis]) / (all[1][axis] - all[0][axis])),
    );
    if (mark.record.type === "summary" && share > 0 && share < 0.1) {
      this.#moveTo(widened(all, 5 * share, [mark.x, mark.y]));
    } else if (!own.every((corner) => this.#box && contains(this.#box, corner))) {
      this.#box = widened(boxAround([...all, ...own]), 1 + 2 * MARGIN);
      this.#redraw();
    }
  }

  #moveTo(box) {
    [this.#fitting, this.#box] = [false, box];
    this.#redraw();
  }

  #redraw() {
    const { chosen, colours } = this.#picture;
    const near = this.#box && widened(this.#box, this.#axes.aspect ? 3 : 1.5);
    const inView = (marks) =>
      marks.filter((mark) => hasPlace(mark) && (!near || contains(near, [mark.x, mark.y])));
    const [points, clusters] = [inView(this.#picture.points), inView(this.#picture.clusters)];
    const shown = { points: points.slice(0, MAX_POINTS), clusters: clusters.slice(0, MAX_CLUSTERS) };
    this.note = points.length > MAX_POINTS || clusters.length > MAX_CLUSTERS ? "Zoom in to see more." : "";
    const handles = points.length && this.#axes.kind === "plane" ? shown.clusters.map(onTop) : shown.clusters;
    const isSeries = this.#axes.kind === "series";
    const traces = [
      ...(isSeries && points.length ? [lineThrough(shown.points, colours)] : outlines(shown.clusters)),
      ...pointTraces(shown.points, colours),
      clusterTrace(handles, points.length > 0, colours),
      dots(inView(this.#picture.alerts), { size: 10, symbol: "circle-open", color: colours.alert }),
      this.#names(handles),
      ...(chosen && hasPlace(chosen) ? highlight(chosen, colours) : []),
    ];
    Plotly.react(this.#container, traces, this.#layout(), CONFIG);
    if (!this.#listening) this.#listen();
  }

  #names(clusters) {
    const [[west, south], [east, north]] = this.#box ?? [
      [0, 0],
      [1, 1],
    ];
    const { clientWidth, clientHeight } = this.#container;
    const pixelOf = ({ x, y }) => [(x / (east - west)) * clientWidth, (y / (north - south)) * clientHeight];
    const named = worthNaming(clusters, pixelOf);
    const text = named.map((mark) => `${literal(clusterName(mark.record))}\u00a0`);
    const look = { mode: "text", textposition: "top left", textfont: { weight: 700, shadow: "auto" } };
    return { ...dots(named), ...look, text, hoverinfo: "skip" };
  }

  #layout() {
    const { colours, timed } = this.#picture;
    const { kind, names, aspect } = this.#axes;
    const along = timed ? "time (UTC)" : "step";
    const titles = { series: [along, ...names], sizes: [`start, ${along}`, "size"] }[kind] ?? names;
    const [xaxis, yaxis] = titles.map((title, axis) => ({
      title: { text: literal(title), standoff: 6 },
      type: axis === 0 && timed && this.#isAgainstTime ? "date" : "linear",
      range: this.#box?.map((corner) => corner[axis]),
      gridcolor: colours.grid,
      zeroline: false,
      automargin: true,
    }));
    if (xaxis.type === "date") xaxis.range = xaxis.range?.map((when) => new Date(when).toISOString());
    return {
      xaxis,
      yaxis: aspect ? { ...yaxis, scaleanchor: "x", scaleratio: aspect } : yaxis,
      font: { family: "system-ui, sans-serif", size: 12, color: colours.ink },
      margin: { l: 48, r: 12, t: 12, b: 42 },
      paper_bgcolor: colours.surface,
      plot_bgcolor: colours.surface,
      showlegend: false,
      dragmode: dragMode("pan"),
    };
  }

  #listen() {
    const { hover, choose } = this.#listeners;
    const markAt = ({ points: [point] }) => point.data.marks()[point.pointIndex];
    this.#listening = true;
    this.#container.on("plotly_hover", (found) => hover(markAt(found), found.event));
    this.#container.on("plotly_unhover", () => hover(null));
    this.#container.on("plotly_click", (found) => choose(markAt(found)));
    this.#container.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((name) => name.includes("range"))) return;
      const { xaxis, yaxis } = this.#container.layout;
      const number = (end) =>
        typeof end === "string" ? Date.parse(`${end.replace(" ", "T").replace(/Z$/, "")}Z`) : end;
      this.#moveTo([0, 1].map((end) => [number(xaxis.range[end]), yaxis.range[end]]));
    });
  }
}

/** Plotly reads tags in the text that it is given. */
function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

function contains([[west, south], [east, north]], [x, y]) {
  return x >= west && x <= east && y >= south && y <= north;
}

function widened([low, high], factor, middle = low.map((each, axis) => (each + high[axis]) / 2)) {
  const reach = low.map((each, axis) => ((high[axis] - each) * factor) / 2 || 1);
  return [-1, 1].map((side) => middle.map((each, axis) => each + side * reach[axis]));
}

/** Without the few wild places that would shrink all others to a dot. */
function boxAroundMost(places) {
  const ends = [0, 1].map((axis) => {
    const sorted = Float64Array.from(places, (place) => place[axis]).sort();
    const wild = Math.floor(sorted.length / 100);
    const [low, high] = [sorted[wild], sorted.at(-1 - wild)];
    const reach = 2 * (high - low) || Infinity;
    return [Math.max(sorted[0], low - reach), Math.min(sorted.at(-1), high + reach)];
  });
  return [0, 1].map((end) => ends.map((axis) => axis[end]));
}

/** `marks` is a function, so that Plotly neither copies nor compares them. */
function dots(marks, marker = {}) {
  const [x, y] = [marks.map((mark) => mark.x), marks.map((mark) => mark.y)];
  return { x, y, marker, mode: "markers", hoverinfo: "none", marks: () => marks };
}

function line(corners, style) {
  const [x, y] = [0, 1].map((axis) => corners.map((corner) => corner?.[axis] ?? null));
  return { x, y, line: style, mode: "lines", hoverinfo: "skip" };
}

function lineThrough(points, colours) {
  const byKey = Map.groupBy(
    points.toSorted((a, b) => a.x - b.x),
    (mark) => mark.record.key,
  );
  const corners = [...byKey.values()].flatMap((marks) => [...marks.map(({ x, y }) => [x, y]), null]);
  return { ...line(corners, { color: colours.faint, width: 0.7 }), opacity: 0.6 };
}

/** Among points, a cluster's own mark would be lost at its centre. */
function onTop(mark) {
  const [x, y] = mark.corners.reduce((top, corner) => (corner[1] > top[1] ? corner : top));
  return { ...mark, x, y };
}

function outlines(clusters) {
  const largest = clusters.slice(0, MAX_OUTLINES).filter((mark) => mark.corners.length > 1);
  return [...Map.groupBy(largest, (mark) => mark.colour)].map(([color, marks]) => ({
    ...line(
      marks.flatMap((mark) => [...mark.corners, null]),
      { color: `${color}80`, width: 1 },
    ),
    fill: "toself",
    fillcolor: `${color}18`,
  }));
}

function pointTraces(points, colours) {
  const byRole = Map.groupBy(points, (mark) => mark.record.role);
  const looks = {
    noise: { size: 4 },
    core: { size: 5, opacity: 0.8 },
    border: { size: 6, symbol: "circle-open" },
  };
  return Object.entries(looks).map(([role, look]) => {
    const marks = byRole.get(role) ?? [];
    return dots(marks, {
      ...look,
      color: role === "noise" ? colours.faint : marks.map((mark) => mark.colour),
    });
  });
}

function clusterTrace(clusters, hasPoints, colours) {
  return dots(clusters, {
    size: hasPoints ? 9 : clusters.map((mark) => 2 * radiusOf(mark)),
    symbol: hasPoints ? "diamond" : "circle",
    color: clusters.map((mark) => mark.colour),
    opacity: hasPoints ? 1 : 0.6,
    line: { width: 1, color: hasPoints ? colours.ink : colours.surface },
  });
}

function highlight(mark, colours) {
  const ring = { size: 22, symbol: "circle-open", color: colours.ink, line: { width: 2 } };
  return [
    line(mark.corners, { color: colours.ink, width: 1.5, dash: "dot" }),
    { ...dots([mark], ring), hoverinfo: "skip" },
  ];
}
