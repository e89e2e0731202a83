// Relays the map's thumbnail requests. This component is in a fragment, so a request doesn't rerun the page.
let sendState = null;

document.addEventListener("cbir-map-request", (event) => {
  if (!sendState) return;
  event.preventDefault(); // acknowledges the request
  sendState("request", event.detail);
});

export default function ({ data, setStateValue }) {
  sendState = setStateValue;
  const detail = JSON.parse(new TextDecoder().decode(data));
  document.dispatchEvent(new CustomEvent("cbir-map-response", { detail }));
  return () => {
    if (sendState === setStateValue) sendState = null;
  };
}
