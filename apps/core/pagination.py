from rest_framework import pagination


class NewestFirst(pagination.CursorPagination):
    ordering = "-created_at"
    page_size = 100


class InOrder(NewestFirst):
    ordering = "number"


class OldestFirst(NewestFirst):
    ordering = "created_at"
