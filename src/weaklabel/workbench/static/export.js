// The command that reproduces the labels, running it, and the files that it wrote.

import { address, call, coalesced } from "./api.js";
import { $, el, fill, toast } from "./dom.js";
import { on, refresh, store } from "./store.js";

/** So that a line breaks between options, and not at their dashes. */
const words = (command) => command.split(/( )(?=--)/).map((part) => (part === " " ? part : el("span", {}, part)));

const show = coalesced(async () => {
  if ($("export").hidden || !store.overview) return;
  const { command, summary, files = [], changed = [], error } = await call("GET", "export").catch((refusal) => ({ error: refusal.message }));
  if ($("command").textContent !== (command ?? error)) fill($("command"), error ?? words(command));
  $("run-export").disabled = Boolean(error) || "exporting" in store.state.stages || !store.overview.can_fit;
  $("copy").hidden = Boolean(error);
  fill($("exported"), files.map(({ name, path }) => el("li", {}, el("a", { href: address(`export/${name}`), download: name }, path))));
  fill($("old-export"), `These files are old: ${changed.join(" and ")} changed after they were written. Export again.`);
  $("old-export").hidden = !changed.length;
  $("export").classList.toggle("old", changed.length > 0);
  fill($("summary"), summary);
  $("summary").hidden = !summary;
});

$("run-export").onclick = () => call("POST", "export").then(refresh, (error) => toast(error.message));
$("copy").onclick = () => navigator.clipboard.writeText($("command").textContent).then(() => toast("Copied."));
on("state", show);
on("overview", show);
on("tab", show);
