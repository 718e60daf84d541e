"""Get a reply to each of some questions: from the cache, or else from the server, several at a time."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from weaklabel.sources.llm.kept import KeptReplies
from weaklabel.sources.llm.readers import ReplyReader
from weaklabel.sources.llm.replies import Reply
from weaklabel.sources.llm.server import Messages, NotAsked, PassingFailure, RowFailure, Server


class Purchase:
    """One batch of questions, by key. Those that the cap leaves out end with neither a reply nor a failure."""

    def __init__(self, server: Server, reader: ReplyReader, questions: dict[bytes, Messages], keep_going: bool) -> None:
        self._server, self._reader, self._questions, self._keep_going = server, reader, questions, keep_going
        self._constraint = reader.form if reader.constrains else None
        self._kept = KeptReplies(server.account.cache, reader.accepts)
        self.replies: dict[bytes, Reply] = self._kept.get(questions)
        answered = next((key for key, reply in self.replies.items() if not reply.refused), None)
        if answered is not None:
            server.answered_question = questions[answered]

    @property
    def failures(self) -> dict[bytes, RowFailure]:
        failed = self._server.failed
        return {key: failed[key] for key in self._questions if key in failed and key not in self.replies}

    def complete(self, concurrency: int) -> None:
        """Buy the replies that are missing, in the questions' order."""
        server = self._server
        missing = [key for key in self._questions if key not in self.replies and key not in server.failed]
        missing = missing[: server.account.left]
        self._buy_each(missing, concurrency)
        doubtful = [key for key in missing if isinstance(server.failed.get(key), PassingFailure)]
        if doubtful and server.account.failures_are_final:
            self._rule_out_an_outage(doubtful, concurrency)

    def _buy_each(self, keys: list[bytes], concurrency: int) -> None:
        waiting = iter(keys)
        if not self._server.is_proven:
            for key in waiting:  # alone, so that a wrong key, model or limit costs few calls
                self._buy(key)
                if self._server.is_proven:
                    break
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                list(pool.map(self._buy, waiting))
            except BaseException:
                self._server.stopped = True  # the calls in flight still end, and are kept
                raise

    def _buy(self, key: bytes) -> None:
        server = self._server
        if server.account.left == 0 or server.stopped or (server.failed and not self._keep_going):
            return
        try:
            reply = self._kept.get_or_buy(key, lambda: server.ask(self._questions[key], self._constraint))
        except RowFailure as failure:
            server.failed[key] = failure
        except NotAsked:
            pass
        else:
            self.replies[key] = reply
            server.count_reply(wasted=reply.cut and self._reader(reply, "")[0] is None)

    def _rule_out_an_outage(self, keys: list[bytes], concurrency: int) -> None:
        """Blame these rows only if they fail again after the server has shown that it works. Otherwise stop."""
        server = self._server
        cause = server.failed[keys[0]]
        for key in keys:
            del server.failed[key]
        if server.answered_question is not None:
            with suppress(RowFailure, NotAsked):
                server.ask(server.answered_question, self._constraint)
                self._buy_each(keys, concurrency)
                return
        raise server.stop(f"it seems to be down. {cause} No row is lost: run again to go on.")
