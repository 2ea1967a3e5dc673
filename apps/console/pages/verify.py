"""`rensei verify` for an upload. It needs no account, reads no table and keeps nothing."""

import codecs
import io
from threading import BoundedSemaphore
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from apps.core.errors import Invalid, Problem, Unavailable
from apps.verification import BadKeys, load_keys
from apps.verification.receipts import is_receipt
from apps.verification.reports import report_on, report_on_receipt

MAX_SEGMENT_MIB = 8
_places = BoundedSemaphore(2)  # Anyone can ask, and a full segment takes seconds of a core.


class Upload(forms.FileField):
    def __init__(self, *, mib: int = 1, **options: Any) -> None:
        super().__init__(allow_empty_file=True, **options)
        self.mib = mib

    def validate(self, file: UploadedFile | None) -> None:
        if file is None and self.required:
            raise forms.ValidationError("Choose a file.")
        if file is not None and (file.size or 0) > self.mib * 2**20:
            message = f"It is over {self.mib} MiB. `rensei verify` takes a segment of any size."
            raise forms.ValidationError(message)


class VerifyForm(forms.Form):
    segment = Upload(
        label="Segment or receipt",
        mib=MAX_SEGMENT_MIB,
        help_text="rensei audit export, rensei receipt",
    )
    keys = Upload(required=False, help_text="rensei audit keys")
    checkpoint = Upload(required=False, help_text="rensei audit checkpoint")
    proof = Upload(required=False, help_text="rensei audit proof")
    trust = forms.CharField(required=False, max_length=64)

    def clean(self) -> None:
        if file := self.cleaned_data.get("segment"):
            self.content = file.read()
            self.is_receipt = is_receipt(self.content[:1024])
            if self.is_receipt and self.cleaned_data.get("checkpoint"):
                self.add_error("checkpoint", "Leave it out: a receipt has its own.")
            elif not (self.is_receipt or self.files.get("keys")):
                self.add_error("keys", "Choose a file.")

    def text_of(self, name: str) -> str | None:
        """As any editor saves it."""
        if (file := self.cleaned_data[name]) is None:
            return None
        content = file.read()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            return content.decode("utf-16" if wide else "utf-8-sig")
        except UnicodeDecodeError:
            return content.decode("cp1252", errors="replace")


def _report(form: VerifyForm) -> dict[str, Any]:
    if not form.is_valid():
        findings = (f"{name}: {' '.join(map(str, each))}" for name, each in form.errors.items())
        raise Invalid("invalid", " ".join(findings))
    if not _places.acquire(blocking=False):
        raise Unavailable("Other uploads are being checked. Try again in a few seconds.")
    try:
        keys, trust = form.text_of("keys"), form.cleaned_data["trust"] or None
        if form.is_receipt:
            key_set = None if keys is None else load_keys(keys, trust=trust)
            return report_on_receipt(form.content, key_set, trust=trust)
        return report_on(
            io.BytesIO(form.content),
            load_keys(keys or "", trust=trust),
            checkpoint=form.text_of("checkpoint"),
            proof=form.text_of("proof"),
        )
    except BadKeys as error:
        raise Invalid("bad_keys", str(error)) from None
    finally:
        _places.release()


@csrf_exempt  # It acts as nobody and changes nothing.
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def verify(request: HttpRequest) -> HttpResponse:
    report, status = {}, 200
    if request.method == "POST":
        try:
            report = _report(VerifyForm(request.POST, request.FILES))
        except Problem as problem:
            report, status = problem.as_json(), problem.status
        if request.get_preferred_type(["text/html", "application/json"]) == "application/json":
            return JsonResponse(report, status=status)
    passed = "good" if report.get("keys_trusted", True) else "warn"
    tone = passed if report.get("valid") else "bad"
    context = {"form": VerifyForm(), "report": report, "tone": tone, "limit": MAX_SEGMENT_MIB}
    return render(request, "console/verify.html", context, status=status)


urlpatterns = [path("verify", verify, name="verify"), path("verify/", verify)]
