// The list of pages, grouped by episode.
import { byId, element, reconcile, reveal, setText } from "page.js";
import * as words from "words.js";

export class EpisodeList {
  #choose;
  #shown = { listing: { records: [], pages: 0 } };

  constructor(choose) {
    this.#choose = choose;
    byId("page-order").onchange = () => this.#render();
  }

  show(listing, key, chosen) {
    const before = this.#shown;
    this.#shown = { listing, key, chosenName: chosen?.name };
    if (Object.entries(this.#shown).some(([name, value]) => value !== before[name])) this.#render();
    if (this.#shown.chosenName !== before.chosenName) reveal(byId("episodes"));
  }

  #render() {
    const { listing, key } = this.#shown;
    const records = listing.records.filter((record) => !key || record.key === key);
    const groups = Map.groupBy(records, (record) => `${record.key}/${record.episode}`);
    const episodes = [...groups]
      .map(([name, own]) => [name, episodeOf(own)])
      .filter(([, { pages }]) => pages.length);
    const order = byId("page-order").value;
    episodes.sort(([, a], [, b]) => b[order] - a[order]);
    const create = () =>
      element("li", {}, element("h3", {}, element("span"), element("small")), element("div"));
    reconcile(byId("episodes"), new Map(episodes), create, (item, episode) => this.#fill(item, episode));
    const listed = records.filter((record) => record.page).length;
    const all = !key && listed < listing.pages ? ` of ${words.count(listing.pages)}` : "";
    setText(byId("page-count"), words.count(listed) + all);
  }

  #fill(item, { pages, closing, isOpen }) {
    const [name, state] = item.firstChild.children;
    const { key, episode } = pages[0];
    setText(name, `Episode ${episode}${key === undefined ? "" : ` of ${key}`} `);
    setText(state, closing ? outcome(closing) : "open");
    state.classList.toggle("open", isOpen);
    const entries = new Map(pages.map((page) => [`alert ${page.number}`, page]));
    reconcile(
      item.lastChild,
      entries,
      (page) => this.#button(page),
      (button, _, name) => {
        button.classList.toggle("chosen", name === this.#shown.chosenName);
      },
    );
  }

  #button(page) {
    const head = element(
      "small",
      {},
      element("span", {}, words.moment(page)),
      `score ${words.score(page.score)}`,
    );
    return element(
      "button",
      { type: "button", onclick: () => this.#choose(page) },
      head,
      ...[words.fieldValues(page.fields), page.message]
        .filter(Boolean)
        .map((text) => element("span", {}, text)),
    );
  }
}

function episodeOf(records) {
  const pages = records.filter((record) => record.page).sort((a, b) => b.number - a.number);
  const closing = records.find((record) => record.kind === "episode_closed");
  const highest = Math.max(...pages.map((page) => page.score));
  return { pages, closing, isOpen: !closing, newest: pages[0]?.number, highest };
}

function outcome({ alerts, absorbed, first_time, last_time }) {
  const seconds = (Date.parse(last_time) - Date.parse(first_time)) / 1000;
  const span = seconds > 0 ? ` in ${words.duration(seconds)}` : "";
  return `${absorbed ? "became a cluster" : "closed"}${alerts ? `, ${words.counted(alerts, "alert")}${span}` : ""}`;
}
