"""The admin's page of usage. It belongs to no one model, so it is a view of its own."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from apps.orgs.adminsite import site
from apps.profiles.models import ModelCall
from apps.usage import selectors, sheets
from apps.usage.selectors import By

_LINES_PER_PAGE = 100


def _day() -> forms.DateField:
    return forms.DateField(required=False, widget=UnfoldAdminTextInputWidget({"type": "date"}))


class UsageForm(forms.Form):
    by = forms.ChoiceField(choices=By.choices, widget=UnfoldAdminSelectWidget)
    since = _day()
    until = _day()
    project = forms.SlugField(required=False, widget=UnfoldAdminTextInputWidget)


@site.admin_view
def usage_page(request: HttpRequest) -> HttpResponse:
    form = UsageForm({"by": By.PROJECT, **request.GET.dict()})
    context = {**site.each_context(request), "title": "Usage", "form": form}
    if form.is_valid():
        report = selectors.report(ModelCall.objects.all(), **form.cleaned_data)
        if "csv" in request.GET:
            return sheets.csv_file(report)
        page = Paginator(sheets.rows_of(report), _LINES_PER_PAGE).get_page(request.GET.get("page"))
        headers = [column.replace("_", " ").replace("usd", "($)") for column in report.columns]
        context |= {"page": page, "table": {"headers": headers, "rows": page.object_list}}
    return TemplateResponse(request, "admin/usage.html", context)
