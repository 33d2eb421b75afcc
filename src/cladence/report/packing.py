"""Data for the page's script."""

import base64
import gzip
import json
from typing import Any


def packed(data: Any) -> str:
    """JSON, gzipped and in base64, in which no text of a user's can pass for markup."""
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
