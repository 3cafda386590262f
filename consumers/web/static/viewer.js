// Ties the stage, the table, the pages and the details together. A report or the live view feeds it scenes.
import { ClusterTable } from "clusters.js";
import { showDetails, showTooltip } from "details.js";
import { EpisodeList } from "episodes.js";
import { MapStage } from "map.js";
import { alertMark, hasPlace, marksOf } from "marks.js";
import { byId, darkTheme, element, reconcile, setText, themeColours } from "page.js";
import { PlotStage } from "plot.js";
import * as words from "words.js";

const COLOURS = ["ink", "faint", "grid", "surface", "alert", "water", "land", "shore", "frontier"];

export class Viewer {
  #usersKey = new URLSearchParams(location.search).get("key") ?? ""; // empty for all
  key = this.#usersKey; // of the picture, which a chosen page sets too
  onKey = () => {};
  onPage = () => {};
  #table = new ClusterTable((mark) => this.#choose(mark, true));
  #episodes = new EpisodeList((page) => this.onPage(page));
  #colours = themeColours(byId("viewer"), COLOURS);
  #listing = { records: [], pages: 0 };
  #showing = Promise.resolve();
  #stage;
  #scene;
  #marks;
  #chosen = null;

  constructor() {
    byId("zoom-in").onclick = () => this.#stage?.zoom(1);
    byId("zoom-out").onclick = () => this.#stage?.zoom(-1);
    byId("fit").onclick = () => this.#stage?.fit();
    byId("key").onchange = async ({ target }) => {
      [this.key, this.#usersKey, this.#chosen] = [target.value, target.value, null];
      await this.onKey();
      this.#stage.fit();
    };
    darkTheme.addEventListener("change", () => {
      this.#colours = themeColours(byId("viewer"), COLOURS);
      if (this.#stage) this.#render();
    });
  }

  list(listing) {
    this.#listing = listing;
    this.#episodes.show(listing, this.#usersKey, this.#chosen);
  }

  /** Calls take turns, since the first must wait for its stage. `page` is to be chosen in the scene. */
  show(scene, page = null, remark = null) {
    const turn = this.#showing.then(() => this.#show(scene, page, remark));
    this.#showing = turn.catch(() => {}); // the caller hears of it
    return turn;
  }

  forgetPage() {
    if (this.#chosen?.record.page) this.#chosen = null;
    if (this.#scene?.axes.kind !== "series") this.key = this.#usersKey;
  }

  async #show(scene, page, remark) {
    if (JSON.stringify(scene.axes) !== JSON.stringify(this.#scene?.axes)) {
      await this.#setStage(scene.axes);
      // Series of different sizes tell nothing on one axis.
      if (scene.axes.kind === "series") this.key ||= Object.keys(scene.totals).find(Boolean) ?? "";
    }
    this.#scene = scene;
    this.#marks = marksOf(scene, this.key);
    if (page) {
      this.#choose({ ...alertMark(page, scene.axes), remark }, true);
    } else {
      this.#followChosen();
      this.#render();
    }
  }

  async #setStage(axes) {
    this.#stage?.remove();
    this.#stage = null;
    const container = element("div", { id: "stage" });
    byId("stage").replaceWith(container);
    const listeners = {
      hover: (mark, pointer) => showTooltip(mark, axes, pointer),
      choose: (mark) => this.#choose(mark, false),
    };
    this.#stage = await (axes.kind === "map" ? MapStage : PlotStage).create(container, axes, listeners);
  }

  #followChosen() {
    const chosen = this.#chosen;
    if (chosen && chosen.record.type !== "alert") {
      const now = [...this.#marks.clusters, ...this.#marks.points].find((mark) => mark.name === chosen.name);
      this.#chosen = now ?? { ...chosen, x: null, remark: "It is not in the picture at this moment." };
    }
  }

  #choose(mark, goThere) {
    this.#chosen = mark;
    this.#render();
    if (goThere && hasPlace(mark)) this.#stage.goTo(mark);
    if (goThere) byId("stage").scrollIntoView({ block: "nearest" });
  }

  #render() {
    const { axes, time, totals } = this.#scene;
    const own = totals[this.key] ?? {};
    const hasPoints = "points" in totals[""];
    this.#stage.draw({ ...this.#marks, chosen: this.#chosen, colours: this.#colours, timed: time !== null });
    this.#table.show(this.#marks.clusters, own.clusters ?? 0, axes, this.#chosen);
    showDetails(this.#chosen, axes, () => this.#choose(null, false));
    this.list(this.#listing);
    this.#showKeys(totals);
    showTotals(own);
    byId("viewer").classList.toggle("without-points", !hasPoints);
    byId("cluster-card").hidden = !("clusters" in totals[""]);
    const shown = this.#marks.points.length;
    const sample =
      shown < own.points && `${words.count(shown)} of the ${words.count(own.points)} points are shown.`;
    setText(byId("note"), [axes.note, sample, this.#stage.note].filter(Boolean).join(" "));
  }

  #showKeys(totals) {
    const ofPages = this.#listing.records.map((record) => record.key ?? "");
    const keys = [...new Set([...Object.keys(totals), ...ofPages, this.key])].sort();
    const create = (key) => element("option", { value: key }, key || "all");
    reconcile(byId("key"), new Map(keys.map((key) => [key, key])), create, () => {});
    if (byId("key").value !== this.key) byId("key").value = this.key;
    byId("key-choice").hidden = keys.length < 2;
  }
}

function showTotals(totals) {
  const create = () => element("div", {}, element("dt"), element("dd"));
  reconcile(byId("totals"), new Map(Object.entries(totals)), create, (pair, figure, caption) => {
    setText(pair.firstChild, figure === 1 ? caption.replace(/s\b/, "") : caption);
    setText(pair.lastChild, words.count(figure));
  });
}
