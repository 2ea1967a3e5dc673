import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models

from apps.core.models import TenantModel
from apps.runner.addresses import address_of

_PLAIN_URL = re.compile(r"https?://[A-Za-z0-9._:\[\]-]+(/[A-Za-z0-9._~%!$&()*+,;=:@/-]*)?")


class CheckpointStore(TenantModel):
    class Protocol(models.TextChoices):
        HTTPS = "https", "HTTPS endpoint"
        S3 = "s3", "S3 bucket"

    name = models.SlugField(max_length=100)
    protocol = models.CharField(max_length=10, choices=Protocol, default=Protocol.HTTPS)
    url = models.CharField(
        "URL",
        max_length=2000,
        help_text="Where to post, or a bucket's https address with any folder.",
    )
    secret_name = models.SlugField(
        max_length=100,
        blank=True,
        help_text="The secret that holds a bearer token, or a bucket's KEY_ID:SECRET_KEY.",
    )
    region = models.SlugField(default="us-east-1", help_text="Of a bucket.")
    private_address = models.CharField(
        max_length=300,
        blank=True,
        help_text="A host:port that may be private, or plain HTTP. Only an operator can set it.",
    )
    sent_size = models.PositiveBigIntegerField("entries sent", default=0, editable=False)
    sent_at = models.DateTimeField("last sent", null=True, editable=False)
    problem = models.TextField(blank=True, editable=False)
    failures = models.PositiveIntegerField("failures in a row", default=0, editable=False)
    due_at = models.DateTimeField("next look", null=True, editable=False, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_store_per_name")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        super().clean()
        try:
            if not _PLAIN_URL.fullmatch(self.url):
                raise ValueError
            address = address_of(self.url)
        except ValueError:
            advice = "Give an https address with no query or password. A token goes in a secret."
            raise ValidationError({"url": advice}) from None
        try:
            is_vouched_for = address in self.vouched_for
        except ValueError:
            raise ValidationError("Give the private address as host:port.") from None
        if urlsplit(self.url).scheme == "http" and not is_vouched_for:
            advice = f"Use https, or ask an operator to set the private address to {address}."
            raise ValidationError({"url": advice})
        if self.protocol == self.Protocol.S3 and not self.secret_name:
            raise ValidationError({"secret_name": "A bucket needs a secret: KEY_ID:SECRET_KEY."})

    @property
    def vouched_for(self) -> list[str]:
        return [address_of(self.private_address)] if self.private_address else []
