"""The overview: open incidents first, then each dataset's state now and its recent nights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from recdq.publish import addresses
from recdq.publish.glances import Glance
from recdq.publish.report import states
from recdq.publish.report.calendars import Days
from recdq.publish.report.filed import filed_links
from recdq.publish.report.page import Card, Link, Notice, Page, Section, State, Tone
from recdq.publish.report.wording import counted, day
from recdq.publish.standing import Standing
from recdq.storage.paths import read_each
from recdq.store.folder import DatasetStore

OVERVIEW = Link("Overview", addresses.OVERVIEW)
NO_NIGHT = State("□", "no night", "warn")
FILED_LISTED = 2
_GRAVEST_FIRST = get_args(Tone)


def trail_to(dataset: str) -> list[Link]:
    return [OVERVIEW, Link(f"{dataset} over time", addresses.of_history(dataset))]


def open_notices(standing: Standing) -> list[Notice]:
    name, marks = standing.store.name, standing.marks
    return [states.incident_notice(name, night, each, marks) for night, each in standing.open]


def state_now(standing: Standing, notices: Sequence[Notice]) -> State:
    """The gravest of what needs attention and of the latest open day's own state."""
    night = next((n for n in standing.nights() if not n.closed), standing.latest)
    own = states.night_state(Glance.of(night), standing.marks) if night else NO_NIGHT
    return min([*(notice.state for notice in notices), own], key=_gravity)


def overview_page(stores: Sequence[DatasetStore]) -> Page:
    if not stores:
        advice = ["Store a night with `recdq run`, or see an example with `recdq demo`."]
        return Page("overview", "This store has no nights yet", [], advice, [])
    found = sorted(read_each(stores[0].folder, _card, stores), key=lambda f: _gravity(f[0].state))
    cards = [card for card, _ in found]
    incidents = [
        replace(notice, title=f"{card.title}: {notice.title}")
        for card, own in found
        for notice in own
    ]
    troubled = [card.title for card in cards if card.state.tone in ("bad", "warn")]
    verdict = "Nothing needs attention"
    if troubled:
        who = troubled[0] if len(troubled) == 1 else f"{len(troubled)} of {len(cards)} datasets"
        verdict = f"{who} need{'s' * (len(troubled) == 1)} attention"
    sections = [Section("Datasets", cards=cards)]
    if incidents:
        incidents.sort(key=lambda notice: _gravity(notice.state))
        sections.insert(0, Section(counted(len(incidents), "open incident"), notices=incidents))
    state = State("!", "attention", cards[0].state.tone) if troubled else None
    return Page("overview", verdict, [], [], sections, state)


def _gravity(state: State) -> int:
    return _GRAVEST_FIRST.index(state.tone)


def _card(store: DatasetStore) -> tuple[Card, list[Notice]]:
    """A dataset's card, and its open incidents."""
    standing, dates = Standing(store), store.dates()
    incidents, troubles = open_notices(standing), states.troubles(standing)
    state, filed = state_now(standing, [*incidents, *troubles]), filed_links(store)
    if not (dates or standing.failure):
        state = state if store.exists() else State("□", "analyses only", "neutral")
        return Card(store.name, None, state, "No night is stored.", troubles, None, filed), []
    text = "No night is stored."
    if dates:
        text = f"The latest night is {day(dates[-1])}"
        latest = standing.latest
        is_read = latest and latest.date == dates[-1]
        text += f", with {counted(latest.rows_tonight, 'row')}." if latest and is_read else "."
    history = addresses.of_history(store.name)
    links = [Link("Latest night", addresses.of_night(store.name, date)) for date in dates[-1:]]
    links += [Link("Over time", history), *filed[:FILED_LISTED]]
    calendar = Days(standing, dates).recent()
    return Card(store.name, history, state, text, troubles, calendar, links), incidents
