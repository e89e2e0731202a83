// Replace the current history entry's query string, unless the user has already left that entry.
({ search, aliases, isNewSession }) => {
  const entries = [...new URLSearchParams(location.search)];
  const isEmbedOption = ([name]) => name === "embed" || name === "embed_options";
  const toKey = (pairs) => JSON.stringify([...pairs].filter((pair) => !isEmbedOption(pair)).sort());
  const current = toKey(entries);
  if (![search, ...aliases].some((alias) => toKey(new URLSearchParams(alias)) === current)) {
    // After a reconnection, Streamlit starts a new session from its own copy of the query string, which may be stale.
    if (isNewSession) dispatchEvent(new PopStateEvent("popstate"));
    return;
  }
  const embedOptions = new URLSearchParams(entries.filter(isEmbedOption)).toString();
  const queryParams = `?${[embedOptions, search].filter(Boolean).join("&")}`;
  history.replaceState({}, "", location.pathname + queryParams);
  // A host page shows the query string. A popstate event would notify it too, but would revert a concurrent action.
  if (window.parent !== window) parent.postMessage({ stCommVersion: 1, type: "SET_QUERY_PARAM", queryParams }, "*");
}
