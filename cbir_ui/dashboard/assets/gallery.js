const ICONS = {
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 21 21",
  enlarge: "M4 10V4h6M20 14v6h-6M4 4l6 6M20 20l-6-6",
  right: "M4 13l5 5L20 6",
  wrong: "M6 6l12 12M18 6 6 18",
  add: "M12 5v14M5 12h14",
  remove: "M5 12h14",
};

// Names come from users' files, so they are only ever set as text.
function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function createVerdict(grade) {
  if (grade < 0) return createElement("span", { className: "junk" }, "junk, not scored");
  if (grade === 0) return createElement("span", { className: "bad" }, "✕ not relevant");
  return createElement("span", { className: "good" }, grade > 1 ? `✓ grade ${grade}` : "✓ relevant");
}

export default function ({ data: bytes, parentElement, setTriggerValue }) {
  const data = JSON.parse(new TextDecoder().decode(bytes));

  function createButton(name, card, ...children) {
    const label = `${data.actions[name]}: ${card.path}`;
    const onclick = () => setTriggerValue("action", { name, id: card.id || card.path });
    return createElement("button", { className: name, title: label, ariaLabel: label, onclick }, ...children);
  }

  function createIconButton(name, card) {
    const node = createButton(name, card);
    node.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`;
    if (name === "right" || name === "wrong") node.ariaPressed = card.pressed_action === name;
    return node;
  }

  // A new element would decode its image again.
  const images = [...parentElement.querySelectorAll("img")];
  function takeImage(card) {
    const index = images.findIndex((image) => image.alt === card.path && image.src === card.url);
    return index < 0 ? null : images.splice(index, 1)[0];
  }

  function createItem(card) {
    const image = card.url
      ? (takeImage(card) ?? createElement("img", { src: card.url, alt: card.path }))
      : createElement("span", { className: "missing" }, "Can't be shown");
    const rank = card.rank && createElement("span", { className: "rank" }, String(card.rank));
    const verdict = card.grade !== null && createVerdict(card.grade);
    const names = Object.keys(data.actions).filter((name) => name !== "click");
    return createElement(
      "li",
      { className: card.is_selected ? "selected" : "" },
      createButton("click", card, image, rank, verdict),
      createElement("strong", { title: card.title }, card.title),
      ...card.notes.map((note) => createElement("p", {}, note)),
      createElement(
        "footer",
        {},
        createElement("small", { title: card.detail }, card.detail),
        createElement("div", {}, ...names.map((name) => createIconButton(name, card))),
      ),
    );
  }

  const list = parentElement.querySelector("ul");
  const focused = list.contains(document.activeElement) && document.activeElement.title;
  list.style.setProperty("--columns", data.columns);
  list.replaceChildren(...data.cards.map(createItem));
  [...list.querySelectorAll("button")].find((node) => node.title === focused)?.focus({ preventScroll: true });
}
