"""The instruction files and skills that Claude Code would find by itself, were its settings sources on."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from rotina.agents.claude.profile import Profile
from rotina.agents.instructions import folders_down_to, project_instructions, quoted, readable
from rotina.model.permissions import Confinement, is_within

_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CODE = r"(?s)```.*?```|`[^`\n]*`"
_IMPORT = r"(?<!\S)@(\S+\.md)\b"
_DEEPEST_IMPORT = 5


def instructions(profile: Profile, confinement: Confinement) -> str:
    """The user's, then those of each folder down to the run's, each followed by what it imports."""
    seen: set[str] = set()

    def gather(paths: Iterable[Path], within: Path, depth: int = 0) -> Iterator[str]:
        for path in readable(paths, confinement):
            real = os.path.realpath(path)
            if real in seen or (depth and not is_within(real, str(within))):
                continue
            seen.add(real)
            yield (text := quoted(path))
            if depth < _DEEPEST_IMPORT:
                names = re.findall(_IMPORT, re.sub(_CODE, "", text))
                imports = (profile.home / name[2:] if name[:2] == "~/" else path.parent / name for name in names)
                yield from gather(imports, within, depth + 1)

    users = list(gather([profile.folder / "CLAUDE.md", *_rules(profile.folder)], within=Path("/")))
    projects = [
        text
        for folder in folders_down_to(confinement.folder)
        for text in gather([*(folder / name for name in _NAMES), *_rules(folder / ".claude")], within=folder)
    ]
    return "\n\n".join(users + (projects or [project_instructions(confinement, ["AGENTS.md"])])).strip()


def link_skills(profile: Profile, confinement: Confinement, into: Path) -> list[Path]:
    """Plugins that hold links to the skills and nothing else, so no hooks or servers come with them."""
    plugins: list[Path] = []
    sources = {"user": profile.folder, "project": Path(confinement.folder, ".claude")}
    for name, source in sources.items():
        skills = readable(sorted(source.glob("skills/*/SKILL.md")), confinement)
        if not skills or (plugins and source == profile.folder):
            continue
        plugin = into / name
        for part in (".claude-plugin", "skills"):
            (plugin / part).mkdir(parents=True)
        (plugin / ".claude-plugin/plugin.json").write_bytes(msgspec.json.encode({"name": name}))
        for skill in skills:
            (plugin / "skills" / skill.parent.name).symlink_to(skill.parent)
        plugins.append(plugin)
    return plugins


def _rules(folder: Path) -> list[Path]:
    return sorted(folder.glob("rules/**/*.md")) if os.path.isdir(folder) else []
