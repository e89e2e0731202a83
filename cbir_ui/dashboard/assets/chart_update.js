// Show a new figure in a container's Plotly chart. Streamlit would unmount the chart and draw another from nothing.
const HOST_LAYOUT_KEYS = ["template", "width", "height", "clickmode", "hovermode", "dragmode"];

export default function ({ data: bytes }) {
  const text = new TextDecoder().decode(bytes);
  const { containerKey, revision } = JSON.parse(text).layout.meta;
  const container = document.querySelector(`.st-key-${containerKey}`);
  if (!container) return;
  let frame;

  // Streamlit's wrapper copies the chart's figure to its state after a restyle event, and calls Plotly.react.
  // It listens only once the chart is drawn, so this repeats until the drawn revision is the requested one.
  function updateChart() {
    cancelAnimationFrame(frame);
    const chart = container.querySelector(".js-plotly-plot");
    if (!chart?._fullLayout || chart._fullLayout.meta?.revision === revision) return;
    const { data, layout } = JSON.parse(text);
    for (const key of HOST_LAYOUT_KEYS) layout[key] = chart.layout[key];
    Object.assign(chart, { data, layout });
    chart.emit("plotly_restyle", [{}, []]);
    frame = requestAnimationFrame(() => (frame = requestAnimationFrame(updateChart)));
  }

  const observer = new MutationObserver(() => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(updateChart);
  });
  container.stopUpdating?.();
  container.stopUpdating = () => {
    observer.disconnect();
    cancelAnimationFrame(frame);
  };
  observer.observe(container, { childList: true, subtree: true });
  updateChart();
  return container.stopUpdating;
}
