"""The only place where the workbench calls a prompt: when the user asks, and no more often than they allow."""

import threading

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.workbench.background import Repeater
from weaklabel.workbench.bench import Bench
from weaklabel.workbench.disk import Conflict
from weaklabel.workbench.voting import Voting


class Asker:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._lock = bench, threading.Lock()
        self._order: tuple[Voting, PromptSource, int] | None = None
        self._account = Account()
        self.asking = Repeater(self._ask)

    def start(self, name: str, calls: int, unasked: int) -> None:
        """``unasked`` is the count that the user was shown."""
        bench = self._bench
        bench.follow()
        voting = bench.current().voting
        prompt = next((each for each in voting.sources or () if each.name == name), None)
        if not isinstance(prompt, PromptSource):
            raise WeaklabelError(f"There is no prompt named {name!r}.")
        with self._lock:
            if self.asking.is_busy or bench.labelling.is_busy or voting.parts[name].unasked != unasked:
                raise Conflict("The prompt or its answers are changing. Look at the count again in a moment.")
            self._order = voting, prompt, calls
            self.asking.ask()

    def stop(self) -> None:
        """The calls in flight still end, and their answers are kept."""
        self._order = None
        for server in list(self._account.servers.values()):
            server.stopped = True

    def _ask(self) -> None:
        """Rows that no source votes on go first, and otherwise the order is random."""
        if self._order is None:
            return
        (voting, prompt, calls), bench = self._order, self._bench
        order = np.lexsort([np.random.default_rng(0).random(voting.rows), voting.covered])
        self.asking.start(f"Asking {prompt.name}")
        try:
            with spending(calls, bench.settings.cache) as self._account:
                self._account.on_change = lambda account: self.asking.start(f"Asking {prompt.name}: {account}")
                _, failures = prompt.replies(bench.data.rows.take(order.tolist()), keep_going=True)
                self._account.unasked.clear()
        finally:
            bench.voter.forget(voting.parts[prompt.name])
            bench.labelling.ask()
        if failures:
            raise WeaklabelError(f"{prompt.name!r} got no answer on {len(failures):,} rows. {failures[min(failures)]}")
