// The decoded thumbnails of one layout, least recently used first. Missing ones come through map_channel.js.
const MAX_CACHED_THUMBNAILS = 800;
const REQUEST_TIMEOUT_MS = 8000;

async function decodeThumbnail(url) {
  try {
    const image = Object.assign(new Image(), { src: url });
    await image.decode();
    return await createImageBitmap(image);
  } catch {
    return null; // the server sends an empty URL for a file that it can't decode
  }
}

export class ThumbnailCache {
  #entries = new Map();
  #required = [];
  #pendingId = null;
  #timer;

  constructor(layoutId, batchSize, onChange) {
    Object.assign(this, { layoutId, batchSize, onChange });
  }

  // Returns { path, bitmap }, or undefined until it has arrived.
  get(position) {
    return this.#entries.get(position);
  }

  // Declares what is visible, most urgent first. Returns whether any of it is missing.
  require(positions) {
    this.#required = positions.slice(0, MAX_CACHED_THUMBNAILS - this.batchSize);
    for (const position of this.#required) {
      const entry = this.#entries.get(position);
      if (this.#entries.delete(position)) this.#entries.set(position, entry);
    }
    return this.#requestMissing();
  }

  async receive({ layoutId, requestId, thumbnails }) {
    if (layoutId === this.layoutId) {
      const missing = thumbnails.filter(({ position }) => !this.#entries.has(position));
      const bitmaps = await Promise.all(missing.map(({ url }) => decodeThumbnail(url)));
      missing.forEach(({ position, path }, index) => this.#entries.set(position, { path, bitmap: bitmaps[index] }));
      this.#evictTo(MAX_CACHED_THUMBNAILS);
    }
    if (requestId === this.#pendingId) this.#endRequest();
    this.onChange();
  }

  dispose() {
    this.#endRequest();
    this.#evictTo(0);
  }

  // One request at a time, so that a fast pan skips the regions that it only passes through.
  #requestMissing() {
    const positions = this.#required.filter((position) => !this.#entries.has(position)).slice(0, this.batchSize);
    if (positions.length && this.#pendingId === null) {
      const detail = { layoutId: this.layoutId, requestId: Math.random(), positions };
      const isSent = !document.dispatchEvent(new CustomEvent("cbir-map-request", { detail, cancelable: true }));
      if (isSent) {
        this.#pendingId = detail.requestId;
        this.#timer = setTimeout(() => {
          this.#endRequest();
          this.#requestMissing();
        }, REQUEST_TIMEOUT_MS);
      }
    }
    return positions.length > 0;
  }

  #endRequest() {
    clearTimeout(this.#timer);
    this.#pendingId = null;
  }

  #evictTo(count) {
    for (const [position, { bitmap }] of this.#entries) {
      if (this.#entries.size <= count) break;
      bitmap?.close();
      this.#entries.delete(position);
    }
  }
}
