"""Rows of results on standard output."""

import json
import math
from typing import Any


def print_json(rows: list[dict[str, Any]]) -> None:
    def defined(value: Any) -> Any:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps([{name: defined(value) for name, value in row.items()} for row in rows], indent=2))
