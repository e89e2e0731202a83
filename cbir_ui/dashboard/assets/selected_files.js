// Report every file selected in a container's upload box. Streamlit silently omits those over the limit.
// Also keep its popover open during an upload, since closing it would unmount the box and discard the files.
export default function ({ data, setStateValue }) {
  const selector = `.st-key-${new TextDecoder().decode(data)}`;

  async function listDroppedFiles(entry) {
    if (entry.isFile) {
      const { size } = await new Promise((resolve) => entry.file(resolve));
      return [[entry.fullPath.slice(1), size]];
    }
    const reader = entry.createReader();
    const children = [];
    for (let batch; (batch = await new Promise((resolve) => reader.readEntries(resolve))).length; ) {
      children.push(...batch);
    }
    return (await Promise.all(children.map(listDroppedFiles))).flat();
  }

  async function report({ target, dataTransfer }) {
    if (!target.closest?.(selector)) return;
    const hasFiles = (dataTransfer ?? target).files?.length > 0;
    target.closest("[data-testid=stFileUploader]")?.toggleAttribute("data-has-selection", hasFiles);
    const entries = [...(dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    const files = entries.length
      ? (await Promise.all(entries.map(listDroppedFiles))).flat()
      : [...(dataTransfer ?? target).files].map((file) => [file.webkitRelativePath || file.name, file.size]);
    setStateValue("files", files.sort((first, second) => second[1] - first[1]).slice(0, 1000));
  }

  function preventDismissal(event) {
    const uploader = document.querySelector(`[data-testid=stPopoverBody] ${selector} [data-has-selection]`);
    if (!uploader) return;
    if (event.target.closest?.("[data-testid=stFileChipDeleteBtn]")) uploader.removeAttribute("data-has-selection");
    const isUploading = uploader.matches(":not(:has([data-testid=stFileChip])), :has([data-testid=stFileChipIconSpinner])");
    const isDismissal = event.type === "keydown" ? event.key === "Escape" : !event.target.closest?.("[data-st-overlay-root]");
    if (!isUploading || !isDismissal) return;
    event.stopPropagation();
    event.preventDefault();
  }

  const controller = new AbortController();
  const options = { capture: true, signal: controller.signal };
  for (const name of ["change", "drop"]) addEventListener(name, report, options);
  for (const name of ["click", "keydown"]) addEventListener(name, preventDismissal, options);
  return () => controller.abort();
}
