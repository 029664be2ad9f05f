"""PromQL for the chosen dataset that holds for scraped and for imported nights."""


def series(name: str, by: str = "", where: str = "", pick: str = "max") -> str:
    """Imported nights have no `job` and one sample a day. Only they are looked back for, so a
    dead exporter leaves a gap and not a day of its last good values."""
    matchers = ", ".join(filter(None, ('dataset="$dataset"', where)))
    combine = f"{pick} by ({by})" if by else pick
    scraped = f'recdq_{name}{{{matchers}, job!=""}}'
    imported = f'last_over_time(recdq_{name}{{{matchers}, job=""}}[25h])'
    return f"({combine} ({scraped}) or {combine} ({imported}))"


def labelled(query: str, label: str, value: str) -> str:
    return f'label_replace({query}, "{label}", "{value}", "", "")'


def age(name: str) -> str:
    """Seconds since a timestamp, and nothing for the 0 that means never."""
    return f"time() - ({series(name, pick='min')} > 0)"


def or_zero(query: str, label: str, value: str) -> str:
    """For a series that exists only in trouble: 0 while the dataset has metrics at all."""
    zero = "0 * " + series("missed_nights")
    return f"{query} or on () {labelled(zero, label, value)}"
