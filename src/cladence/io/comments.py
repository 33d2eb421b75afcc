"""What the text of a tree holds that a `Tree` does not."""

import re

from cladence.text.tokens import Statement

# Quoted names come first, since a bracket in one opens no comment.
_COMMENT = re.compile(rb"""(?<=[(),\s])(?:'(?:[^']|'')*+'|"[^"]*+")|\[([^\]]*+)\]""")
_READ = re.compile(rb"\s*&\s*(?:[RU]|clockrate\s*=[^,]*)\s*", re.IGNORECASE).fullmatch
_KEY = re.compile(rb"[&,:]\s*([^&,:={}\0]{1,60}+)=")
_VALUE = re.compile(rb'\{[^{}]*+\}|"[^"]*+"')
_HISTORY = re.compile(rb":\s*\{")


def unread(statement: Statement) -> list[str]:
    """The keys of a tree's annotations, and words for its other comments and its SIMMAP histories."""
    data = statement.data
    comments = (
        {each for each in set(_COMMENT.findall(data)) if each and not _READ(each)} if b"[" in data else ()
    )
    keyed = [each for each in comments if each.startswith(b"&") and b"=" in each]
    keys = set(_KEY.findall(_VALUE.sub(b"", b"\0".join(keyed))))
    found = sorted(key.decode(errors="replace").strip() for key in keys)
    found += ["comments in square brackets"] * (len(keyed) < len(comments) or bool(keyed and not keys))
    return found + ["SIMMAP histories"] * (b"{" in data and bool(_HISTORY.search(_COMMENT.sub(b"", data))))
