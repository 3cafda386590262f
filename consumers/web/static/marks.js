// A scene as marks on a plane. A mark has a `name`, `x` and `y` if it has a place, and its `record`.
import { options } from "page.js";
import { clusterName } from "words.js";

export function colourOf(record) {
  const shift = [...(record.key ?? "")].reduce((sum, letter) => 7 * (sum % 9973) + letter.codePointAt(0), 0);
  return (
    options.colours?.[clusterName(record)] ?? options.palette[(record.label + shift) % options.palette.length]
  );
}

export function marksOf(scene, key) {
  const isChosen = (mark) => !key || mark.record.key === key;
  return {
    clusters: scene.clusters.map((record) => clusterMark(record, scene.axes)).filter(isChosen),
    points: pointMarks(scene.points).filter(isChosen),
    alerts: scene.alerts.map((record) => alertMark(record, scene.axes)).filter(isChosen),
  };
}

export const hasPlace = (mark) => Number.isFinite(mark.x) && Number.isFinite(mark.y);

const along = (when) => (typeof when === "string" ? Date.parse(when) : when);

function placeOf(record, values, axes) {
  if (axes.kind === "projected") return record.place ?? [];
  if (axes.kind === "sizes") return [along(record.since), record.size];
  const place = axes.names.map((name) => values?.[name] * axes.degrees);
  return axes.kind === "series" ? [along(record.time ?? record.step), ...place] : place;
}

function clusterMark(record, axes) {
  const [x, y] = placeOf(record, record.centroid, axes);
  const mark = {
    name: `cluster ${clusterName(record)}`,
    x,
    y,
    record,
    colour: colourOf(record),
    corners: [[x, y]],
  };
  if (axes.kind === "series" && record.bounds) {
    const [[low, high], first] = [record.bounds[axes.names[0]], along(record.since) ?? x];
    mark.corners = [
      [first, low],
      [x, low],
      [x, high],
      [first, high],
      [first, low],
    ];
  } else if (record.outline && axes.kind !== "projected") {
    const { type, coordinates } = record.outline;
    mark.corners = { Point: [coordinates], LineString: coordinates, Polygon: coordinates[0] }[type];
  }
  return mark;
}

/** `corners` reach from the event to what was expected of it, where `why` tells that. */
export function alertMark(record, axes) {
  const [x, y] = placeOf(record, record.values, axes);
  const expected = (record.why ?? []).filter((why) => !why.lag).map((why) => [why.feature, why.expected]);
  const usual = placeOf(record, { ...record.values, ...Object.fromEntries(expected) }, axes);
  if (axes.kind === "map") usual[0] += 360 * Math.round((x - usual[0]) / 360);
  return { name: `alert ${record.number}`, x, y, record, corners: [[x, y], usual] };
}

function pointMarks(columns) {
  const kept = Object.keys(columns).filter((name) => name.startsWith("fields."));
  return (columns.id ?? []).map((id, row) => {
    const [x, y, key, label] = [columns.x[row], columns.y[row], columns.key?.[row], columns.label[row]];
    const fields = Object.fromEntries(kept.map((name) => [name.slice("fields.".length), columns[name][row]]));
    const record = {
      type: "point",
      id,
      key,
      label,
      role: columns.role[row],
      time: columns.time?.[row],
      fields,
    };
    return {
      name: `point ${key}/${id}`,
      x,
      y,
      record,
      colour: label < 0 ? null : colourOf(record),
      corners: [[x, y]],
    };
  });
}

/** `[[west, south], [east, north]]` around some places. */
export function boxAround(places) {
  const box = [
    [Infinity, Infinity],
    [-Infinity, -Infinity],
  ];
  for (const place of places) {
    for (const axis of [0, 1]) {
      box[0][axis] = Math.min(box[0][axis], place[axis]);
      box[1][axis] = Math.max(box[1][axis], place[axis]);
    }
  }
  return box;
}

export function placesOf({ clusters, points, alerts }) {
  const outlines = points.length ? [] : clusters.filter(hasPlace).flatMap((mark) => mark.corners);
  return [...outlines, ...[...points, ...alerts].filter(hasPlace).map(({ x, y }) => [x, y])];
}

/** The first few marks whose names would not cover each other. */
export function worthNaming(marks, pixelOf) {
  const named = [];
  for (const mark of marks.slice(0, 60)) {
    const [x, y] = pixelOf(mark);
    if (
      named.length < 15 &&
      named.every((other) => Math.abs(other.x - x) > 44 || Math.abs(other.y - y) > 18)
    ) {
      named.push({ mark, x, y });
    }
  }
  return named.map(({ mark }) => mark);
}

export const radiusOf = (cluster) => 3 + 1.3 * Math.log2(cluster.record.size);
