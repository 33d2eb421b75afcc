"""Numbers and tables as Markdown."""


def markdown_table(headings, rows):
    first, *rest = ("| " + " | ".join(map(str, line)) + " |" for line in [headings, *rows])
    return "\n".join([first, "|---" * len(headings) + "|", *rest])


def rounded(value, decimals=1):
    """With no trailing zeros, and no minus sign on a zero."""
    return f"{round(float(value), decimals) + 0.0:,.12g}".replace("-", "−")


def two_figures(value):
    return rounded(float(f"{value:.2g}"), 12)
