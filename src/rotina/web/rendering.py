"""Fills in templates. Every value is escaped, and shows its control characters."""

from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.responses import HTMLResponse

from rotina.api import Rotina
from rotina.model.quantities import counted
from rotina.model.text import visible
from rotina.service import inbox, scheduler
from rotina.web import charts, markup, wording


def url(*parts: object, **query: object) -> str:
    given = urlencode({name: 1 if value is True else value for name, value in query.items() if value})
    return "".join(f"/{quote(str(part), safe='')}" for part in parts) + (f"?{given}" if given else "")


def _finalized(value: Any) -> Any:
    return "" if value is None else visible(value) if type(value) is str else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rotina.web"),
    autoescape=True,
    auto_reload=False,
    finalize=_finalized,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(url=url, counted=counted, charts=charts, markup=markup, words=wording)


def prepare() -> None:
    """Compile what most pages share, so that the first one does not wait for it."""
    for shared in ("base.html", "parts.html", "items.html"):
        _TEMPLATES.get_template(shared)


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def fragment(template: str, /, **values: object) -> HTMLResponse:
    return HTMLResponse(render(template, **values))


def page(rotina: Rotina, template: str, /, **values: object) -> HTMLResponse:
    """With what every page shows: how much is in the inbox, and that nothing is running if so."""
    context = rotina.context
    return fragment(template, open_items=inbox.count_open(context), warning=scheduler.warning(context), **values)
