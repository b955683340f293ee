// Draws each {% chart %} with Plotly, in the stylesheet's colours. A colour written "--name" is a token.
(() => {
  const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  const withTokens = (key, value) => (key.endsWith("color") && /^--/.test(value) ? colour(value) : value);
  const colour = (written) => {
    const [name, opacity = ""] = written.split("/");
    return token(name) + opacity;
  };

  async function draw(element) {
    const { data, layout } = JSON.parse(element.dataset.chart, withTokens);
    layout.font.family = getComputedStyle(element).fontFamily;
    await Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true });
    element.on("plotly_click", ({ points }) => {
      const url = points.find((point) => point.customdata)?.customdata;
      if (url) location.assign(url);
    });
  }

  const drawAll = (selector) => document.querySelectorAll(selector).forEach(draw);
  drawAll("[data-chart]");
  document.addEventListener("htmx:afterSettle", () => drawAll("[data-chart]:not(.js-plotly-plot)"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll("[data-chart]"));
})();
