"""Calendar months, each with its own edges and currency."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

from gentian_console.base import times
from gentian_console.base.errors import BadInput
from gentian_console.base.times import Window
from plans.pricing import billing_calendar
from plans.pricing.billing_calendar import Calendar


@dataclass(frozen=True, order=True)
class Month:
    year: int
    month: int

    @classmethod
    def parse(cls, text: str) -> "Month":
        if not (match := re.fullmatch(r"(2[0-9]{3})-(0?[1-9]|1[0-2])", text.strip())):
            raise BadInput("month", f"{text[:20]!r} is not a month; write it as 2026-01")
        return cls(int(match[1]), int(match[2]))

    @classmethod
    def of(cls, moment: datetime) -> "Month":
        day = billing_calendar.load().day_at(moment)
        return cls(day.year, day.month)

    @classmethod
    def present(cls) -> "Month":
        return cls.of(times.now())

    def __str__(self) -> str:
        return f"{self.year:04}-{self.month:02}"

    def __add__(self, months: int) -> "Month":
        year, month = divmod(self.year * 12 + self.month - 1 + months, 12)
        return Month(year, month + 1)

    def __sub__(self, months: int) -> "Month":
        return self + -months

    def through(self, last: "Month") -> list["Month"]:
        """Both are included."""
        count = (last.year - self.year) * 12 + last.month - self.month + 1
        return [self + number for number in range(count)]

    @property
    def first_day(self) -> date:
        return date(self.year, self.month, 1)

    @property
    def window(self) -> Window:
        return self.window_in(billing_calendar.load())

    def window_in(self, calendar: Calendar) -> Window:
        return Window(calendar.start_of(self.first_day), calendar.start_of((self + 1).first_day))

    @property
    def currency(self) -> str:
        return billing_calendar.load().on(self.first_day).currency

    @property
    def zone(self) -> ZoneInfo:
        return billing_calendar.load().on(self.first_day).zone
