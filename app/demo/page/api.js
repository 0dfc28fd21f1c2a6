// The service's public API. A failure is thrown as a sentence for the visitor.

const PATIENCE_MS = 10_000;

export async function call(method, path, body) {
  let response;
  try {
    response = await fetch(path, {
      method,
      headers: { "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
  } catch {
    throw new Error("The service did not answer. Is it still running?");
  }
  if (response.ok) return response.json();
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  const cause = Array.isArray(detail) ? detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`).join("; ") : detail;
  throw new Error(`${method} ${path} answered ${response.status}: ${cause}`);
}

// The network's timing, where the browser has it, leaves out the time that this page spends drawing.
export async function timedRank(request) {
  performance.clearResourceTimings();
  const started = performance.now();
  const ranking = await call("POST", "/rank", request);
  const timing = performance.getEntriesByName(`${location.origin}/rank`).find((entry) => entry.startTime >= started);
  return { ...ranking, ms: timing ? timing.responseEnd - timing.requestStart : performance.now() - started };
}
