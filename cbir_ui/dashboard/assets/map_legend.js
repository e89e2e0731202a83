// The categories as toggle buttons. Their names come from users' files, so they are only ever set as text.
const MAX_LEGEND_ENTRIES = 300;
const MIN_FILTERED_ENTRIES = 25;

// `categories` is a list of { name, count, color }, whose last entry may be the unlabelled images, without a name.
export function renderLegend(container, categories, activeIndex, onToggle) {
  const [filter, list] = container.children;

  function createEntry(index) {
    const { name, count, color } = categories[index];
    const entry = document.createElement(name ? "button" : "span");
    const [swatch, label, counter] = ["i", "span", "small"].map((tag) => document.createElement(tag));
    swatch.style.background = color;
    label.textContent = entry.title = name ?? "Unlabelled";
    counter.textContent = count.toLocaleString("en");
    entry.append(swatch, label, counter);
    if (name) Object.assign(entry, { ariaPressed: index === activeIndex, onclick: () => onToggle(index) });
    return entry;
  }

  function renderEntries() {
    const text = filter.hidden ? "" : filter.value.trim().toLowerCase();
    const matches = [...categories.keys()].filter((index) => (categories[index].name ?? "unlabelled").toLowerCase().includes(text));
    const listed = matches.filter((index, rank) => rank < MAX_LEGEND_ENTRIES || index === activeIndex || !categories[index].name);
    const focusedTitle = list.querySelector(":focus")?.title;
    list.replaceChildren(...listed.map(createEntry));
    if (listed.length < matches.length) list.append(`and ${(matches.length - listed.length).toLocaleString("en")} more`);
    if (!matches.length) list.append("No category matches.");
    [...list.children].find((entry) => entry.title === focusedTitle)?.focus({ preventScroll: true });
    const active = list.querySelector("[aria-pressed=true]");
    if (active && (active.offsetTop < list.scrollTop || active.offsetTop >= list.scrollTop + list.clientHeight)) {
      list.scrollTop = active.offsetTop;
    }
  }

  container.hidden = !categories.some(({ name }) => name);
  filter.hidden = categories.length < MIN_FILTERED_ENTRIES;
  filter.oninput = renderEntries;
  renderEntries();
}
