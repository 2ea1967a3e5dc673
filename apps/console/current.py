"""A page with one part that keeps itself current."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from apps.core.text import digest


def render_current(
    request: HttpRequest, page: str, context: dict[str, Any], *, part: str
) -> HttpResponse:
    """`page` includes `current.html`, which asks for `part` again and gets 204 if it is the same.

    The version is a digest of the part itself, so no change to it can be missed.
    """
    html = render_to_string(part, context, request)
    context = context | {"part": html, "version": digest(html)[:16]}
    if "HX-Request" not in request.headers:
        return render(request, page, context)
    if request.GET.get("version") == context["version"]:
        return HttpResponse(status=204)
    return render(request, "console/current.html", context)
