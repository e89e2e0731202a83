// Draws one frame of a PictureMap: dots, then thumbnails, then the selection.
const FRAME_WIDTH = 2.5;
const SELECTION_COLOR = "#e0218a";

function paintTile(context, map, position, side, opacity, background) {
  const { layout, viewport } = map;
  const [left, top] = viewport.toPixels(layout.x[position], layout.y[position]).map((pixel) => Math.round(pixel - side / 2));
  const bitmap = map.thumbnails.get(position)?.bitmap;
  if (bitmap) {
    context.globalAlpha = 1;
    context.fillStyle = background;
    if (opacity < 1) context.fillRect(left, top, side, side); // or the dots would show through
    context.globalAlpha = opacity;
    const crop = Math.min(bitmap.width, bitmap.height);
    context.drawImage(bitmap, (bitmap.width - crop) / 2, (bitmap.height - crop) / 2, crop, crop, left, top, side, side);
  }
  // An image with several labels has one stretch of its frame in each label's colour.
  const labels = layout.getCategories(position);
  const innerSide = side - FRAME_WIDTH;
  const dashLength = (4 * innerSide) / labels.length;
  context.globalAlpha = bitmap ? opacity : 0.35 * opacity;
  context.lineWidth = FRAME_WIDTH;
  context.setLineDash(labels.length > 1 ? [dashLength, 4 * innerSide - dashLength] : []);
  labels.forEach(({ color }, index) => {
    context.strokeStyle = color;
    context.lineDashOffset = -index * dashLength;
    context.strokeRect(left + FRAME_WIDTH / 2, top + FRAME_WIDTH / 2, innerSide, innerSide);
  });
  context.setLineDash([]);
  return [left, top, side, side];
}

function paintOutline(context, rectangle, color, background) {
  context.globalAlpha = 1;
  for (const [strokeStyle, lineWidth] of [[background, 5], [color, 2.5]]) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.strokeRect(...rectangle);
  }
}

export function paintMap(map, probedPosition) {
  const { canvas, viewport, selection, tileSide } = map;
  const context = canvas.getContext("2d");
  const { backgroundColor, color } = getComputedStyle(canvas);
  context.resetTransform();
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.scale(canvas.width / viewport.width, canvas.height / viewport.height);
  map.layout.dots.paint(context, viewport, map.isActive);
  // Coarser levels lie on top, so that zooming in covers nothing that was visible.
  for (const position of map.tiles.toReversed()) {
    paintTile(context, map, position, tileSide, map.isActive[position] ? 1 : 0.35, backgroundColor);
  }
  for (const [position, outlineColor] of [[probedPosition, color], [selection.point, SELECTION_COLOR]]) {
    if (position === null) continue;
    const [left, top, side] = paintTile(context, map, position, tileSide, 1, backgroundColor);
    paintOutline(context, [left - 2, top - 2, side + 4, side + 4], outlineColor, backgroundColor);
  }
  const box = map.draftBox ?? map.pendingBox ?? selection.box;
  if (box) {
    // Clamped, since a link may give coordinates beyond the canvas' numeric range.
    const clamp = (pixel) => Math.min(Math.max(pixel, -10), viewport.width + viewport.height);
    const [left, top, right, bottom] = [...viewport.toPixels(box[0], box[3]), ...viewport.toPixels(box[2], box[1])].map(clamp);
    paintOutline(context, [left, top, right - left, bottom - top], SELECTION_COLOR, backgroundColor);
  }
}
