"""Run the gallery's examples, and keep a small copy of each figure that it shows.

The picture ``gallery/FOLDER.NAME.webp`` is the figure that an example saves as ``FOLDER/NAME.png``.
"""

import re
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

from cladence.cli import run
from docs.tools.examples import run_page

PAGE = Path(__file__).parents[1] / "gallery.md"
LARGEST, QUALITY = (760, 1000), 45


def pictures():
    """Each picture of the page, with the figure that it is made from."""
    found = re.findall(r"\]\((gallery/([\w-]+)\.([\w-]+)\.webp)\)", PAGE.read_text(encoding="utf-8"))
    return {PAGE.parent / picture: Path(folder, f"{name}.png") for picture, folder, name in found}


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run(["example", "."])
        run_page(PAGE, figures=True)
        for picture, figure in pictures().items():
            if not figure.exists():
                print(f"{figure} was not drawn, so {picture.name} is left as it is.")
                continue
            image = Image.open(figure).convert("RGB")
            image.thumbnail(LARGEST, Image.Resampling.LANCZOS)
            image.save(picture, quality=QUALITY, method=6)


if __name__ == "__main__":
    main()
