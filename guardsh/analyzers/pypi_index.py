"""Chooses the file that an installer would take from a simple repository (PEP 503 and PEP 691)."""

import html
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from guardsh.analyzers.fetch import Client, NotFoundError, link
from guardsh.analyzers.run import GapError
from guardsh.analyzers.sources import Release, Sources
from guardsh.analyzers.specs import canonical
from guardsh.analyzers.subjects import Package

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html; q=0.1"
_WHEEL = re.compile(r"([^-]+)-([^-]+)(?:-\d[^-]*)?-([^-]+-[^-]+-[^-]+)\.whl")
_SOURCE = re.compile(r"(.+)-([^-]+)()\.(?:tar\.gz|tgz|zip|tar\.bz2|tar\.xz|tar)")
_PYTHON = ".".join(map(str, sys.version_info[:3]))


class _File(NamedTuple):
    url: str
    sha256: str = ""
    python: str = ""
    yanked: bool = False


class _Candidate(NamedTuple):
    version: Version
    tags: str  # empty for a source archive
    name: str
    file: _File


def choose(package: Package, sources: Sources, client: Client) -> Release:
    try:
        wanted = SpecifierSet(package.wanted)
    except InvalidSpecifier:
        raise GapError(f"`{package.wanted}` is not a range of versions; correct it") from None
    found = [each for url in sources.links for each in _candidates(package, _files(url, client, listing=True))]
    for index in sources.indexes:
        offered = list(_candidates(package, _files(f"{index.rstrip('/')}/{package.name}/", client)))
        found += offered
        if offered and sources.first_only:
            break
    found = [
        each for each in found if (package.pinned or not each.file.yanked) and not (each.tags and sources.source_only)
    ]
    versions = sorted(wanted.filter({each.version for each in found}, sources.prereleases or None), reverse=True)
    if not versions:
        raise GapError(f"the index has no {'such version' if found else 'such package'}; check the name and the index")
    for version in versions:
        if best := _best([each for each in found if each.version == version and _suits(each.file.python)]):
            break
    else:  # the install may be for another Python than ours
        best = next(each for each in found if each.version == versions[0])
    return Release(
        str(best.version), best.file.url, best.name, best.file.sha256 and "sha256:" + best.file.sha256.lower()
    )


def _suits(python: str) -> bool:
    try:
        return SpecifierSet(python).contains(_PYTHON)
    except InvalidSpecifier:
        return True


def _best(candidates: list[_Candidate]) -> _Candidate | None:
    """The wheel that fits this machine best, or else the source archive."""
    wheels = [each for each in candidates if each.tags]
    if all(each.tags.endswith("py3-none-any") for each in wheels):  # which spares working out this machine's tags
        return next(iter(wheels or candidates), None)
    from packaging.tags import parse_tag, sys_tags

    by_tag = {tag: each for each in wheels for tag in parse_tag(each.tags)}
    fitting = (by_tag[tag] for tag in sys_tags() if tag in by_tag)
    return next(fitting, None) or next((each for each in candidates if not each.tags), None)


def _candidates(package: Package, files: Iterator[_File]) -> Iterator[_Candidate]:
    for file in files:
        name = unquote(file.url.partition("#")[0].partition("?")[0].rpartition("/")[2])
        match = _WHEEL.fullmatch(name) or _SOURCE.fullmatch(name)
        if match and canonical(match[1]) == package.name:
            try:
                yield _Candidate(Version(match[2]), match[3], name, file)
            except InvalidVersion:
                continue


def _files(url: str, client: Client, *, listing: bool = False) -> Iterator[_File]:
    """With `listing`, the address is a `--find-links` one: a page, a folder of archives, or one archive."""
    folder = unquote(urlsplit(url).path) if url.startswith("file:") else ""
    if listing and not os.path.isdir(folder) and _SOURCE.fullmatch(url.replace(".whl", ".zip")):
        yield _File(url)
        return
    if listing and os.path.isdir(folder):
        yield from (_File("file://" + quote(os.path.join(folder, name))) for name in os.listdir(folder))
        return
    try:
        url, text = client.page(url + "index.html" if os.path.isdir(folder) else url, _ACCEPT)
    except NotFoundError:
        return
    if text.lstrip().startswith("{"):
        try:
            for each in json.loads(text)["files"]:
                python = each.get("requires-python") or ""
                yield _File(link(url, each["url"]), each["hashes"].get("sha256", ""), python, bool(each.get("yanked")))
        except (ValueError, LookupError, TypeError):
            raise GapError("the index's answer is not a list of files; check the index's address") from None
        return
    for anchor in re.findall(r"""(?i)<a\s((?:[^<>"']|"[^"]*+"|'[^']*+')*+)>""", text):
        pairs = re.findall(r"""([\w-]++)(?:\s*=\s*("[^"]*"|'[^']*'|\S+))?""", anchor)
        attributes = {name.lower(): html.unescape(value.strip("\"'")) for name, value in pairs}
        address, _, fragment = attributes.get("href", "").partition("#")
        sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else ""
        yield _File(link(url, address), sha256, attributes.get("data-requires-python", ""), "data-yanked" in attributes)
