// The map of pictures. widgets/picture_map.py prepends the map_*.js modules, and documents the payload.
const TILE_REM = 2.6;
// The least distance between thumbnails, as a share of their side. A slight overlap fills most of the gaps.
const TILE_SPACING = 0.8;
const MAX_TILE_GROWTH = 2.2;
const DOT_HIT_RADIUS = 14;
const MAX_PIXEL_RATIO = 2;

function decodePayload(bytes) {
  const { buffer } = new Uint8Array(bytes); // a copy, which is aligned
  const headerLength = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, headerLength)));
  const [count, offset] = [header.imageCount, 4 + headerLength];
  const LabelSetArray = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[header.labelSetIdBytes];
  return {
    ...header,
    x: new Float32Array(buffer, offset, count),
    y: new Float32Array(buffer, offset + 4 * count, count),
    labelSetIds: new LabelSetArray(buffer, offset + 8 * count, count),
  };
}

function buildLayout({ layoutId, x, y, bounds, categories, labelSets, labelSetIds }) {
  const categorySets = labelSets.map((indices) => indices.map((index) => categories[index]));
  const getCategories = (position) => categorySets[labelSetIds[position]];
  const dots = new DotLayer(x, y, Array.from(x.keys(), (position) => getCategories(position)[0].color));
  return { layoutId, x, y, bounds, categories, getCategories, dots };
}

class PictureMap {
  draftBox = null;
  pendingBox = null;
  isSelecting = false;
  tiles = [];
  #probe = null;
  #thinning = null;
  #frameId = 0;
  #controller = new AbortController();
  #observer = new ResizeObserver(() => this.#resize());

  constructor(root) {
    this.root = root;
    this.canvas = root.querySelector("canvas");
    const { signal } = this.#controller;
    bindGestures(this, signal);
    document.addEventListener("cbir-map-response", ({ detail }) => this.thumbnails.receive(detail), { signal });
    addEventListener("pagehide", () => this.viewport.save(), { signal });
    this.#observer.observe(this.canvas);
  }

  update(payload, sendSelection) {
    this.sendSelection = sendSelection;
    const isNewLayout = payload.layoutId !== this.layout?.layoutId;
    if (isNewLayout) {
      this.thumbnails?.dispose();
      this.layout = buildLayout(payload);
      this.viewport = new Viewport(payload.layoutId, payload.bounds);
      this.thumbnails = new ThumbnailCache(payload.layoutId, payload.batchSize, () => this.requestFrame());
      this.#probe = null;
      this.#resize();
    }
    const [previous, { selection }] = [isNewLayout ? null : this.selection, payload];
    this.selection = selection;
    this.pendingBox = null;
    if (selection.category !== previous?.category) this.#applyCategory();
    if (JSON.stringify(selection) !== JSON.stringify(previous)) this.#applySelection();
    this.requestFrame(); // also after a change of theme
  }

  dispose() {
    this.viewport.save();
    this.#controller.abort();
    this.#observer.disconnect();
    this.thumbnails.dispose();
    cancelAnimationFrame(this.#frameId);
  }

  // `selection` has a box, a point, a category, or nothing to clear all three.
  select(selection) {
    this.pendingBox = selection.box ?? null; // drawn until the server replies
    this.draftBox = null;
    this.setSelecting(false);
    this.sendSelection({ layoutId: this.layout.layoutId, ...selection });
  }

  selectAt(pixel, radius = DOT_HIT_RADIUS) {
    const point = this.#findImage(pixel, radius);
    if (point !== null) this.select({ point });
    this.setProbe(pixel, radius);
  }

  setSelecting(isSelecting) {
    this.isSelecting = isSelecting;
    this.root.querySelector("[data-command=select]").ariaPressed = isSelecting;
    this.canvas.classList.toggle("selecting", isSelecting);
  }

  // Names the image at `pixel`, or none for null.
  setProbe(pixel, radius = DOT_HIT_RADIUS) {
    this.#probe = pixel && { pixel, radius };
    this.requestFrame();
  }

  requestFrame() {
    this.#frameId ||= requestAnimationFrame(() => {
      this.#frameId = 0;
      if (!this.#controller.signal.aborted) this.#renderFrame();
    });
  }

  #resize() {
    const { clientWidth, clientHeight } = this.canvas;
    if (!clientWidth || !clientHeight) return;
    const ratio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
    this.baseTileSide = TILE_REM * parseFloat(getComputedStyle(document.documentElement).fontSize);
    Object.assign(this.canvas, { width: Math.round(clientWidth * ratio), height: Math.round(clientHeight * ratio) });
    Object.assign(this.viewport, { width: clientWidth, height: clientHeight, padding: 0.7 * this.baseTileSide });
    this.#thinning = null;
    this.requestFrame();
  }

  // A category is thinned by itself, so that its images get the thumbnails.
  #applyCategory() {
    const { x, categories, getCategories } = this.layout;
    const { category } = this.selection;
    this.candidates = [...x.keys()].filter((position) => category === null || getCategories(position).includes(categories[category]));
    this.#thinning = null;
    const toggleCategory = (index) => this.select({ category: index === category ? null : index });
    renderLegend(this.root.querySelector(".legend"), categories, category, toggleCategory);
  }

  #applySelection() {
    const { box, point, category } = this.selection;
    const active = box ? this.#filterByBox(this.candidates, box.map(Math.fround)) : this.candidates;
    this.isActive = new Uint8Array(this.layout.x.length);
    for (const position of active) this.isActive[position] = 1;
    // After a link or Back, the selection may lie outside the viewport.
    const selected = point !== null ? [point] : box || category !== null ? active : [];
    const visibleBox = this.viewport.getVisibleBox(this.tileSide ?? 0);
    if (selected.length && !this.#filterByBox(selected, visibleBox).length) this.viewport.reset();
  }

  #filterByBox(positions, [left, bottom, right, top]) {
    const { x, y } = this.layout;
    return positions.filter((image) => x[image] >= left && x[image] <= right && y[image] >= bottom && y[image] <= top);
  }

  // The thumbnail under `pixel`, or else the nearest dot within `radius`.
  #findImage([pixelX, pixelY], radius) {
    const { x, y } = this.layout;
    const { point } = this.selection;
    const half = this.tileSide / 2;
    const tileBox = this.viewport.toBox([pixelX - half, pixelY - half], [pixelX + half, pixelY + half]);
    const [tile] = this.#filterByBox(point === null ? this.tiles : [point, ...this.tiles], tileBox);
    if (tile !== undefined) return tile;
    const [mapX, mapY] = this.viewport.toMap(pixelX, pixelY);
    const [scaleX, scaleY] = this.viewport.scales;
    let [nearest, minSquaredDistance] = [null, radius ** 2];
    for (const position of this.candidates) {
      const squaredDistance = ((x[position] - mapX) * scaleX) ** 2 + ((y[position] - mapY) * scaleY) ** 2;
      if (squaredDistance < minSquaredDistance) [nearest, minSquaredDistance] = [position, squaredDistance];
    }
    return nearest;
  }

  // Thumbnails are square on the screen, so y is thinned in the units of x.
  #createThinning() {
    const { x, y, bounds } = this.layout;
    const [scaleX, scaleY] = this.viewport.scales;
    const stretch = (value) => (value * scaleY) / scaleX;
    return new Thinning(x, y.map(stretch), this.candidates, bounds.map((edge, index) => (index % 2 ? stretch(edge) : edge)));
  }

  #renderFrame() {
    if (!this.baseTileSide) return;
    const { viewport, selection } = this;
    const thinning = (this.#thinning ??= this.#createThinning());
    this.tileSide = Math.round(this.baseTileSide * Math.min(viewport.zoom ** 0.3, MAX_TILE_GROWTH));
    const level = thinning.findLevel((TILE_SPACING * this.tileSide) / viewport.scales[0]);
    this.tiles = this.#filterByBox(thinning.listImages(level), viewport.getVisibleBox(this.tileSide / 2));
    const probed = this.#probe && this.#findImage(this.#probe.pixel, this.#probe.radius);
    const required = new Set([probed, selection.point, ...this.tiles].filter((position) => position !== null));
    this.canvas.ariaBusy = this.thumbnails.require([...required]);
    paintMap(this, probed);
    this.#renderTooltip(probed);
    const counts = [this.tiles.length, this.candidates.length].map((count) => count.toLocaleString("en"));
    this.#setText(".status", `${counts.join(" of ")} shown · ${viewport.zoom.toFixed(1)}×`);
  }

  #renderTooltip(position) {
    const tooltip = this.root.querySelector(".tooltip");
    tooltip.hidden = position === null;
    this.canvas.classList.toggle("pointing", position !== null);
    if (position === null) return;
    const { x, y, getCategories } = this.layout;
    this.#setText(".tooltip b", getCategories(position).map(({ name }) => name ?? "Unlabelled").join("; "));
    this.#setText(".tooltip span", this.thumbnails.get(position)?.path ?? "…");
    const [pixelX, pixelY] = this.viewport.toPixels(x[position], y[position]);
    const [{ offsetWidth, offsetHeight }, { width, height }, offset] = [tooltip, this.viewport, this.tileSide / 2 + 8];
    const left = Math.max(Math.min(pixelX - offsetWidth / 2, width - offsetWidth - 4), 4);
    const top = pixelY + offset + offsetHeight < height ? pixelY + offset : pixelY - offset - offsetHeight;
    tooltip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
  }

  #setText(selector, text) {
    const element = this.root.querySelector(selector);
    if (element.textContent !== text) element.textContent = text;
  }
}

// Streamlit calls the function again for new data, and calls only the last cleanup, on unmounting.
const mapsByRoot = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".map");
  if (!mapsByRoot.has(root)) mapsByRoot.set(root, new PictureMap(root));
  const map = mapsByRoot.get(root);
  map.update(decodePayload(data), (selection) => setTriggerValue("selection", selection));
  return () => {
    map.dispose();
    mapsByRoot.delete(root);
  };
}
