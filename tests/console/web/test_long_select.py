import pytest
from django import forms
from pytest_django.asserts import assertHTMLEqual

from gentian_console.web.long_select import LongSelect

CHOICES = [("", "None"), ("shop", "<b>Shop</b>"), ('a"b', "Quoted")]


@pytest.mark.parametrize("value", [None, "shop", 'a"b', "gone"])
def test_it_gives_what_djangos_own_gives(value):
    ours, theirs = (
        widget(choices=CHOICES).render("payer", value, {"id": "x"}) for widget in (LongSelect, forms.Select)
    )

    assertHTMLEqual(ours, theirs)
