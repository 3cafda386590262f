// Starts whatever the page has: charts, buttons that copy, and the viewer.
import { drawChart } from "charts.js";
import { follow } from "live.js";
import { options } from "page.js";
import { present } from "report.js";
import { Viewer } from "viewer.js";

async function copy(button, code) {
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Press Ctrl-C"; // browsers deny the clipboard to a page on plain HTTP
  }
  setTimeout(() => button.replaceChildren("Copy"), 2000);
}

for (const button of document.querySelectorAll(".code button")) {
  button.onclick = () => copy(button, button.previousElementSibling);
}
if (document.getElementById("viewer")) {
  await (options.stops ? present : follow)(new Viewer());
}
await Promise.all([...document.querySelectorAll(".chart")].map(drawChart));
document.body.dataset.drawn = "true";
