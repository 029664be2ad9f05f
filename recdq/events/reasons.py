"""Why a row can be dropped."""

UNWANTED = ("filtered", "ignored_event")  # left out as the settings ask, so never an incident
RARE = ("unknown_event", "not_a_number", "rounded_id")  # reported only where they occur
TIMELESS = ("unreadable_time", "time_out_of_range")
ABSENT = ("forgotten", "blank")  # rows that count as never having been in the log
# In order of precedence. An anonymous row is ordinary, so it must not hide another reason.
REASONS = (
    *ABSENT,
    *UNWANTED,
    *TIMELESS,
    *RARE,
    "missing_item",
    "missing_rating",
    "rating_out_of_range",
    "missing_user",
)
