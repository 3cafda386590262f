// The figures that Python made, fitted to the theme and to the screen.
import { darkTheme, install, isTouchScreen, options, themeColours } from "page.js";

const NARROW = 600;

/** On a touch screen a drag must scroll the page, so it does not zoom. */
export const dragMode = (mode) => (isTouchScreen ? false : mode);

export async function drawChart(chart) {
  await install("plotly.js");
  darkTheme.addEventListener("change", () => draw(chart));
  await draw(chart);
}

function draw(chart) {
  const colours = themeColours(document.body, Object.values(options.themedColours));
  const themed = (name, value) => (name.endsWith("color") && colours[options.themedColours[value]]) || value;
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent, themed);
  layout.dragmode = dragMode("zoom");
  if (chart.clientWidth < NARROW) {
    layout.margin = { ...layout.margin, l: 8, r: 8 };
    layout.font.size = 11;
    if (layout.yaxis.scaleanchor) layout.height = Math.min(layout.height, 1.2 * chart.clientWidth);
  }
  return Plotly.newPlot(chart, data, layout, {
    responsive: true,
    showTips: false,
    displayModeBar: isTouchScreen ? false : "hover",
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
  });
}
