// Feeds the viewer the scenes that a report holds, by a slider.
import { byId, load, options, setText } from "page.js";
import * as words from "words.js";

const STOP_MILLISECONDS = 350;

export async function present(viewer) {
  const [slider, play, listing] = [byId("slider"), byId("play"), await load("episodes")];
  const last = options.stops.length - 1;
  let latestRequest = 0;
  let timer = null;

  async function show(name, caption, ...choice) {
    const request = ++latestRequest;
    const scene = await load(name);
    if (request !== latestRequest) return;
    await viewer.show(scene, ...choice);
    slider.ariaValueText = caption(scene);
    setText(byId("moment"), slider.ariaValueText);
  }

  function showStop(...choice) {
    const events = `after ${words.counted(options.stops[slider.value], "event")}`;
    return show(`stops/${slider.value}`, ({ time }) => (time ? words.moment({ time }) : events), ...choice);
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    setText(play, "Play");
  }

  function playFrom(stop) {
    const own = setTimeout(
      async () => {
        slider.value = stop;
        viewer.forgetPage();
        await showStop();
        if (timer === own) stop < last ? playFrom(stop + 1) : pause();
      },
      timer ? STOP_MILLISECONDS : 0,
    );
    timer = own;
    setText(play, "Pause");
  }

  play.onclick = () => (timer ? pause() : playFrom((slider.valueAsNumber + 1) % (last + 1)));
  slider.oninput = () => {
    pause();
    viewer.forgetPage();
    showStop();
  };
  viewer.onKey = () => showStop();
  viewer.onPage = (page) => {
    pause();
    viewer.key = page.key ?? "";
    slider.value = options.stops.findIndex((events) => events >= page.at);
    if (listing.moments.includes(page.number)) show(`moments/${page.number}`, () => words.moment(page), page);
    else
      showStop(
        page,
        "The picture is of the next stop. Only the pages with the highest scores have their own.",
      );
  };
  Object.assign(slider, { max: last, value: last, hidden: false });
  play.hidden = false;
  viewer.list(listing);
  await showStop();
}
