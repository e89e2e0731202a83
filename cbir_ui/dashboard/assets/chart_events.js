// Report the cell or point of a container's Plotly chart that is clicked, or selected with the arrows and Enter.
// Streamlit reports neither a heatmap's cells nor a second click on the same point.
const MAX_CLICK_MOVEMENT = 6;
const MIN_CLICK_RADIUS = 20;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Return the points that have ids, or else the heatmap's cells as "ROW-COLUMN" from 1, in viewport pixels.
function listTargets(chart) {
  const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
  const [[left, right], [bottom, top]] = [chart.layout.xaxis.range, chart.layout.yaxis.range];
  const [xScale, yScale] = [area.width / (right - left), area.height / (bottom - top)];
  const locate = (x, y) => ({ x: area.left + xScale * (x - left), y: area.top + yScale * (y - top) });
  const heatmap = chart.data.find(({ type }) => type === "heatmap");
  const cellSize = heatmap && [Math.abs(xScale), Math.abs(yScale)];
  const points = chart.data.flatMap(({ ids = [], x, y, marker, text, customdata }) =>
    ids.map((id, index) => ({
      id,
      ...locate(x[index], y[index]),
      size: cellSize ?? Array(2).fill(2 * Math.max(marker.size, MIN_CLICK_RADIUS)),
      label: `${text?.[index] ?? id} ${customdata?.[index]?.toFixed?.(3) ?? ""}`,
    })),
  );
  if (points.length || !heatmap) return points;
  return heatmap.z.flatMap((values, row) =>
    values.map((value, column) => ({
      id: `${row + 1}-${column + 1}`,
      ...locate(column, row),
      size: cellSize,
      label: `${heatmap.customdata?.[row][column] ?? ""} ${(heatmap.text?.[row][column] ?? value)?.toFixed(3) ?? ""}`,
    })),
  );
}

function findNearest(targets, { x, y }) {
  const getDistance = (target) => Math.hypot(target.x - x, target.y - y);
  return targets.reduce((best, target) => (getDistance(target) < getDistance(best) ? target : best), targets[0]);
}

export default function ({ data, setTriggerValue }) {
  const container = document.querySelector(`.st-key-${new TextDecoder().decode(data)}`);
  if (!container) return;
  // The chart is drawn, and may be replaced, after this component mounts. The container keeps the focus.
  const findChart = () => container.querySelector(".js-plotly-plot:has(.nsewdrag)");
  const cursor = Object.assign(document.createElement("div"), { className: "cbir-cell-cursor", role: "status" });
  const label = cursor.appendChild(document.createElement("span"));
  Object.assign(container, { tabIndex: 0, role: "application", ariaLabel: "Chart. Arrows move, and Enter selects." });
  container.dataset.cellGrid ??= "";
  container.append(cursor);
  let press;

  // Plotly's own click event names the last hovered point, which lags behind a fast pointer.
  function endPress({ clientX: x, clientY: y }) {
    const isClick = press && Math.hypot(x - press.clientX, y - press.clientY) <= MAX_CLICK_MOVEMENT;
    const target = isClick && findChart() && findNearest(listTargets(findChart()), { x, y });
    if (!target || Math.abs(target.x - x) > target.size[0] || Math.abs(target.y - y) > target.size[1]) return;
    container.dataset.cellGrid = target.id;
    setTriggerValue("event", { point: target.id });
  }

  function moveCursor([xSign, ySign]) {
    const targets = findChart() ? listTargets(findChart()) : [];
    const current = targets.find(({ id }) => id === container.dataset.cellGrid) ?? targets[0];
    if (!current) return;
    const isAhead = ({ x, y }) => (x - current.x) * xSign + (y - current.y) * ySign > 0.5;
    const { id, x, y, size: [width, height], label: text } = findNearest(targets.filter(isAhead), current) ?? current;
    const origin = container.getBoundingClientRect();
    const box = { left: x - origin.left - width / 2, top: y - origin.top - height / 2, width, height };
    for (const [name, pixels] of Object.entries(box)) cursor.style[name] = `${pixels}px`;
    container.dataset.cellGrid = id;
    label.textContent = text.replaceAll("<br>", ", ");
    if (xSign || ySign) cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function handleKey(event) {
    if (event.target !== container || event.ctrlKey || event.metaKey || event.altKey) return;
    const isSelection = event.key === "Enter" || event.key === " ";
    if (!isSelection && !(event.key in DIRECTIONS)) return;
    event.preventDefault();
    moveCursor(DIRECTIONS[event.key] ?? [0, 0]);
    if (isSelection && container.dataset.cellGrid) setTriggerValue("event", { point: container.dataset.cellGrid });
  }

  const controller = new AbortController();
  const options = { capture: true, signal: controller.signal };
  const startPress = (event) => (press = !event.button && container.contains(event.target) && event.target.matches(".nsewdrag") && event);
  document.addEventListener("pointerdown", startPress, options);
  document.addEventListener("pointerup", endPress, options);
  container.addEventListener("keydown", handleKey, options);
  container.addEventListener("focus", () => moveCursor([0, 0]), options);
  return () => {
    controller.abort();
    cursor.remove();
  };
}
