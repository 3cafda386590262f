// The stage for geographic data, on Leaflet.
import { addLand } from "land.js";
import { boxAround, hasPlace, placesOf, radiusOf, worthNaming } from "marks.js";
import { element, install, isTouchScreen, options } from "page.js";
import { clusterName } from "words.js";

const CLOSEST_FIT_ZOOM = options.tiles ? 17 : 13;
const WIDEST_REACH = 20; // degrees

export class MapStage {
  #map;
  #drawLand;
  #listeners;
  #layers = new Map();
  #overlay;
  #picture;
  #fitting = true; // until the user or a choice moves the view
  #fitted = null;

  static async create(container, _axes, listeners) {
    await Promise.all([install("leaflet.js"), install("leaflet.css")]);
    const stage = new MapStage(container, listeners);
    if (options.tiles) {
      const attribution = element(
        "span",
        {},
        `Tiles: ${options.tiles.split("/")[2].split("@").pop()}`,
      ).innerHTML;
      L.tileLayer(options.tiles, { attribution, maxZoom: 19 }).addTo(stage.#map);
    } else {
      stage.#drawLand = await addLand(stage.#map);
    }
    return stage;
  }

  constructor(container, listeners) {
    this.#listeners = listeners;
    // On a touch screen one finger scrolls the page, and two move the map. The wheel waits for a click.
    const handling = { dragging: !isTouchScreen, scrollWheelZoom: false, zoomControl: false, zoomSnap: 0.25 };
    const renderer = L.canvas({ padding: 0.2, tolerance: isTouchScreen ? 8 : 2 });
    const map = L.map(container, { ...handling, renderer, minZoom: 0, maxZoom: 19 }).setView([20, 0], 1);
    map.attributionControl.setPrefix(false);
    L.control.scale({ imperial: false }).addTo(map);
    map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
    map.on("dragstart zoomanim keydown", () => {
      this.#fitting = false;
    });
    map.on("moveend", () => this.#picture && this.#redraw(true));
    this.#map = map;
    this.#overlay = L.layerGroup().addTo(map);
  }

  remove() {
    this.#map.remove();
  }

  draw(picture) {
    const themeChanged = picture.colours !== this.#picture?.colours;
    this.#picture = picture;
    if (themeChanged) this.#keepLayers(new Map());
    if (!(this.#fitting && this.#widenToFit())) this.#redraw(themeChanged);
  }

  fit() {
    [this.#fitting, this.#fitted] = [true, null];
    this.#widenToFit();
  }

  zoom(steps) {
    this.#fitting = false;
    this.#map.setZoom(this.#map.getZoom() + steps);
  }

  /** Its place comes to the middle, with its corners in view unless they are a continent away. */
  goTo(mark) {
    const [[west, south], [east, north]] = boxAround(mark.corners);
    const reach = Math.min(1.5 * Math.max(east - west, north - south), WIDEST_REACH);
    const [x, y] = [mark.x + this.#shiftOf(mark.x), mark.y];
    const around = this.#boundsOf([
      [x - reach, y - reach],
      [x + reach, y + reach],
    ]);
    const zoom = Math.min(this.#map.getBoundsZoom(around), CLOSEST_FIT_ZOOM);
    this.#fitting = false;
    this.#map.setView([y, x], zoom, { animate: false });
  }

  /** Returns whether the view moved. Data across the date line is shown in one piece. */
  #widenToFit() {
    const places = placesOf(this.#picture);
    if (!places.length) return false;
    const eastward = places.map(([x, y]) => [(x + 360) % 360, y]);
    const [plain, across] = [places, eastward].map((each) => this.#boundsOf(each));
    const width = (bounds) => bounds.getEast() - bounds.getWest();
    const wraps = this.#fitted ? this.#fitted.getEast() > 180 : width(across) < width(plain) / 2;
    const bounds = wraps ? across : plain;
    if (this.#fitted?.contains(bounds) || (this.#fitted && this.#map.getBounds().contains(bounds)))
      return false;
    this.#fitted = bounds.extend(this.#fitted);
    this.#map.fitBounds(this.#fitted, { animate: false, maxZoom: CLOSEST_FIT_ZOOM, padding: [16, 16] });
    return true;
  }

  #boundsOf(places) {
    return L.latLngBounds(boxAround(places).map(([x, y]) => [y, x]));
  }

  /** To the copy of the world that is in view. */
  #shiftOf(x, middle = this.#map.getCenter().lng) {
    return 360 * Math.round((middle - x) / 360);
  }

  #redraw(withLand) {
    const { clusters, points, alerts, chosen, colours } = this.#picture;
    if (withLand) this.#drawLand?.(colours);
    const [view, middle] = [this.#map.getBounds(), this.#map.getCenter().lng];
    const at = ({ x, y }) => L.latLng(y, x + this.#shiftOf(x, middle));
    const [wanted, around] = [new Map(), view.pad(0.2)];
    const pixels = (256 * 2 ** this.#map.getZoom()) / 360;
    for (const mark of clusters.filter(hasPlace)) {
      const corners = mark.corners.map(([x, y]) =>
        L.latLng(y, x + this.#shiftOf(mark.corners[0][0], middle)),
      );
      const bounds = L.latLngBounds(corners);
      const across =
        Math.max(bounds.getEast() - bounds.getWest(), bounds.getNorth() - bounds.getSouth()) * pixels;
      const style = { color: mark.colour, weight: 1.2, fillOpacity: points.length ? 0.14 : 0.4 };
      const whole = across > 2 * radiusOf(mark);
      const make = () =>
        whole ? L.polygon(corners, style) : L.circleMarker(at(mark), { ...style, radius: radiusOf(mark) });
      if (around.intersects(bounds))
        wanted.set([mark.name, at(mark), mark.record.size, whole].join(), { mark, make });
    }
    for (const mark of [...points, ...alerts].filter((mark) => hasPlace(mark) && around.contains(at(mark)))) {
      const make = () => L.circleMarker(at(mark), dotStyle(mark, colours));
      wanted.set([mark.name, at(mark), mark.colour, mark.record.role].join(), { mark, make });
    }
    this.#keepLayers(wanted);
    this.#drawOverlay(
      clusters.filter((mark) => hasPlace(mark) && view.contains(at(mark))),
      chosen,
      at,
    );
  }

  /** Only the marks that changed get new layers, which is what keeps thousands of them smooth. */
  #keepLayers(wanted) {
    for (const [look, layer] of this.#layers) {
      if (!wanted.has(look)) this.#layers.delete(look) && layer.remove();
    }
    for (const [look, { mark, make }] of wanted) {
      if (!this.#layers.has(look)) this.#layers.set(look, this.#add(make(), mark));
      this.#layers.get(look).mark = mark;
    }
  }

  #add(layer, mark) {
    const { hover, choose } = this.#listeners;
    layer.on({
      mouseover: (event) => hover(layer.mark, event.originalEvent),
      mouseout: () => hover(null),
      click: () => choose(layer.mark),
    });
    layer.addTo(this.#map);
    return mark.record.type === "summary" ? layer.bringToBack() : layer;
  }

  #drawOverlay(clusters, chosen, at) {
    this.#overlay.clearLayers();
    const pixelOf = (mark) => Object.values(this.#map.latLngToContainerPoint(at(mark)));
    for (const mark of worthNaming(clusters, pixelOf)) {
      const html = element("span", {}, clusterName(mark.record));
      const icon = L.divIcon({
        html,
        className: "name",
        iconSize: null,
        iconAnchor: [-radiusOf(mark), radiusOf(mark) + 8],
      });
      L.marker(at(mark), { icon, interactive: false, keyboard: false }).addTo(this.#overlay);
    }
    if (chosen && hasPlace(chosen)) {
      const style = { color: this.#picture.colours.ink, weight: 2, fill: false, interactive: false };
      const shift = this.#shiftOf(chosen.corners[0][0]);
      const corners = chosen.corners.map(([x, y]) => [y, x + shift]);
      L.polyline(corners, { ...style, weight: 1.5, dashArray: "3 4" }).addTo(this.#overlay);
      L.circleMarker(at(chosen), { ...style, radius: 11 }).addTo(this.#overlay);
    }
  }
}

function dotStyle({ record, colour }, colours) {
  if (record.type === "alert") return { radius: 5, color: colours.alert, weight: 1.2, fillOpacity: 0 };
  if (record.role === "border") return { radius: 2.5, color: colour, weight: 1.2, fillOpacity: 0 };
  return { radius: colour ? 2.5 : 2, stroke: false, fillColor: colour ?? colours.faint, fillOpacity: 0.8 };
}
