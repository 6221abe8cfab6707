"""All of these are append-only, and the database refuses to change or delete their rows."""

from collections.abc import Collection
from typing import Any, NoReturn

from django.db import models

from gentian_console.base import times
from gentian_console.base.errors import Refusal
from gentian_console.clusters.models import ClusterKey, ClusterRows, cluster_field
from tenants.models import BillingAccount, Tenant


class Entry(models.Model):
    at = models.DateTimeField(default=times.now)
    by = models.TextField()

    class Meta:
        abstract = True

    def save(self, **kwargs: Any) -> None:
        if not self._state.adding:
            self._refuse()
        super().save(**kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise Refusal(f"A {self._meta.verbose_name} never changes. Correct it on a later statement.", code="issued")


class Closing(Entry):
    month = models.CharField(max_length=7)
    cluster = cluster_field()
    key = ClusterKey("month")
    settled = models.JSONField(null=True)  # `billing.settled` explains it

    objects = ClusterRows["Closing"].as_manager()


class PassOver(Entry):
    """A person's decision that this month and all before it are never issued."""

    month = models.CharField(max_length=7)
    cluster = cluster_field()
    reason = models.TextField()

    objects = ClusterRows["PassOver"].as_manager()


class Cost(Entry):
    """What the cluster costs a month, from this month until the next that has an entry."""

    month = models.CharField(max_length=7)
    cluster = cluster_field()
    amount = models.BigIntegerField()  # in the currency's smallest unit
    currency = models.CharField(max_length=3)
    weights = models.JSONField(default=dict)  # as `recovery.weights.read` gives them

    objects = ClusterRows["Cost"].as_manager()


class PoolSize(models.Model):
    """What the nodes could hold, what was sold of that and the reserves, from this moment until the next row."""

    cluster = cluster_field()
    at = models.DateTimeField()
    steps = models.JSONField()  # as `recovery.pool_history.present_steps` gives them

    objects = ClusterRows["PoolSize"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["cluster", "at"], name="pool_sizes_by_time")]


class IssuedStatement(Entry):
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    month = models.CharField(max_length=7, db_index=True)
    body = models.JSONField()  # all that it prints, as the API gives it
    # What it charged for its own month and for those that it corrects: each a `tenant_books.SkuTotal`.
    charged = models.JSONField()
    # Spans, in epoch seconds, that no correction may bill: waived while unpriced, or before the billing start.
    # A third value, if any, is that of `tenant_books.LeftOut`.
    left_out = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "month"], name="one_statement_a_month")]


class IssuedShare(Entry):
    """The part of a held statement that went out on an account's, since nothing held that account's time.

    The tenant's statement later prints these lines as they are, and does not charge them again.
    """

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    month = models.CharField(max_length=7, db_index=True)
    account = models.ForeignKey(BillingAccount, models.PROTECT, related_name="+")
    body = models.JSONField()  # these three are as in `IssuedStatement`
    charged = models.JSONField()
    left_out = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "month", "account"], name="one_share_an_account")]


class IssuedAccountStatement(Entry):
    account = models.ForeignKey(BillingAccount, models.PROTECT, related_name="+")
    month = models.CharField(max_length=7)
    body = models.JSONField()  # all that it prints, as the API gives it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "month"], name="one_account_statement_a_month")]


class StatementPdf(models.Model):
    """Of a tenant's issued statement or of an account's, as its first reader got it."""

    statement = models.OneToOneField(IssuedStatement, models.PROTECT, null=True, related_name="+")
    account_statement = models.OneToOneField(IssuedAccountStatement, models.PROTECT, null=True, related_name="+")
    content = models.BinaryField()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(statement__isnull=True, account_statement__isnull=False)
                | models.Q(statement__isnull=False, account_statement__isnull=True),
                name="pdf_of_one_statement",
            )
        ]


class Waiver(Entry):
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    month = models.CharField(max_length=7, blank=True)  # empty: standing, for time on a custom ceiling
    reason = models.TextField()
    cause = models.CharField(max_length=10, blank=True)  # empty: any
    start = models.DateTimeField(null=True)
    end = models.DateTimeField(null=True)
    last_price = models.BigIntegerField(null=True)  # the id of the newest Price when it was given. Null in format 1
    # What it covered when it was given, where that cannot be worked out again.
    unknown_spans = models.JSONField(default=list)  # in epoch seconds. They stay free if they become known
    foreign_amounts = models.JSONField(default=list)  # each a `drafts.ForeignAmount.key`


class WaiverEnd(Entry):
    """From this moment on, a standing waiver covers nothing."""

    waiver = models.OneToOneField(Waiver, models.PROTECT, related_name="ending")


class Adjustment(Entry):
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    month = models.CharField(max_length=7, db_index=True)
    amount = models.BigIntegerField()  # in the currency's smallest unit; negative for a credit
    currency = models.CharField(max_length=3)
    reason = models.TextField()


class Outage(Entry):
    """Time for which tenants get back what it cost them."""

    cluster = cluster_field()
    start = models.DateTimeField()
    end = models.DateTimeField()
    reason = models.TextField()
    tenants = models.JSONField(default=list)  # their ids. Empty: all

    objects = ClusterRows["Outage"].as_manager()

    def tenants_among(self, ids: Collection[int]) -> Collection[int]:
        return [pk for pk in self.tenants if pk in ids] if self.tenants else ids


class Grant(Entry):
    """Money that an account's statements draw on."""

    account = models.ForeignKey(BillingAccount, models.PROTECT, related_name="+")
    amount = models.BigIntegerField()  # in the currency's smallest unit
    currency = models.CharField(max_length=3)
    reason = models.TextField()
    start = models.DateTimeField()
    end = models.DateTimeField(null=True)  # not included
    is_monthly = models.BooleanField(default=False)
    except_skus = models.JSONField(default=list)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(amount__gt=0), name="a_grant_gives_something")]


class GrantEnd(Entry):
    """From this moment on, nothing is left of a grant."""

    grant = models.OneToOneField(Grant, models.PROTECT, related_name="ending")
    reason = models.TextField()


class GrantDraw(Entry):
    """What an account's issued statement took from a grant, or gave back to it. `draws.Draw` explains the fields."""

    grant = models.ForeignKey(Grant, models.PROTECT, related_name="+")
    cluster = cluster_field()  # whose closing issued the statement
    month = models.CharField(max_length=7)
    pays_for = models.CharField(max_length=7)
    amount = models.BigIntegerField()

    objects = ClusterRows["GrantDraw"].as_manager()
