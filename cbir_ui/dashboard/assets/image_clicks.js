// Report clicks on the first image in a container, as fractions of its width and height.
export default function ({ data, setTriggerValue }) {
  const selector = `.st-key-${new TextDecoder().decode(data)} img`;

  function reportClick({ target, clientX, clientY }) {
    if (target !== document.querySelector(selector)) return;
    const { left, top, width, height } = target.getBoundingClientRect();
    setTriggerValue("point", [(clientX - left) / width, (clientY - top) / height]);
  }

  document.addEventListener("click", reportClick);
  return () => document.removeEventListener("click", reportClick);
}
