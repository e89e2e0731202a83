// Every image as a dot. Writing pixels into one buffer avoids a canvas call per image.
const ACTIVE_ALPHA = 125;
const INACTIVE_ALPHA = 36;

// Each CSS colour as a little-endian RGBA word without its alpha.
function resolveColors(colors) {
  const context = new OffscreenCanvas(colors.length, 1).getContext("2d", { willReadFrequently: true });
  colors.forEach((color, index) => {
    context.fillStyle = color;
    context.fillRect(index, 0, 1, 1);
  });
  const words = new Uint32Array(context.getImageData(0, 0, colors.length, 1).data.buffer);
  return new Map(colors.map((color, index) => [color, words[index] & 0xffffff]));
}

export class DotLayer {
  #canvas = new OffscreenCanvas(1, 1);
  #imageData = new ImageData(1, 1);

  constructor(x, y, colors) {
    const words = resolveColors([...new Set(colors)]);
    Object.assign(this, { x, y, words: Uint32Array.from(colors, (color) => words.get(color)) });
  }

  paint(context, viewport, isActive) {
    const { x, y, words } = this;
    const { scales: [scaleX, scaleY], width, height, zoom } = viewport;
    if (this.#imageData.width !== width || this.#imageData.height !== height) {
      this.#imageData = new ImageData(width, height);
      Object.assign(this.#canvas, { width, height });
    }
    const pixels = new Uint32Array(this.#imageData.data.buffer).fill(0);
    const side = Math.min(Math.max(Math.round((150 * zoom) / Math.sqrt(x.length)), 2), 5);
    const [originX, originY] = viewport.toPixels(0, 0).map((pixel) => pixel - side / 2);
    for (let position = 0; position < x.length; position++) {
      const left = Math.round(originX + x[position] * scaleX);
      const top = Math.round(originY - y[position] * scaleY);
      if (left < 0 || left + side > width || top < 0 || top + side > height) continue;
      const alpha = isActive[position] ? ACTIVE_ALPHA : INACTIVE_ALPHA;
      for (let row = top; row < top + side; row++) {
        for (let offset = row * width + left, end = offset + side; offset < end; offset++) {
          if (pixels[offset] >>> 24 <= alpha) pixels[offset] = (alpha << 24) | words[position];
        }
      }
    }
    this.#canvas.getContext("2d").putImageData(this.#imageData, 0, 0);
    context.globalAlpha = 1;
    context.drawImage(this.#canvas, 0, 0);
  }
}
