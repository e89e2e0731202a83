// Scroll as little as shows the container, again as its charts load and it grows.
({ key }) => {
  const container = document.querySelector(`.st-key-${key}`);
  if (!container) return;
  const observer = new ResizeObserver(() => container.scrollIntoView({ block: "nearest" }));
  observer.observe(container);
  setTimeout(() => observer.disconnect(), 600);
}
