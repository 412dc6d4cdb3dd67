"""Reuters-21578, Distribution 1.0 (Reuters, Carnegie Group, D. D. Lewis): the ModApte split."""

from __future__ import annotations

import html
import os
import re
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pooch

from svmqp.core.files import PathLike, as_path, open_bytes
from svmqp.errors import InputError

ARCHIVE = "reuters21578.tar.gz"
URL = f"https://kdd.ics.uci.edu/databases/reuters21578/{ARCHIVE}"
SHA256 = "3bae43c9b14e387f76a61b6d82bf98a4fb5d3ef99ef7e7075ff2ccbcf59f9d30"

_PART = re.compile(r"reut2-\d+\.sgm", re.IGNORECASE)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_MARKUP = re.compile(r"<[^<>]*>|&#[12]?\d;|&#3[01];")  # tags, and the wire's control characters


@dataclass(frozen=True, repr=False)
class Stories:
    """For each story: its text (title, dateline and body), its topics, and its NEWID."""

    texts: list[str]
    topics: list[tuple[str, ...]]
    ids: list[int]

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<{len(self):,} stories>"


@dataclass(frozen=True)
class Reuters:
    """The ModApte split: 9,603 stories to train on and 3,299 to test on. Some have no topic."""

    train: Stories
    test: Stories

    @property
    def topics(self) -> list[str]:
        """The 90 topics that occur in both parts, in alphabetical order."""
        return sorted(set().union(*self.train.topics) & set().union(*self.test.topics))


def load_reuters(path: PathLike | None = None) -> Reuters:
    """Read the collection's SGML files, from their tar archive or from a folder.

    With no path, look in the folder that ``SVMQP_DATA`` names, or if it is unset in the user's
    cache; if the collection is not there, download it there (8 MB), and verify its checksum.
    The stories are for research use only.
    """
    source = _stored() if path is None else as_path(path)
    parts: dict[str, dict[int, tuple[str, tuple[str, ...]]]] = {"TRAIN": {}, "TEST": {}}
    for name, content in _files(_collection_in(source) or source):
        for attributes, story in _stories(f"{source}: {name}", content.decode("latin-1")):
            if attributes.get("TOPICS") == "YES" and attributes.get("LEWISSPLIT") in parts:
                text = html.unescape(_MARKUP.sub(" ", _element("TEXT", story))).strip()
                topics = dict.fromkeys(re.findall("<D>([^<]*)</D>", _element("TOPICS", story)))
                parts[attributes["LEWISSPLIT"]][int(attributes["NEWID"])] = text, tuple(topics)
    if not all(parts.values()):
        raise InputError(
            f"{source} does not hold Reuters-21578: expected {ARCHIVE}, or its files "
            "reut2-000.sgm to reut2-021.sgm, with both training and test stories."
        )
    train, test = (
        Stories([part[i][0] for i in ids], [part[i][1] for i in ids], ids)
        for part, ids in ((part, sorted(part)) for part in parts.values())
    )
    return Reuters(train, test)


def _stored() -> Path:
    """The collection in the data folder, downloaded if need be."""
    folder = as_path(os.environ.get("SVMQP_DATA") or pooch.os_cache("svmqp"))
    if found := _collection_in(folder):
        return found
    try:
        with ExitStack() as stack:  # pooch leaves a failed response open
            hooks = {"response": lambda response, **_: stack.enter_context(response)}
            get = pooch.HTTPDownloader(progressbar=True, timeout=30, hooks=hooks)
            return Path(pooch.retrieve(URL, f"sha256:{SHA256}", ARCHIVE, folder, downloader=get))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
        raise InputError(
            f"Reuters-21578 is not in {folder}, and the download failed ({cause}). Get {URL} and "
            "put it in that folder, or set SVMQP_DATA to a folder that holds it."
        ) from error


def _collection_in(folder: Path) -> Path | None:
    for place in (folder, folder / "reuters21578"):
        if place.is_dir() and any(_PART.fullmatch(file.name) for file in place.iterdir()):
            return place
    return folder / ARCHIVE if (folder / ARCHIVE).is_file() else None


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each SGML file. An archive is read as a stream, never unpacked."""
    if source.is_dir():
        for file in source.iterdir():
            if _PART.fullmatch(file.name):
                with open_bytes(file) as stream:
                    yield file.name, stream.read()
        return
    with open_bytes(source) as stream:
        try:
            with tarfile.open(fileobj=stream, mode="r|*") as archive:
                for member in archive:
                    wanted = member.isfile() and _PART.fullmatch(Path(member.name).name)
                    if wanted and (content := archive.extractfile(member)):
                        yield member.name, content.read()
        except tarfile.TarError as error:
            raise InputError(f"{source} is not a whole tar archive: {error}.") from None


def _stories(name: str, sgml: str) -> Iterator[tuple[dict[str, str], str]]:
    for story in sgml.split("<REUTERS ")[1:]:
        attributes = dict(_ATTRIBUTE.findall(story.partition(">")[0]))
        if "</REUTERS>" not in story or not attributes.get("NEWID", "").isdecimal():
            raise InputError(f"{name} is damaged at the story {attributes.get('NEWID', '')}.")
        yield attributes, story


def _element(tag: str, story: str) -> str:
    """What stands between the element's tags, which may have attributes."""
    return story.partition(f"<{tag}")[2].partition(">")[2].partition(f"</{tag}>")[0]
