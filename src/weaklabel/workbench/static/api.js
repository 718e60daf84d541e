// Requests to the server. This file's own address holds the token, so an address relative to it does too.

export const address = (path) => new URL(`../api/${path}`, import.meta.url).href;

export async function call(method, path, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path), options).catch(() => {
    throw new Error("The workbench does not answer. All that it confirmed is saved; start it again to go on.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { isConflict: response.status === 409 });
  return answer;
}

/** One run at a time. Calls that come during a run, such as keystrokes, share one more run after it. */
export function coalesced(work) {
  let running = null, again = false;
  return () => {
    again = true;
    running ??= (async () => {
      try {
        while (again) {
          again = false;
          await work();
        }
      } finally {
        running = null;
      }
    })();
    return running;
  };
}
