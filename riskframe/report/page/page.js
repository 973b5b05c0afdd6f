// Draws the charts that packing.py wrote, one at a time so that the page can be read meanwhile.
(() => {
  const DAY = 86400000;

  function unpack(_, value) {
    if (typeof value?.packed !== "string") return value;
    const bytes = Uint8Array.from(atob(value.packed), (letter) => letter.charCodeAt(0));
    const numbers = Array.from(new Float32Array(bytes.buffer));
    if (value.dated) return numbers.map((day) => new Date(day * DAY).toISOString().slice(0, 10));
    const rows = [];
    while (value.width && numbers.length) rows.push(numbers.splice(0, value.width));
    return value.width ? rows : numbers;
  }

  const { theme, charts } = JSON.parse(document.getElementById("charts").textContent, unpack);
  const waiting = [...document.querySelectorAll(".chart")];
  const config = { modeBarButtons: [["toImage", "resetScale2d"]], displaylogo: false };

  function draw(element) {
    const { data, layout } = charts[element.dataset.chart];
    const size = { width: element.clientWidth, height: element.clientHeight };
    return Plotly.newPlot(element, data, { ...layout, ...size, template: theme }, config);
  }

  async function drawAll() {
    while (waiting.length) {
      await draw(waiting.shift()).catch(console.error);
      await new Promise((resume) => setTimeout(resume));
    }
    document.body.dataset.drawn = "all";
  }

  addEventListener("beforeprint", () => waiting.splice(0).forEach(draw));
  drawAll();
})();
