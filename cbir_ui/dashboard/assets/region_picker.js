// An image on which a box is dragged, with any pointer, or moved by keyboard. The box is reported as fractions of the image.
const MIN_DRAG_PIXELS = 8;
const KEY_STEP = 0.05;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Move both corners by one step, or with `isResize` only the second, within the image.
function stepBox(corners, direction, isResize) {
  const stepped = [...corners];
  direction.forEach((sign, axis) => {
    const [low, high] = [corners[axis], corners[axis + 2]];
    const minOffset = isResize ? Math.min(low + KEY_STEP - high, 0) : -low;
    const offset = Math.min(Math.max(sign * KEY_STEP, minOffset), 1 - high);
    stepped[axis + 2] += offset;
    if (!isResize) stepped[axis] += offset;
  });
  return stepped;
}

export default function ({ data: bytes, parentElement, setTriggerValue }) {
  const { url, box } = JSON.parse(new TextDecoder().decode(bytes));
  const frame = parentElement.querySelector(".cbir-region");
  const [image, outline] = frame.children;
  let start;

  function drawBox(corners) {
    outline.hidden = !corners;
    if (!corners) return;
    const [left, top, right, bottom] = corners;
    outline.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  }

  function getBox(end) {
    const area = image.getBoundingClientRect();
    const toShares = (values, offset, length) =>
      values.map((value) => Math.min(Math.max((value - offset) / length, 0), 1)).sort((a, b) => a - b);
    const [left, right] = toShares([start.clientX, end.clientX], area.left, area.width);
    const [top, bottom] = toShares([start.clientY, end.clientY], area.top, area.height);
    const isDrag = Math.min((right - left) * area.width, (bottom - top) * area.height) >= MIN_DRAG_PIXELS;
    return isDrag ? [left, top, right, bottom] : null;
  }

  frame.onpointerdown = (event) => {
    if (!event.isPrimary || event.button) return;
    start = event;
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (start?.pointerId === event.pointerId) drawBox(getBox(event) ?? box);
  };
  frame.onpointerup = (event) => {
    const corners = start?.pointerId === event.pointerId && getBox(event);
    start = null;
    if (corners) setTriggerValue("box", corners);
  };
  frame.onpointercancel = () => {
    start = null;
    drawBox(box);
  };
  frame.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in DIRECTIONS) {
      frame.draft = stepBox(frame.draft ?? box ?? [0.25, 0.25, 0.75, 0.75], DIRECTIONS[event.key], event.shiftKey);
      drawBox(frame.draft);
    } else if (event.key === "Enter" && frame.draft) {
      setTriggerValue("box", frame.draft);
    } else return;
    event.preventDefault();
  };
  frame.onblur = () => {
    frame.draft = null;
    drawBox(box);
  };
  frame.draft = null;
  if (image.src !== url) image.src = url;
  drawBox(box);
}
