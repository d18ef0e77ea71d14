"""Other people's text as HTML that can do nothing: no raw HTML, no image, and links only to the web."""

import functools
import html
import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup

from rotina.model.text import plain_output, visible

# Parsing is slow, and what is longer than this was not written to be read as prose.
_LONGEST_PROSE = 20_000
_SIGNS_OF_MARKDOWN = re.compile(r"^(#{1,4} \S|```|\|? ?:?-{3,}:? ?\|)|(?<!\S)\*\*\w|\]\(https?://", re.MULTILINE)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _adapt(state: StateCore) -> None:
    for block in state.tokens:
        # A table's alignment comes as a style, which the content security policy forbids.
        if style := block.attrs.pop("style", None):
            block.attrs["class"] = str(style).removeprefix("text-align:")
        if block.type in ("heading_open", "heading_close"):
            block.tag = f"h{min(int(block.tag[1]) + 2, 6)}"  # below the page's own
        for token in block.children or ():
            if token.type == "link_open":
                token.attrs.update(target="_blank", rel="noopener noreferrer")


_PARSER = _Parser("js-default", {"breaks": True}).disable(["image", "reference"])
_PARSER.core.ruler.push("adapt", _adapt)


def verbatim(text: str) -> Markup:
    return Markup('<pre class="verbatim"><samp>{}</samp></pre>').format(visible(plain_output(text)))


def markdown(text: str) -> Markup:
    return verbatim(text) if len(text) > _LONGEST_PROSE else _rendered(text)


@functools.lru_cache(maxsize=512)
def _rendered(text: str) -> Markup:
    return Markup(f'<div class="prose">{_PARSER.render(visible(plain_output(text)))}</div>')


def output(text: str) -> Markup:
    """A command's output keeps its columns and its underscores, unless it is plainly Markdown."""
    return markdown(text) if _SIGNS_OF_MARKDOWN.search(text[:_LONGEST_PROSE]) else verbatim(text)


def sentence(text: str) -> Markup:
    """One of Rotina's own messages, in which only backticks mean something."""
    parts = visible(text).split("`")
    if len(parts) % 2 == 0:
        parts[-2:] = ["`".join(parts[-2:])]
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def options(names: Iterable[str], except_for: str | None) -> Markup:
    """A thousand are too many for a template's loop."""
    listed = html.escape("\n".join(name for name in names if name != except_for))
    return Markup(listed and "<option>" + listed.replace("\n", "<option>"))


def diff_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each line of a patch, after what kind of line it is."""
    in_hunk = False
    for line in patch.removesuffix("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git "))
        if line.startswith("diff --git "):
            yield "file", line.removeprefix("diff --git ")
        elif line.startswith("@@") or (not in_hunk and line.startswith(("--- ", "+++ ", "index ", "new file "))):
            yield "meta", line
        else:
            yield {"+": "added", "-": "removed"}.get(line[:1], "same"), line
