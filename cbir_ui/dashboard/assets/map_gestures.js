// Mouse, wheel, touch and keyboard input for a PictureMap. The page keeps its own scrolling gestures.
const MAX_CLICK_MOVEMENT = 6;
const PAN_STEP_PIXELS = 60;
const ZOOM_STEP = 1.6;
const PAN_DIRECTIONS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEY_COMMANDS = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "reset", Escape: "clear" };

export function bindGestures(map, signal) {
  const { canvas } = map;
  const listen = (name, listener, target = canvas) => target.addEventListener(name, listener, { signal, passive: false });
  const getDistance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
  const pointers = new Map();
  let press = null;
  // The wheel scrolls the page until the map is clicked, and again once the pointer leaves it.
  let ownsWheel = false;

  function getPixel({ clientX, clientY }) {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  const commands = {
    "zoom-in": () => map.viewport.zoomBy(ZOOM_STEP),
    "zoom-out": () => map.viewport.zoomBy(1 / ZOOM_STEP),
    reset: () => map.viewport.reset(),
    select: () => map.setSelecting(!map.isSelecting),
    clear: () => (map.isSelecting ? map.setSelecting(false) : map.select({})),
  };
  for (const button of map.root.querySelectorAll("[data-command]")) {
    const runCommand = () => {
      commands[button.dataset.command]();
      map.setProbe(null);
    };
    listen("click", runCommand, button);
  }

  listen("pointerdown", (event) => {
    if (event.button) return;
    const start = getPixel(event);
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, start);
    ownsWheel = true;
    press = { start, isDrag: pointers.size > 1, isBox: pointers.size === 1 && (event.shiftKey || map.isSelecting) };
    map.draftBox = null;
  });

  listen("pointermove", (event) => {
    const [pixel, previous] = [getPixel(event), pointers.get(event.pointerId)];
    if (!previous) return map.setProbe(pixel);
    press.isDrag ||= getDistance(press.start, pixel) > MAX_CLICK_MOVEMENT;
    if (!press.isDrag) return;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, pixel);
    if (press.isBox) {
      map.draftBox = map.viewport.toBox(press.start, pixel);
    } else if (other) {
      map.viewport.panBy((pixel[0] - previous[0]) / 2, (pixel[1] - previous[1]) / 2);
      const midpoint = [(pixel[0] + other[0]) / 2, (pixel[1] + other[1]) / 2];
      map.viewport.zoomBy(Math.max(getDistance(pixel, other), 1) / Math.max(getDistance(previous, other), 1), midpoint);
    } else {
      map.viewport.panBy(pixel[0] - previous[0], pixel[1] - previous[1]);
    }
    map.setProbe(null);
  });

  listen("pointerup", (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (map.draftBox) map.select({ box: map.draftBox });
    else if (!press.isDrag) map.selectAt(press.start);
  });

  listen("pointercancel", (event) => {
    pointers.delete(event.pointerId);
    map.draftBox = null;
    map.setProbe(null);
  });

  listen("pointerleave", (event) => {
    ownsWheel = false;
    if (event.pointerType !== "touch") map.setProbe(null); // a tapped image keeps its name
  });

  // CSS leaves vertical swipes to the page, which would also take those of two fingers.
  listen("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault());

  listen("wheel", (event) => {
    const hasModifier = event.ctrlKey || event.metaKey; // a trackpad's pinch sets ctrlKey
    if (!ownsWheel && !hasModifier) return map.setProbe(null);
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    const isZoomed = map.viewport.zoomBy(Math.exp(-Math.min(Math.max(pixels, -120), 120) / 400), getPixel(event));
    if (isZoomed || hasModifier) event.preventDefault();
    map.setProbe(null);
  });

  listen("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { viewport } = map;
    const center = [viewport.width / 2, viewport.height / 2];
    if (event.key in PAN_DIRECTIONS) viewport.panBy(...PAN_DIRECTIONS[event.key].map((sign) => sign * PAN_STEP_PIXELS));
    else if (event.key in KEY_COMMANDS) commands[KEY_COMMANDS[event.key]]();
    else if (event.key !== "Enter") return;
    else if (event.shiftKey) map.select({ box: viewport.getVisibleBox() });
    else map.selectAt(center, Infinity);
    event.preventDefault();
    map.setProbe(center, Infinity);
  });

  listen("blur", () => map.setProbe(null));
}
