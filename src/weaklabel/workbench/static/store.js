// What the server last said. Views listen for "state", at every change, and "overview", when the figures are new.

import { call, coalesced } from "./api.js";

export const store = { state: null, overview: null, lost: "" };
const events = new EventTarget();
let revision = null, said = "";

export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const refresh = coalesced(async () => {
  try {
    const state = await call("GET", "state");
    const isNew = state.revision && state.revision !== revision && !state.problems.gold;
    const overview = isNew && (await call("GET", "overview"));
    Object.assign(store, { state, lost: "" }, isNew && { overview });
    if (isNew) {
      revision = state.revision;
      emit("overview");
    }
  } catch (error) {
    store.lost = error.message;
  }
  const now = JSON.stringify([store.state, store.lost]);
  if (now !== said) emit("state");
  said = now;
});

export async function poll() {
  await refresh();
  setTimeout(poll, !store.lost && Object.keys(store.state.stages).length ? 250 : 1000);
}
