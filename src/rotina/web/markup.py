"""Other people's text as HTML that can do nothing: no raw HTML, no image, and links only to the web."""

import functools
import html
import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup

from rotina.model.text import plain_output, visible

# Parsing is slow, and what is longer than this was not written to be read as prose.
_LONGEST_PROSE = 20_000
_SIGNS_OF_MARKDOWN = re.compile(r"^(#{1,4} \S|```|\|? ?:?-{3,}:? ?\|)|(?<!\S)\*\*\w|\]\(https?://", re.MULTILINE)
_PAGES_OF_COMMANDS = {
    r"rotina (?:inbox|approve i\d+)": "/inbox",
    r"rotina doctor": "/health",
    r"rotina (?:log|diff|keep|discard) (\d+)(?: -f)?": r"/runs/\1",
    r"rotina history (\w[\w.-]*)": r"/history?task=\1",
    r"rotina edit (\w[\w.-]*)(?: --[\w-]+)?": r"/tasks/\1/edit",
}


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
    return Markup().join(_command(part) if at % 2 else part for at, part in enumerate(parts))


def _command(text: str) -> Markup:
    """A command that has a page of its own links to it."""
    code = Markup("<code>{}</code>").format(text)
    for pattern, address in _PAGES_OF_COMMANDS.items():
        if found := re.fullmatch(pattern, text):
            return Markup('<a href="{}">{}</a>').format(found.expand(address), code)
    return code


def options(names: Sequence[str], chosen: str | None) -> Markup:
    """A thousand are too many for a template's loop. One that is chosen is offered even if it has been deleted."""
    offered = [*names, chosen] if chosen and chosen not in names else names
    return Markup("".join(f"<option{' selected' * (name == chosen)}>{html.escape(name)}" for name in offered))


def diff_lines(patch: str) -> Iterator[tuple[str, str]]:
    """The lines of a patch, each after what kind it is. A file's header from git comes down to its name."""
    in_header = False
    for number, line in enumerate(patch.removesuffix("\n").split("\n")):
        if line.startswith("diff --git "):
            in_header = True
            yield "file", re.sub(r"^a/(.*) b/\1$", r"\1", line.removeprefix("diff --git "))
        elif line.startswith("@@"):
            in_header = False
            yield "meta", line
        elif number < 2 and line.startswith(("--- ", "+++ ")):
            yield "meta", line
        elif not in_header:
            yield {"+": "added", "-": "removed"}.get(line[:1], "same"), line
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield "meta", line
