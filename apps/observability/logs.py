"""One JSON object a line. Logging is set up before the models load, so this imports none."""

import json
import logging
from datetime import UTC, datetime

from apps.core.tenancy import current_org_id
from apps.core.watching import concerned_ids


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "org_id": current_org_id(),
            **concerned_ids(error),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and error:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps({name: got for name, got in line.items() if got is not None}, default=str)
