"""Forms only carry what was typed. The services check it, and their refusals go back on the form."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from gentian_console.access.actors import Actor
from gentian_console.errors import BadInput, Forbidden, Refusal
from gentian_console.names import one_line


class Form(forms.Form):
    refusal: Refusal | None = None

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(request.POST if request.method == "POST" else None, label_suffix="", **kwargs)
        self.button = request.POST.get("do", "")

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        try:
            yield
        except Forbidden:
            raise
        except Refusal as refusal:
            self.refusal = refusal
            name = refusal.field.rpartition(".")[2] if isinstance(refusal, BadInput) else refusal.code
            if name in self.fields:
                self.add_error(name, getattr(refusal, "cause", str(refusal)))
            else:
                self.add_error(None, str(refusal))

    @property
    def status(self) -> int:
        return self.refusal.status if self.refusal else 400 if self.errors else 200

    def rebase(self, version: str) -> None:
        """Once the person has been shown the other edit, saving again replaces it knowingly."""
        data: Any = self.data
        self.data = data.copy()
        self.data["version"] = version


class ChangeForm(Form):
    reason = forms.CharField(
        label=_("Reason"), required=False, max_length=200, help_text=_("Optional. It goes into the commit and the log.")
    )

    def by(self, actor: Actor) -> Actor:
        return replace(actor, reason=one_line(self.cleaned_data["reason"]))
