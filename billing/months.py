"""Calendar months in the billing time zone."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from django.conf import settings

from gentian_console import times
from gentian_console.errors import BadInput
from gentian_console.times import Window
from plans.prices import start_of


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
        local = moment.astimezone(settings.GENTIAN_BILLING_TIME_ZONE)
        return cls(local.year, local.month)

    @classmethod
    def present(cls) -> "Month":
        return cls.of(times.now())

    def __str__(self) -> str:
        return f"{self.year}-{self.month:02}"

    def __add__(self, months: int) -> "Month":
        year, month = divmod(self.year * 12 + self.month - 1 + months, 12)
        return Month(year, month + 1)

    def __sub__(self, months: int) -> "Month":
        return self + -months

    @property
    def first_day(self) -> date:
        return date(self.year, self.month, 1)

    @property
    def window(self) -> Window:
        return Window(start_of(self.first_day), start_of((self + 1).first_day))
