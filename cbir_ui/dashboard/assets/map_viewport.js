// The visible part of the map, and the conversion between its coordinates (y up) and CSS pixels (y down).
const MAX_ZOOM = 1024;
const MAX_STRETCH = 2;
const STORAGE_KEY = "cbir-map-viewport";

export class Viewport {
  width = 1;
  height = 1;
  padding = 0;

  constructor(layoutId, bounds) {
    Object.assign(this, { layoutId, bounds });
    this.reset();
    try {
      const saved = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
      if (saved?.layoutId === layoutId) Object.assign(this, saved);
    } catch {
      // An embedding page may deny storage. The viewport then lasts until the map is unmounted.
    }
  }

  save() {
    const { layoutId, centerX, centerY, zoom } = this;
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ layoutId, centerX, centerY, zoom }));
    } catch {
      // As in the constructor.
    }
  }

  reset() {
    const [left, bottom, right, top] = this.bounds;
    this.zoom = 1;
    this.moveTo((left + right) / 2, (bottom + top) / 2);
  }

  // Pixels per map unit along x and y. At zoom 1 the whole map fits, stretched toward the canvas' shape.
  get scales() {
    const [left, bottom, right, top] = this.bounds;
    const fit = (pixels, units) => (this.zoom * Math.max(pixels - 2 * this.padding, 1)) / units;
    const [scaleX, scaleY] = [fit(this.width, right - left), fit(this.height, top - bottom)];
    return [Math.min(scaleX, MAX_STRETCH * scaleY), Math.min(scaleY, MAX_STRETCH * scaleX)];
  }

  toPixels(x, y) {
    const [scaleX, scaleY] = this.scales;
    return [this.width / 2 + (x - this.centerX) * scaleX, this.height / 2 - (y - this.centerY) * scaleY];
  }

  toMap(pixelX, pixelY) {
    const [scaleX, scaleY] = this.scales;
    return [this.centerX + (pixelX - this.width / 2) / scaleX, this.centerY - (pixelY - this.height / 2) / scaleY];
  }

  // [left, bottom, right, top] in map coordinates, from two opposite corners in pixels.
  toBox(corner, oppositeCorner) {
    const [[x1, y1], [x2, y2]] = [this.toMap(...corner), this.toMap(...oppositeCorner)];
    return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  }

  getVisibleBox(margin = 0) {
    return this.toBox([-margin, -margin], [this.width + margin, this.height + margin]);
  }

  moveTo(x, y) {
    const [left, bottom, right, top] = this.bounds;
    this.centerX = Math.min(Math.max(x, left), right);
    this.centerY = Math.min(Math.max(y, bottom), top);
  }

  panBy(deltaX, deltaY) {
    this.moveTo(...this.toMap(this.width / 2 - deltaX, this.height / 2 - deltaY));
  }

  // The map point under `anchor` stays there. Returns whether the zoom changed.
  zoomBy(factor, anchor = [this.width / 2, this.height / 2]) {
    const [point, previousZoom] = [this.toMap(...anchor), this.zoom];
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), MAX_ZOOM);
    const [pixelX, pixelY] = this.toPixels(...point);
    this.panBy(anchor[0] - pixelX, anchor[1] - pixelY);
    if (this.zoom === 1 && previousZoom > 1) this.reset();
    return this.zoom !== previousZoom;
  }
}
