// A grid of blocks to paint, with any pointer or the keyboard. An unpainted block is null.
const PALETTE = {
  Red: "#c8281e", Orange: "#e8781e", Yellow: "#ebcd32", Green: "#3c8232", "Sky blue": "#78aae1", Blue: "#234696",
  Purple: "#783c96", Pink: "#eb82aa", Brown: "#78502d", White: "#f5f5f5", Grey: "#808080", Black: "#141414",
};

function createElement(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

export default function ({ data: bytes, parentElement, setTriggerValue }) {
  const colors = JSON.parse(new TextDecoder().decode(bytes));
  const painter = parentElement.querySelector(".cbir-painter");
  const [canvas, palette] = painter.children;
  const isSingle = colors.length === 1;
  let brush = isSingle || !("brush" in painter) ? colors.find(Boolean) : painter.brush;
  let reported = JSON.stringify(colors);

  function draw() {
    painter.brush = brush;
    cells.forEach((cell, block) => {
      cell.style.background = colors[block] ?? "";
      cell.title = cell.ariaLabel = `Block ${block + 1}: ${colors[block] ?? "unpainted"}`;
    });
    swatches.forEach((swatch) => (swatch.ariaPressed = swatch.color === brush));
    if (brush) picker.value = brush;
  }

  function report() {
    if (JSON.stringify(colors) === reported) return;
    reported = JSON.stringify(colors);
    setTriggerValue("colors", [...colors]);
  }

  function paintBlock(block) {
    const isLast = !brush && colors.every((color, other) => !color || other === block);
    if (block >= 0 && !isLast) colors[block] = brush;
    draw();
  }

  function selectBrush(color) {
    brush = color;
    paintBlock(isSingle ? 0 : -1);
    report();
  }

  const cells = colors.map((_, block) => createElement("button", { onclick: () => (paintBlock(block), report()) }));
  const swatches = Object.entries({ ...PALETTE, ...(isSingle ? {} : { Eraser: null }) }).map(([title, color]) =>
    createElement("button", { title, color, ariaLabel: title, style: color ? `background: ${color}` : "", onclick: () => selectBrush(color) }),
  );
  const picker = createElement("input", { type: "color", title: "Any colour", ariaLabel: "Any colour", onchange: () => selectBrush(picker.value) });
  const paintAtPointer = (event) => paintBlock(cells.indexOf(document.elementFromPoint(event.clientX, event.clientY)));
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    paintAtPointer(event);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && paintAtPointer(event);
  canvas.onpointerup = canvas.onpointercancel = report;

  const focusedIndex = [...painter.querySelectorAll("button")].indexOf(document.activeElement);
  canvas.style.setProperty("--grid", Math.sqrt(colors.length));
  canvas.replaceChildren(...cells);
  palette.replaceChildren(...swatches, picker);
  painter.querySelectorAll("button")[focusedIndex]?.focus({ preventScroll: true });
  draw();
}
