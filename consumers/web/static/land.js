// Coastlines and borders under a map. Only what is in view and large enough to see becomes a layer.
import { boxAround } from "marks.js";
import { load } from "page.js";

const SMALLEST_PIXELS = 2;
const FULL_DETAIL_ZOOM = 5;
const STATES_ZOOM = 4;

export async function addLand(map) {
  const { stepsADegree, ...kinds } = await load("land");
  const lines = {};
  for (const [kind, all] of Object.entries(kinds))
    lines[kind] = all.map((steps) => decoded(steps, stepsADegree));
  map.createPane("land").style.zIndex = 250;
  const renderer = L.canvas({ pane: "land", padding: 0.4 });
  const layers = L.layerGroup().addTo(map);
  map.attributionControl.addAttribution("Coasts and borders, to about 1 km: GSHHG");
  const add = (make, shapes, style) =>
    make(shapes, { ...style, renderer, interactive: false, fillRule: "nonzero" }).addTo(layers);
  return (colours) => {
    layers.clearLayers();
    for (const [kind, fillColor] of [
      ["land", colours.land],
      ["lakes", colours.water],
    ]) {
      // The fill comes after the shore, and so hides the cuts at the date line.
      const shapes = inView(lines[kind], map);
      add(L.polyline, shapes, { color: colours.shore, weight: 1.6 });
      add(L.polygon, shapes, { stroke: false, fillColor, fillOpacity: 1 });
    }
    add(L.polyline, inView(lines.countries, map), { color: colours.frontier, weight: 0.9 });
    if (map.getZoom() >= STATES_ZOOM) {
      add(L.polyline, inView(lines.states, map), { color: colours.frontier, weight: 0.7, dashArray: "3 3" });
    }
  };
}

function decoded(steps, stepsADegree) {
  const corners = [];
  for (let at = 0, x = 0, y = 0; at < steps.length; at += 2) {
    x += steps[at];
    y += steps[at + 1];
    corners.push([x / stepsADegree, y / stepsADegree]);
  }
  return { corners, box: boxAround(corners) };
}

/** As latitudes and longitudes, in each copy of the world that shows. */
function inView(lines, map) {
  const [view, zoom] = [map.getBounds().pad(0.4), map.getZoom()];
  const smallest = (SMALLEST_PIXELS * 360) / (256 * 2 ** zoom);
  const stride = Math.ceil(2 ** (FULL_DETAIL_ZOOM - zoom));
  const found = [];
  for (const { corners, box } of lines) {
    const [[west, south], [east, north]] = box;
    if (north < view.getSouth() || south > view.getNorth() || Math.max(east - west, north - south) < smallest)
      continue;
    const step = Math.min(stride, Math.ceil(corners.length / 16));
    const isKept = ([x, y], at) =>
      at % step === 0 || at === corners.length - 1 || Math.abs(x) === 180 || y === -90;
    for (
      let shift = 360 * Math.ceil((view.getWest() - east) / 360);
      west + shift < view.getEast();
      shift += 360
    ) {
      found.push(corners.filter(isKept).map(([x, y]) => L.latLng(y, x + shift)));
    }
  }
  return found;
}
