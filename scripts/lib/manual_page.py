"""Fills in a manual page from what is written elsewhere, so that the page cannot fall behind.

@VERSION@ is the programs' version. A line @HELP PROGRAM@ becomes that program's --help, with each of its
subcommands', and a line @SETTINGS@ becomes the table of settings in docs/operating.md.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

OPERATING = Path(__file__).resolve().parents[2] / "docs" / "operating.md"


@dataclass
class Help:
    """What --help prints: a summary, a usage line, indented lists under headings, and perhaps more prose."""

    usage: str = ""
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lists: dict[str, list[str]] = field(default_factory=dict)

    def entries(self, *headings: str) -> list[tuple[str, str]]:
        """Terms with their meanings. A line that is indented as far as the meanings continues one."""
        entries: list[tuple[str, str]] = []
        for line in filter(None, (line for heading in headings for line in self.lists.get(heading, []))):
            text = re.sub(r"^(-\w), *", r"\1, ", line.strip())
            if entries and line.startswith(" " * 16):
                entries[-1] = (entries[-1][0], f"{entries[-1][1]} {text}".strip())
            else:
                term, _, meaning = text.partition("  ")
                entries.append((term, meaning.strip()))
        return entries


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def read_help(program: Path, *subcommand: str) -> Help:
    found = Help()
    current = found.summary
    for line in map(str.rstrip, output_of(program, *subcommand, "--help").splitlines()):
        if not found.usage and (usage := re.fullmatch(r"(?:Usage: )?\S+((?: \w+)? \[OPTIONS\].*)", line)):
            found.usage = program.name + usage[1]
        elif heading := re.fullmatch(r"(\w+):", line):
            current = found.lists.setdefault(heading[1].lower(), [])
        else:
            if found.lists and line and not line.startswith(" "):
                current = found.notes
            current.append(line)
    return found


def escaped(text: str) -> str:
    """As roff that prints characters which can be pasted into a shell, and is never taken for a request."""
    special = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
    text = "".join(special.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return rf"\&{text}" if text.startswith(".") else text


def sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def prose(lines: list[str]) -> Iterator[str]:
    if text := " ".join(" ".join(lines).split()):
        yield from (".PP", escaped(sentence(text)))


def definitions(entries: list[tuple[str, str]]) -> Iterator[str]:
    for term, meaning in entries:
        words = re.sub(r" (Excludes|Needs):.*| REQUIRED| \.\.\.", "", term).split()
        # A positional argument has a name in lower case before its placeholder.
        if len(words) > 1 and words[0].isalpha():
            words = words[1:]
        fonts = (rf"\f{'B' if word.startswith('-') else 'I'}{escaped(word)}\fR" for word in words)
        required = " Required." if " REQUIRED" in term else ""
        yield from (".TP", " ".join(fonts), escaped(sentence(meaning) + required))


def examples(found: Help) -> list[str]:
    text = "\n".join(found.lists.get("examples", []) + found.lists.get("example", [])).strip("\n")
    lines = [escaped(line.removeprefix("  ")) for line in text.splitlines()]
    return [".EX", *lines, ".EE"] if lines else []


def help_sections(program: Path) -> Iterator[str]:
    top = read_help(program)
    yield ".SH OPTIONS"
    yield from definitions(top.entries("positionals", "options"))
    yield from prose(top.notes)
    if subcommands := top.entries("subcommands"):
        yield ".SH COMMANDS"
    for name, _ in subcommands:
        command = read_help(program, name)
        entries = command.entries("positionals", "options")
        yield f".SS {escaped(command.usage)}"
        yield from list(prose(command.summary))[1:]
        yield from definitions([entry for entry in entries if "--help" not in entry[0]])
        yield from prose(command.notes)
        if shown := examples(command):
            yield from (".PP", "For example:", ".PP", ".RS", *shown, ".RE")
    if shown := examples(top):
        yield from (".SH EXAMPLES", *shown)


def from_markdown(text: str) -> str:
    text = re.sub(r"\[([^]]*)\]\(([\w.]+\.md)[^)]*\)", r"\1 (see \2)", text)
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text).replace(r"\|", "|")
    parts = map(escaped, text.split("`"))
    return "".join(rf"\fB{part}\fR" if index % 2 else part for index, part in enumerate(parts))


def settings() -> Iterator[str]:
    table = OPERATING.read_text(encoding="utf-8").partition("| Setting | Default | Meaning |\n")[2]
    rows = table.partition("\n\n")[0].splitlines()[1:]
    if not rows:
        raise SystemExit(f"{OPERATING} has no table headed Setting, Default, Meaning")
    for row in rows:
        name, default, meaning = (from_markdown(cell.strip()) for cell in re.split(r"(?<!\\)\|", row)[1:-1])
        yield from (".TP", name, sentence(meaning), ".br", f"Default: {default}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the programs")
    parser.add_argument("template", type=Path)
    parser.add_argument("page", type=Path)
    arguments = parser.parse_args()

    version = output_of(arguments.bin / "penstock", "--version").split()[-1]
    lines: list[str] = []
    for line in arguments.template.read_text(encoding="utf-8").splitlines():
        if program := re.fullmatch(r"@HELP (\w+)@", line):
            lines += help_sections(arguments.bin / program[1])
        elif line == "@SETTINGS@":
            lines += settings()
        else:
            lines.append(line.replace("@VERSION@", version))
    arguments.page.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
