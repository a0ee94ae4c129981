"""Chooses the tarball that npm would take from a registry."""

import base64
import json
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from guardsh.analyzers.fetch import Client, link
from guardsh.analyzers.run import GapError
from guardsh.analyzers.sources import Release, Sources
from guardsh.analyzers.specs import SEMVER
from guardsh.analyzers.subjects import Package

_ACCEPT = "application/vnd.npm.install-v1+json, application/json; q=0.8"
_COMPARATOR = re.compile(r"(<=?|>=?|=|\^|~>?)?v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})(-[\w.-]+)?(?:\+[\w.-]+)?")
_Number = tuple[int, ...]
_Test = tuple[Callable[[_Number, _Number], bool], _Number]


def choose(package: Package, sources: Sources, client: Client) -> Release:
    url, text = client.page(f"{sources.indexes[0].rstrip('/')}/{package.name.replace('/', '%2f')}", _ACCEPT)
    try:
        document = json.loads(text)
        version = _version(package, document["versions"], document.get("dist-tags", {}))
        dist = document["versions"][version]["dist"]
        integrity = re.search(r"(sha512|sha256)-(\S+)", dist.get("integrity") or "")
        digest = f"{integrity[1]}:{base64.b64decode(integrity[2]).hex()}" if integrity else ""
        return Release(version, link(url, dist["tarball"]), "package.tgz", digest)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise GapError("the registry's answer does not describe a package; check the registry's address") from None


def _version(package: Package, versions: dict[str, Any], tags: dict[str, str]) -> str:
    tag = package.wanted or (package.installer.options.get("--tag") or ["latest"])[-1]
    if (exact := package.pinned or tags.get(tag)) in versions:
        return str(exact)
    suitable = [each for each in versions if satisfies(each, package.wanted)]
    if not suitable:
        raise GapError("the registry has no such version; check the version")
    if tags.get("latest") in suitable:
        return tags["latest"]
    return max(suitable, key=lambda each: (not versions[each].get("deprecated"), "-" not in each, _order(each)))


def _order(version: str) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdigit() else (1 << 62, part) for part in re.split(r"[.+-]", version)]


def satisfies(version: str, wanted: str) -> bool:
    """By npm's ranges. A prerelease suits only a range that names a prerelease of the same version."""
    match = re.fullmatch(SEMVER, version)
    if not match or (match[4] and version.partition("-")[0] + "-" not in wanted):
        return False
    number = tuple(map(int, match.groups()[:3]))
    for alternative in wanted.split("||"):
        words = re.sub(r"([<>=^~])\s+", r"\1", re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", alternative)).split()
        comparators = [comparator for word in words if (comparator := _COMPARATOR.fullmatch(word))]
        tests = (test for each in comparators for test in _tests(each[1] or "=", each[2]))
        if len(comparators) == len(words) and all(compare(number[: len(bound)], bound) for compare, bound in tests):
            return True
    return False


def _tests(sign: str, text: str) -> Iterator[_Test]:
    """Each bound is compared with as many of a version's numbers as it has itself."""
    bound = tuple(map(int, re.findall(r"\d+", re.split(r"[xX*]", text)[0])))
    if sign[0] in "^~":
        kept = 2 if sign[0] == "~" else next((count for count, part in enumerate(bound, 1) if part), len(bound))
        yield operator.eq, bound[:kept]
    yield {"<": operator.lt, "<=": operator.le, ">": operator.gt, "=": operator.eq}.get(sign, operator.ge), bound
