const config = { responsive: true, displaylogo: false, modeBarButtonsToRemove: ["select2d", "lasso2d", "sendChartToCloud"] };
const drawings = [...document.querySelectorAll(".chart")].map(
  (chart) => Plotly.newPlot(chart, { ...JSON.parse(chart.nextElementSibling.textContent), config })
);
Promise.all(drawings).then(() => { document.body.dataset.drawn = "true"; });
