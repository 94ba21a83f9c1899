// What the reader has chosen lives in the address, so a link, Back and a reload all keep it.

export function chosen() {
  const query = new URLSearchParams(location.search);
  const seq = Number(query.get("event"));
  return {
    invocation: query.get("invocation"),
    event: Number.isSafeInteger(seq) && seq > 0 ? seq : null,
    automatic: query.has("automatic"),
  };
}

/** Set keys of the address, or remove those given as null. With `replace`, Back skips the step. */
export function choose(changes, { replace = false } = {}) {
  const url = new URL(location);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) url.searchParams.delete(key);
    else url.searchParams.set(key, value);
  }
  if (url.href !== location.href) history[replace ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate")); // so a choice is drawn just as Back is
}
