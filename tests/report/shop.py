import datetime as dt

FIRST, NIGHTS = dt.date(2024, 3, 1), 26
LAST = FIRST + dt.timedelta(NIGHTS - 1)
MARKUP = "<img src=x onerror=alert(1)>"
