"""The only place where the workbench calls a prompt: when the user asks, and no more often than they allow."""

import threading

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.source_set import apply_sources
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.storage.shared_files import Conflict
from weaklabel.workbench.background import Repeater
from weaklabel.workbench.session import Session
from weaklabel.workbench.voting import Voting


class PromptAsker:
    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        self._order: tuple[Voting, str, int] | None = None
        self._account = Account()
        self.asking = Repeater(self._ask)

    def start(self, name: str, calls: int, unasked: int) -> None:
        """``unasked`` is the count that the user was shown."""
        session = self._session
        session.follow()
        voting = session.current().voting
        if not any(source.name == name and isinstance(source, PromptSource) for source in voting.sources):
            raise WeaklabelError(f"There is no prompt named {name!r}.")
        with self._lock:
            if self.asking.is_busy or session.labelling.is_busy or voting.by_source[name].unasked != unasked:
                raise Conflict("The prompt or its answers are changing. Look at the count again in a moment.")
            self._order = voting, name, calls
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
        (voting, name, calls), session = self._order, self._session
        order = np.lexsort([np.random.default_rng(0).random(voting.rows), voting.covered])
        rows = session.data.rows.take(order.tolist())
        self.asking.start(f"Asking {name}")
        try:
            with spending(calls, session.settings.cache) as self._account, self._account.limited_to(calls):
                self._account.on_change = lambda account: self.asking.start(f"Asking {name}: {account}")
                _, failures = apply_sources(voting.sources.only([name]), rows, on_error="abstain")
        finally:
            session.vote_keeper.forget(voting.by_source[name])
            session.labelling.ask()
        if failures:
            raise WeaklabelError(f"{name!r} got no answer on {len(failures[name].rows):,} rows. {failures[name].first}")
