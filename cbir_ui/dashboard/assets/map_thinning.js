// Which images get a thumbnail at each zoom level. A level depends on no viewport, so panning never changes it,
// and it contains the coarser levels, so zooming in only adds thumbnails.
const LEVELS_PER_OCTAVE = 3;
// Grid keys stay small integers, which a Map hashes fastest.
const GRID_STRIDE = 2 ** 15;
const MAX_LEVEL = 14 * LEVELS_PER_OCTAVE;

export class Thinning {
  // `candidates` are image positions by priority. `bounds` is [left, bottom, right, top] of all the images.
  constructor(x, y, candidates, bounds) {
    Object.assign(this, { x, y, bounds, remaining: candidates, accepted: [], countByLevel: [] });
    this.extent = Math.max(bounds[2] - bounds[0], bounds[3] - bounds[1]);
  }

  getSpacing(level) {
    return this.extent / 2 ** (level / LEVELS_PER_OCTAVE);
  }

  // The finest level whose images are at least `spacing` apart.
  findLevel(spacing) {
    return Math.min(Math.max(Math.floor(LEVELS_PER_OCTAVE * Math.log2(this.extent / spacing)), 0), MAX_LEVEL);
  }

  listImages(level) {
    while (this.countByLevel.length <= level) this.#addLevel();
    return this.accepted.slice(0, this.countByLevel[level]);
  }

  // Greedy Poisson-disk sampling under the maximum norm. A grid cell holds at most one accepted image.
  #addLevel() {
    const { x, y, bounds } = this;
    const spacing = this.getSpacing(this.countByLevel.length);
    const getCell = (image) =>
      Math.floor((x[image] - bounds[0]) / spacing) * GRID_STRIDE + Math.floor((y[image] - bounds[1]) / spacing);
    const offsets = [0, -1, 1].flatMap((column) => [0, -1, 1].map((row) => column * GRID_STRIDE + row));
    const grid = new Map(this.remaining.length ? this.accepted.map((image) => [getCell(image), image]) : []);
    this.remaining = this.remaining.filter((image) => {
      const cell = getCell(image);
      for (const offset of offsets) {
        const other = grid.get(cell + offset);
        if (other === undefined) continue;
        if (Math.abs(x[other] - x[image]) < spacing && Math.abs(y[other] - y[image]) < spacing) return true;
      }
      grid.set(cell, image);
      this.accepted.push(image);
      return false;
    });
    this.countByLevel.push(this.accepted.length);
  }
}
