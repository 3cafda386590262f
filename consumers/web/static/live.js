// Feeds the viewer from `incdbscan watch`. It asks again only when it has drawn, so it cannot fall behind.
import { byId, load, request, setText } from "page.js";
import * as words from "words.js";

const POLL_MILLISECONDS = 200;
const PATIENCE_MILLISECONDS = 5000;
const QUIET_SECONDS = 60;
const TONES = { stale: "stale", "catching up": "waiting" };

export async function follow(viewer) {
  let version = null;
  let heardAt = Date.now();
  let isPaused = false;

  const present = () => load(`scene?${new URLSearchParams({ key: viewer.key })}`);

  async function show(scene, ...choice) {
    await viewer.show(scene, ...choice);
    setText(byId("moment"), scene.time ? words.moment(scene) : "");
  }

  async function refresh() {
    const status = await (await request("api/status", PATIENCE_MILLISECONDS)).json();
    heardAt = Date.now();
    if (status.version !== version) {
      const [key, scene, listing] = [
        viewer.key,
        ...(await Promise.all([isPaused ? null : present(), load("episodes")])),
      ];
      viewer.list(listing);
      if (scene && !isPaused && key === viewer.key) await show(scene);
      version = scene && key === viewer.key ? status.version : null;
    }
    showStatus(status);
  }

  function lost(error) {
    const silence = words.duration((Date.now() - heardAt) / 1000);
    showStatus({
      state: "stale",
      detail: `no answer from the server for ${silence}; trying again (${error.message})`,
    });
  }

  async function poll() {
    const began = performance.now();
    await refresh().catch(lost);
    // A slow machine gets as long a rest as the drawing took, so that it still answers its user.
    setTimeout(poll, Math.min(Math.max(POLL_MILLISECONDS, performance.now() - began), 3 * POLL_MILLISECONDS));
  }

  function setPaused(paused) {
    isPaused = paused;
    byId("resume").hidden = !paused;
  }

  async function resume() {
    setPaused(false);
    viewer.forgetPage();
    await show(await present());
  }

  async function showPage(page) {
    setPaused(true);
    viewer.key = page.key ?? "";
    const moment = await load(`moments/${page.number}`);
    await show(
      moment ?? (await present()),
      page,
      moment ? null : "The picture is of now: none was kept of this page's moment.",
    );
  }

  viewer.onKey = byId("resume").onclick = () => resume().catch(lost);
  viewer.onPage = (page) => showPage(page).catch(lost);
  await poll();
}

function showStatus({ state, detail, quiet_seconds: quiet, progress }) {
  const [status, isQuiet] = [byId("status"), quiet > QUIET_SECONDS];
  const name = state === "live" && isQuiet ? "quiet" : state;
  status.hidden = false;
  status.dataset.tone = TONES[state] ?? (isQuiet ? "waiting" : "good");
  setText(status.firstChild, name[0].toUpperCase() + name.slice(1));
  setText(
    status.lastChild,
    [detail, quiet > 5 && `the service last wrote ${words.duration(quiet)} ago`].filter(Boolean).join("; "),
  );
  if (typeof progress === "number") Object.assign(byId("progress"), { hidden: false, value: progress });
}
