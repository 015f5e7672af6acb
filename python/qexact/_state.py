"""The variables of one file, which all its signatures and shapes share.

The values live in a store of the library, which sessions join as they are made. They are copied out
only when the sessions have to go: for a pickle, after a fork, or to make room.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from qexact import _context, _core
from qexact._errors import InvalidError
from qexact._session import RESOURCE, Session, VariableKey

# Makes a session that shares the variables of another, unless that is None.
SessionMaker = Callable[[Session | None], Session]


class Snapshot(NamedTuple):
    batch: int | None  # None if nothing has run, so that any batch and shapes will do
    values: Mapping[VariableKey, bytes]  # a variable that is not here has its initial value


class _Contents(NamedTuple):
    """Replaced whole and never changed, so that neither a fork nor Ctrl-C can tear it."""

    saved: Snapshot  # the values of variables that the store does not have yet
    holders: Mapping[VariableKey, tuple[Session, int]]  # a session that has each of the others
    store: object  # what the sessions of the store have as their `store`
    inherited: bool = False  # they are a parent process's


def _only_saved(saved: Snapshot) -> _Contents:
    return _Contents(saved, holders={}, store=object())


NOTHING_YET = Snapshot(batch=None, values={})


class State:
    """Whoever uses it must hold `lock`, unless there is only one thread."""

    def __init__(self, file_context: Callable[[], object]) -> None:
        """`file_context` fails in a forked child that cannot use the parent's device."""
        self.lock = threading.RLock()
        self._file_context = file_context
        self._contents = _only_saved(NOTHING_YET)
        self._checkpoint: Snapshot | None = None

        # A session with this as its `store` can run with no further ado. It is never None, which is
        # the `store` of a session that has joined none.
        self.in_use: object = object()
        _context.forkables.add(self)

    def has(self, session: Session) -> bool:
        return session.store is self._contents.store

    def join(self, make: SessionMaker, batch: int, *, replace_unfit: bool = False) -> Session:
        """Makes a session that has these variables.

        If they do not fit it and have been used, that is an error; or with `replace_unfit`, those
        that do not fit get their initial values.
        """
        if self._contents.inherited:
            self.release_sessions()
        used_batch = self._contents.saved.batch
        if used_batch not in (None, batch):
            raise _unfit(f"it is for a batch of {used_batch}, and these inputs are one of {batch}")
        partner = next((session for session, _ in self._contents.holders.values()), None)
        try:
            session = make(partner)
        except InvalidError as error:
            if partner is None:
                raise
            session = make(None)  # which fails too if the fault is not in the sharing
            if used_batch and not replace_unfit:
                raise _unfit(str(error)) from None
            self.load(self.snapshot() if used_batch else NOTHING_YET)
        if self._has_elsewhere(session):
            self.release_sessions()
            session = make(None)
        self._add(session, replace_unfit)
        return session

    def _has_elsewhere(self, session: Session) -> bool:
        """Whether the store has one of its variable tensors, but as that of another graph.

        That happens when a subgraph is opened both as the first and by its signature's name.
        """
        holders = self._contents.holders
        return any(
            each.key in holders and holders[each.key][0].graph is not session.graph
            for each in session.variables
            if each.tensor != RESOURCE
        )

    def _add(self, session: Session, replace_unfit: bool) -> None:
        saved, holders, store, _ = self._contents
        remaining, holders = dict(saved.values), dict(holders)
        for number, variable in enumerate(session.variables):
            if (values := remaining.pop(variable.key, None)) is not None:
                elements = session.batch * int(np.prod(variable.shape))
                if len(values) == elements * variable.dtype.itemsize:
                    session.write_variable(number, np.frombuffer(values, variable.dtype))
                elif not replace_unfit:
                    raise _unfit(f'variable "{variable.key[0]}" would have another shape')
            holders[variable.key] = session, number
        session.store = store
        self._contents = _Contents(saved._replace(values=remaining), holders, store)

    def use(self, session: Session) -> None:
        """Comes before runs of a session that has joined. It settles the batch, until a reset."""
        contents = self._contents
        self._contents = contents._replace(saved=contents.saved._replace(batch=session.batch))
        self.in_use = session.store

    @contextlib.contextmanager
    def using(self, session: Session) -> Iterator[None]:
        """use(), for a run that is to settle nothing if it fails."""
        before = self._contents
        try:
            self.use(session)
            yield
        except BaseException:
            if before.saved.batch is None:
                self.reset()
            raise

    def snapshot(self) -> Snapshot:
        saved, holders, _, inherited = self._contents
        if inherited and holders:
            self._file_context()
        held = {
            key: each.read_variable(number).tobytes() for key, (each, number) in holders.items()
        }
        return saved._replace(values={**saved.values, **held})

    def load(self, snapshot: Snapshot) -> None:
        """Replaces all the values. No session that has been made has them any longer."""
        self.in_use = object()
        self._contents = _only_saved(snapshot)

    def release_sessions(self) -> None:
        self.load(self.snapshot())

    def reset(self) -> None:
        before = self._contents
        self.load(NOTHING_YET)  # which is the right state too, if what follows is cut short
        if not before.inherited:
            for session in {session for session, _ in before.holders.values()}:
                _core.reset(session.handle)
            self._contents = before._replace(saved=NOTHING_YET)

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Makes several changes one, for an exception and for the child of a fork."""
        outer = self._checkpoint
        before = self.snapshot() if self._contents.saved.batch else NOTHING_YET
        self._checkpoint = outer or before
        try:
            yield
        except BaseException:
            self.load(before)
            raise
        finally:
            self._checkpoint = outer

    def _after_fork(self) -> None:
        self.lock, self.in_use = threading.RLock(), object()
        if self._checkpoint:
            self._contents, self._checkpoint = _only_saved(self._checkpoint), None
        else:
            self._contents = self._contents._replace(store=object(), inherited=True)


def _unfit(cause: str) -> InvalidError:
    return InvalidError(
        f"the model's state does not fit: {cause}; call reset() first, or stream() for a sequence"
    )
