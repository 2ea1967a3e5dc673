"""Enough of JQL that a value which escapes its quotes changes what is found, or is an error."""

import operator
import re

_TOKEN = re.compile(r"""\s*("(?:[^"\\\r\n]|\\.)*"|!=|>=|<=|[=<>()]|[\w-]+)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\", " ": " "}
_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class BadQuery(Exception):
    pass


class Query:
    """`fields` gives an issue's values for each name, and `functions` each function's result."""

    def __init__(self, text, fields, functions):
        self.fields, self.functions = fields, functions
        self.tokens = list(_tokens(text))
        self.matches = self._any()
        self.order = "created"
        if self._take("order"):
            self._expect("by")
            self.order = self._next()
            self._take("asc")
        if self.tokens:
            raise BadQuery(f"Expecting either 'OR' or 'AND' but got '{self.tokens[0]}'.")

    def _next(self):
        if not self.tokens:
            raise BadQuery("The query ends too soon.")
        return self.tokens.pop(0)

    def _take(self, word):
        return bool(self.tokens and self.tokens[0].lower() == word and self._next())

    def _expect(self, word):
        if not self._take(word):
            raise BadQuery(f"Expecting '{word}'.")

    def _any(self):
        return self._joined("or", any, lambda: self._joined("and", all, self._clause))

    def _joined(self, word, combine, part):
        parts = [part()]
        while self._take(word):
            parts.append(part())
        return lambda issue: combine(each(issue) for each in parts)

    def _clause(self):
        if self._take("("):
            inner = self._any()
            self._expect(")")
            return inner
        name, sign, value = self._next(), self._next(), self._value()
        if name not in self.fields:
            raise BadQuery(f"Field '{name}' does not exist or you may not view it.")
        values = self.fields[name]
        if sign in _ORDERINGS and isinstance(value, int):
            return lambda issue: any(_ORDERINGS[sign](each, value) for each in values(issue))
        if sign in ("=", "!="):
            return lambda issue: (str(value) in values(issue)) == (sign == "=")
        raise BadQuery(f"'{sign} {value}' is not supported. A date depends on the time zone.")

    def _value(self):
        token = self._next()
        if token.startswith('"'):
            return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, token[1:-1])
        if self._take("("):
            self._expect(")")
            return self.functions[token]
        return int(token) if token.isdigit() else token


def _tokens(text):
    position = 0
    while position < len(text.rstrip()):
        if not (found := _TOKEN.match(text, position)):
            raise BadQuery(f"The character at {position} is reserved, or a quote is not closed.")
        yield found[1]
        position = found.end()


def _unescaped(found):
    if len(found[1]) > 1:
        return chr(int(found[1][1:], 16))
    if found[1] not in _ESCAPES:
        raise BadQuery(f"'{found[0]}' is an illegal JQL escape sequence.")
    return _ESCAPES[found[1]]
