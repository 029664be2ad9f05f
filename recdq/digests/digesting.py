"""Reading files of the log into a digest."""

import datetime as dt
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.digests.manifest import Count, Digest, FileDigest, Segment
from recdq.digests.rows import Ids, Rows, concat, distinct, recode, starts_run
from recdq.digests.segments import write_segment
from recdq.errors import InputError
from recdq.events import watch
from recdq.events.forgotten import hashed_ids
from recdq.events.keys import id_keys, mix
from recdq.events.nights import NO_DAY
from recdq.events.raw import Raw, gather, request_for
from recdq.events.read import Problem
from recdq.events.reasons import REASONS
from recdq.events.rows import SOUND, Cleaner, commonest_types, dropped_for, nights_at, nights_of
from recdq.events.times import DAY_MICROSECONDS, AmbiguousDatesError, DateOrder, form_of
from recdq.events.values import one_chunk, to_numpy
from recdq.settings import Settings
from recdq.sources.columns import EXTRA, WATCHED, is_named, is_telling
from recdq.sources.files import LogFile, to_day
from recdq.sources.listing import Days, Listing
from recdq.sources.parts import describe
from recdq.storage.paths import Place, locate
from recdq.storage.privacy import read_privacy, users_key

RUN_ROWS = 2**20  # cleaned at a time
SEGMENT_ROWS = 2**22
SPOOLED_BYTES = 2**28
Piece = tuple[int, int]  # where its rows are in the spool, and how many they are


class Digester:
    """Reads parts of one listing. It may be called from several threads."""

    def __init__(
        self, settings: Settings, listing: Listing, days: Days | None, as_read: bool = False
    ) -> None:
        self.settings, self.listing, self.days = settings, listing, days
        self.request = request_for(settings, watched=not as_read, as_read=as_read)
        self.cleaner = Cleaner(settings, describe(settings), DateOrder(self._all_times))
        self.key = None
        if settings.privacy.hash_ids:
            privacy = read_privacy(locate(settings.store) / settings.dataset)
            self.key = users_key(privacy, settings.dataset)
        self.salt = int(id_keys(hashed_ids(pa.array(["\1"]), self.key))[0]) if self.key else 0

    def digest(
        self, folder: Place, name: str, parts: Sequence[LogFile], days: Days | None
    ) -> Digest:
        """Count every row of the parts, and keep the usable ones of `days` in `folder`."""
        files: list[FileDigest] = []
        pieces: dict[int | None, list[Piece]] = defaultdict(list)
        latest = NO_DAY
        # An anonymous file, so that a killed run leaves none of these rows behind.
        with tempfile.SpooledTemporaryFile(SPOOLED_BYTES) as spool:
            for part in parts:
                file, own = FileDigest(path=part.path, day=part.day), []
                # The next day's file is read for this night's edge, and need not be read again.
                kept = (days[0], days[1] + 1) if days and part.day is not None else days
                try:
                    for raw in gather(self.listing.read(part, self.request, days), part, RUN_ROWS):
                        file.time_form = form_of(raw.columns.get("time", [])) or file.time_form
                        table, rows = self.clean(raw, len(files))
                        latest = max(latest, _latest_time(table))
                        self._count(file, raw, table, rows)
                        own += _spool(rows, kept, bool(days) and part.day is None, spool)
                except AmbiguousDatesError:
                    raise
                except InputError as error:
                    file = FileDigest(path=part.path, day=part.day, problem=Problem.of(error))
                    own = []
                files.append(file)
                for night, piece in own:
                    pieces[night].append(piece)
            segments = [s for own in pieces.values() for s in self._segments(folder, own, spool)]
        today = dt.date.today()
        return Digest(
            name=name,
            forgotten=self.cleaner.forgotten.version,
            files=files,
            segments=segments,
            days=days,
            good_on=today if latest > to_day(today) else None,
        )

    def clean(self, raw: Raw, file: int = 0) -> tuple[pa.Table, Rows]:
        """Every row of a run with the reason if it is dropped, and those that a digest keeps."""
        roles = [role for role in raw.names if ":" not in role or role in self._filtering]
        table = self.cleaner.clean([raw], roles)
        user, item = (one_chunk(table[role]) for role in ("user", "item"))
        spelt = hashed_ids(user.dictionary, self.key) if self.key else user.dictionary
        (users, user_codes), (items, item_codes) = Ids.of(spelt), Ids.of(item.dictionary)
        columns, labels = {}, {}
        for role in [role for role in raw.columns if role.startswith(WATCHED)]:
            name = role.removeprefix(WATCHED)
            columns[name], texts = watch.code_column(raw.columns.pop(role), self.salt)
            labels[name] = _commonest(columns[name], texts)
        optional: dict = {
            n: to_numpy(table[n], 0) for n in ("time", "rating") if n in table.column_names
        }
        rows = Rows(
            user=recode(to_numpy(user, -1), user_codes),
            item=recode(to_numpy(item, -1), item_codes),
            users=users,
            items=items,
            night=nights_of(table),
            file=np.full(raw.rows, file, np.int32),
            row=raw.places(),
            columns=columns,
            labels=labels,
            **optional,
        )
        return table, rows.take(is_kept(table))

    @property
    def _filtering(self) -> set[str]:
        return {EXTRA + name for name in self.settings.where_columns}

    def _count(self, file: FileDigest, raw: Raw, table: pa.Table, rows: Rows) -> None:
        file.names = raw.needed
        counts = {count.night: count for count in file.counts}

        def add(night: int, reason: str, more: int) -> None:
            count = counts.setdefault(night, Count(night=night))
            if reason == "forgotten":
                count.forgotten += more
            elif reason != "blank":
                count.dropped[reason] = count.dropped.get(reason, 0) + more

        reasons, nights = table["dropped"].to_numpy(), nights_of(table).astype(np.int64)
        pairs = (nights * len(REASONS) + reasons)[reasons != SOUND]
        for pair, more in zip(*(a.tolist() for a in np.unique_counts(pairs)), strict=True):
            add(pair // len(REASONS), REASONS[pair % len(REASONS)], more)
        if raw.malformed:
            lost = nights_at(np.array(raw.malformed) - 0.5, table, raw.file, self.settings)
            for night, more in zip(*(a.tolist() for a in np.unique_counts(lost)), strict=True):
                add(night, "malformed", more)

        content = rows.event_keys()
        ratings = {} if rows.rating is None else {"": rows.rating.view(np.uint32)}
        for name, codes in sorted((rows.columns | ratings).items()):
            content = mix(content ^ (codes.astype(np.uint64) + id_keys(pa.array([name]))))
        for night, own in _by_night(rows.night):
            count = counts.setdefault(night, Count(night=night))
            count.kept += len(own)
            count.content = (count.content + int(content[own].sum())) % 2**64
        file.counts = [*counts.values()]
        for reason in ("ignored_event", "unknown_event"):
            file.types[reason] = file.types.get(reason) or commonest_types(table, reason)

    def _segments(self, folder: Place, pieces: list[Piece], spool: IO[bytes]) -> Iterator[Segment]:
        held: list[Rows] = []
        for at, (start, _) in enumerate(pieces, 1):
            spool.seek(start)
            held.append(pickle.load(spool))
            if at == len(pieces) or sum(map(len, held)) + pieces[at][1] > SEGMENT_ROWS:
                rows, held = concat(held), []
                yield write_segment(folder, self.only_watched(rows.in_order()))

    def only_watched(self, rows: Rows) -> Rows:
        """Keep the most useful columns, and the text of only those values that users share."""
        sharing, labels = {}, {}
        for name, codes in rows.columns.items():
            pairs = distinct(rows.user.astype(np.int64) << 32 | codes)
            values, users = sharing[name] = np.unique_counts(pairs[pairs >= 0].astype(np.int32))
            # Whether a slice's values are common is judged over the window, later.
            least = 1 if is_named(name, self.settings.drift.slices) else watch.MIN_USERS_TO_NAME
            common = np.argsort(-users, kind="stable")[: watch.MOST_NAMED_VALUES]
            known, shared = rows.labels.get(name, {}), values[common[users[common] >= least]]
            labels[name] = {code: known[code] for code in shared.tolist() if code in known}

        def usefulness(name: str) -> tuple:
            named = is_named(name, self.settings.drift.slices)
            return not named, not is_telling(name), len(sharing[name][0])

        varied = sorted((name for name in sharing if len(sharing[name][0]) > 1), key=usefulness)
        over = frozenset(varied[watch.MOST_WATCHED :])
        columns = {name: codes for name, codes in rows.columns.items() if name not in over}
        return replace(
            rows, columns=columns, labels={n: labels[n] for n in columns}, unwatched=over
        )

    def _all_times(self) -> Iterator[pa.Array]:
        for part in self.listing.parts:
            with suppress(InputError):
                for batch in self.listing.read(part, request_for(self.settings), self.days):
                    yield from filter(None, [batch.columns.get("time")])


def is_kept(table: pa.Table) -> np.ndarray:
    return (table["dropped"].to_numpy() == SOUND) | dropped_for(table, "missing_user")


def _latest_time(table: pa.Table) -> int:
    latest = pc.max(table["time"]).as_py() if "time" in table.column_names else None
    return NO_DAY if latest is None else latest // DAY_MICROSECONDS


def _commonest(codes: np.ndarray, texts: pa.Table) -> dict[int, str]:
    values, counts = np.unique_counts(codes)
    common = np.argsort(-counts, kind="stable")[: 2 * watch.MOST_NAMED_VALUES]
    common = values[common[counts[common] > 1]]
    spelt = texts["text"].take(pc.index_in(common[common != watch.MISSING], texts["code"]))
    pairs = zip(common[common != watch.MISSING].tolist(), spelt.to_pylist(), strict=True)
    return {code: text.strip() for code, text in pairs if len(text) <= watch.LONGEST_LABEL}


def _by_night(nights: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(nights, kind="stable")
    for own in np.split(order, np.flatnonzero(starts_run(nights[order]))[1:]) if len(order) else ():
        yield int(nights[own[0]]), own


def _spool(
    rows: Rows, days: Days | None, by_night: bool, spool: IO[bytes]
) -> list[tuple[int | None, Piece]]:
    """Set the rows of `days` aside. A day's file stays in one piece, and so does a whole log."""
    if days:
        rows = rows.take(
            (rows.night == NO_DAY) | ((rows.night >= days[0]) & (rows.night <= days[1]))
        )
    pieces: list[tuple[int | None, Piece]] = []
    for night, own in (
        _by_night(rows.night) if by_night else [(None, slice(None))] * bool(len(rows))
    ):
        piece = rows.take(own).compact()
        pieces.append((night, (spool.tell(), len(piece))))
        pickle.dump(piece, spool, pickle.HIGHEST_PROTOCOL)
    return pieces
