"""Reports as single HTML files, with their pictures inside, that open offline."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

REPORT = "report.html"


def write_page(folder: Path, package: str, **values: Any) -> None:
    """Fills in the report.html.jinja of `package`, which extends the page here."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    loader = ChoiceLoader([PackageLoader(package, "."), PackageLoader("edgeship.formats", ".")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["inline"] = _data_url
    page = environment.get_template(f"{REPORT}.jinja").render(**values)
    (folder / REPORT).write_text(page, encoding="utf-8", errors="replace")


def _data_url(picture: Path | bytes) -> str:
    """Bytes are a JPEG."""
    kind, content = (
        ("image/jpeg", picture)
        if isinstance(picture, bytes)
        else (mimetypes.guess_type(picture)[0], picture.read_bytes())
    )
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
