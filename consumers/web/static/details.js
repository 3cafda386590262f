// All that is known of a point, a cluster or an alert: in brief under the pointer, and in full when chosen.
import { byId, element } from "page.js";
import * as words from "words.js";

const PAGE_TITLES = { outlier: "Outlier", surge: "Surge", new_cluster: "New cluster", silence: "Silence" };
const TOOLTIP_PAIRS = 8;
const POINTER_GAP = 14;

function title(record) {
  if (record.type === "summary") return `Cluster ${words.clusterName(record)}`;
  if (record.type === "point") return `${record.role[0].toUpperCase()}${record.role.slice(1)} point`;
  return record.page ? `Page: ${PAGE_TITLES[record.reason] ?? record.reason}` : "Noise alert";
}

function entries(object, format) {
  return Object.entries(object ?? {}).map(([name, value]) => [name, format(value)]);
}

function pointPairs({ record, x, y }, axes) {
  const place = { series: [y], projected: [] }[axes.kind] ?? [x, y];
  return [
    ["id", record.id],
    ["key", record.key],
    ["cluster", record.label < 0 ? undefined : `${record.label}`],
    ["time", record.time === undefined ? undefined : `${words.time(record.time)} UTC`],
    ...entries(record.fields, words.field),
    ...place.map((value, axis) => [axes.names[axis], words.measure(value / axes.degrees)]),
  ];
}

function clusterPairs({ record }) {
  return [
    ["size", `${words.count(record.size)}, with ${words.counted(record.cores, "core")}`],
    ["recent", words.count(record.recent)],
    ["start", words.start(record)],
    ["example", record.example?.id],
    ...entries(record.example?.fields, words.field),
    ...entries(record.centroid, words.measure),
  ];
}

function alertPairs({ record }) {
  return [
    ["id", record.id],
    ["key", record.key],
    ["at", words.moment(record)],
    ["score", words.score(record.score)],
    ["episode", record.episode],
    ["cluster", record.label],
    ...entries(record.fields, words.field),
    ...entries(record.values, words.measure),
  ];
}

function pairList(mark, axes, most) {
  const pairs = { point: pointPairs, summary: clusterPairs, alert: alertPairs }[mark.record.type](mark, axes);
  const known = pairs.filter(([, text]) => text !== undefined && text !== null).slice(0, most);
  const cells = known.flatMap(([name, text]) => [
    element("dt", {}, name),
    element("dd", {}, words.field(text)),
  ]);
  return element("dl", { className: "pairs" }, ...cells);
}

function whyTable(why) {
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = why.map(({ feature, lag, value, expected }) =>
    row("td", lag ? `${feature}, ${lag} earlier` : feature, words.measure(value), words.measure(expected)),
  );
  return element("table", { className: "why" }, row("th", "Why", "value", "nearest core"), ...rows);
}

export function showDetails(mark, axes, close) {
  const card = byId("details");
  card.hidden = !mark;
  const content = JSON.stringify([mark?.record, mark?.remark]);
  if (!mark || card.dataset.content === content) return;
  const { record, remark } = mark;
  if (!card.firstChild) {
    const button = element("button", { type: "button", ariaLabel: "Close", onclick: close }, "✕");
    card.append(element("div", { className: "heading" }, element("h2"), button), element("div"));
  }
  card.dataset.content = content;
  card.querySelector("h2").textContent = title(record);
  const parts = [
    remark && element("p", { className: "caution" }, remark),
    record.why?.length ? whyTable(record.why) : record.message && element("p", {}, record.message),
    pairList(mark, axes),
  ];
  card.lastChild.replaceChildren(...parts.filter(Boolean));
}

export function showTooltip(mark, axes, pointer) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !mark;
  if (!mark) return;
  tooltip.replaceChildren(element("strong", {}, title(mark.record)), pairList(mark, axes, TOOLTIP_PAIRS));
  const frame = tooltip.parentElement.getBoundingClientRect();
  const beside = (at, size, room) =>
    Math.max(0, at + POINTER_GAP + size < room ? at + POINTER_GAP : at - POINTER_GAP - size);
  tooltip.style.left = `${beside(pointer.clientX - frame.left, tooltip.offsetWidth, frame.width)}px`;
  tooltip.style.top = `${beside(pointer.clientY - frame.top, tooltip.offsetHeight, frame.height)}px`;
}
