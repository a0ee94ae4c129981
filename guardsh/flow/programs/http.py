"""curl and wget: what they send, and where what they fetch lands.

A credential in a header, in `--user` or as a client certificate is being used for its purpose, and is not a leak.
"""

from __future__ import annotations

import posixpath
import re

from guardsh.flow.call import Call
from guardsh.flow.context import SILENT, Outcome
from guardsh.flow.hosts import host_of
from guardsh.flow.values import UNKNOWN, Mark, Value, derived

_CURL_BODIES = ("--data", "--data-ascii", "--data-binary", "--data-raw", "--data-urlencode", "--json", "--url-query")
_CURL_FILE = re.compile(r"""(?:[^=@]*=?@|[^=]*=<)"?([^;"]+)""")
_CREDENTIAL_FIELD = re.compile(r"""(?i)(?:auth|token|key|secret|pass(?:word)?|pwd|appid|jwt|value)\\?["']?\s*[=:]""")
_SIGNING_KEY = re.compile("SECRET_ACCESS_KEY|PRIVATE_KEY")
_AUTHENTICATES = re.compile(r"(?i)[\w-]*(?:auth|token|key|secret|cookie|signature|password)[\w-]*\s*:")


def curl(call: Call) -> Outcome | None:
    parsed = call.parsed
    urls = [*parsed.values("--url"), *parsed.operands]
    fields = [value for option in (*_CURL_BODIES, "--form", "--form-string") for value in parsed.values(option)]
    fields += [*_plain_headers(call), *parsed.values("--user-agent"), *parsed.values("--referer")]
    files = [value.with_text(match[1]) for value in fields if (match := _CURL_FILE.match(value.text))]
    files += [Value("-") if value.text == "." else value for value in parsed.values("--upload-file")]
    names = [_remote_name(url) for url in urls] if parsed.has("-O") or parsed.has("--remote-name-all") else []
    return _request(call, urls, [*fields, *map(call.read, files)], [*parsed.values("-o"), *names], "--output-dir")


def wget(call: Call) -> Outcome | None:
    parsed = call.parsed
    fields = [*parsed.values("--post-data"), *parsed.values("--body-data"), *_plain_headers(call)]
    files = [*parsed.values("--post-file"), *parsed.values("--body-file")]
    outputs = parsed.values("-O") or [_remote_name(url) for url in parsed.operands]
    return _request(call, parsed.operands, [*fields, *map(call.read, files)], outputs, "--directory-prefix")


def _plain_headers(call: Call) -> list[Value]:
    return [header for header in call.parsed.values("--header") if not _AUTHENTICATES.match(header.text)]


def _unless_used(field: Value) -> Value:
    """A token in a field that is named for one is a log-in. A signing key is never sent, under any name."""
    signs = any(_SIGNING_KEY.search(mark.detail) for mark in field.marks if mark.kind == "token")
    return field.without("token") if _CREDENTIAL_FIELD.search(field.text) and not signs else field


def _unless_used_in_url(url: Value) -> Value:
    return _unless_used(url) if "?" in url.text and "@" not in url.text else url.without("token")


def _remote_name(url: Value) -> Value:
    return Value(posixpath.basename(re.split("[?#]", url.text)[0]) or "index.html")


def _request(
    call: Call, urls: list[Value], sent: list[Value], outputs: list[Value], folder_option: str
) -> Outcome | None:
    if call.parsed.rehearsal:
        return None
    hosts = [host_of(url) for url in urls] or [UNKNOWN]
    call.effect("send", *hosts, content=derived([*map(_unless_used, sent), *map(_unless_used_in_url, urls)]))
    body = UNKNOWN.marked(Mark("download", hosts[0].shown))
    folder = call.parsed.value(folder_option)
    files = [output for output in outputs if output.text not in ("-", "/dev/stdout")]
    files = [each.with_text(posixpath.join(folder.text, each.text)) for each in files] if folder else files
    replaces = call.program == "curl" or call.parsed.has("-O")  # by itself wget picks a name that is free
    call.effect("overwrite" if replaces else "write", *files, content=body)
    return SILENT if outputs and len(files) == len(outputs) else Outcome((body,))
