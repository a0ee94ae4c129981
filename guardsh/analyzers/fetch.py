"""Downloads from a package index, with the caller's proxy, certificates and log-ins. Nothing fetched is run."""

import base64
import hashlib
import http.client
import os
import re
import ssl
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from guardsh import __version__
from guardsh.analyzers.run import GapError, Run
from guardsh.analyzers.sources import Release, Sources

_MAX_BYTES = 100 * 1024 * 1024
_MAX_REDIRECTS = 5
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class NotFoundError(GapError):
    pass


class Client:
    def __init__(self, sources: Sources, run: Run) -> None:
        self._sources = sources
        self._run = run

    def page(self, url: str, accept: str) -> tuple[str, str]:
        """The address after redirects, and the text."""
        url, chunks = self._open(url, accept)
        return url, b"".join(chunks).decode(errors="replace")

    def reaches(self, url: str) -> bool:
        """Whether the server answers at all."""
        try:
            self._request(urlsplit(url), "*/*")[0].close()
        except (OSError, ValueError, http.client.HTTPException):
            return False
        return True

    def download(self, release: Release) -> tuple[str, str]:
        """The archive's path and digest."""
        algorithm = release.digest.partition(":")[0] or "sha256"
        path = os.path.join(self._run.folder(), re.sub(r"[^\w.+-]", "_", release.filename)[-200:])
        digest = hashlib.new(algorithm)
        with open(path, "wb") as file:
            for chunk in self._open(release.url, "*/*")[1]:
                digest.update(chunk)
                file.write(chunk)
        found = f"{algorithm}:{digest.hexdigest()}"
        if release.digest not in ("", found):
            raise GapError("the archive does not have the hash that the index gives; do not install it from there")
        return path, found

    def _open(self, url: str, accept: str) -> tuple[str, Iterator[bytes]]:
        if url.startswith("file:"):
            return url, self._limited(_file_chunks(unquote(urlsplit(url).path)), "the folder")
        if self._run.offline:
            raise GapError(self._run.offline)
        for _ in range(_MAX_REDIRECTS):
            try:
                parts = urlsplit(url)
                connection, response = self._request(parts, accept)
            except (OSError, http.client.HTTPException) as error:
                raise self._failure(str(urlsplit(url).hostname), error) from None
            except ValueError:
                raise GapError("the index's address or log-in is not valid; correct the installer's settings") from None
            if response.status == http.client.OK:
                return url, self._limited(_chunks(connection, response), str(parts.hostname))
            connection.close()
            if response.status in (404, 410):
                raise NotFoundError(f"{parts.hostname} does not have it; check the name and the version")
            if not (location := response.getheader("Location")):
                raise GapError(f"{parts.hostname} answered {response.status}; check the index and your log-in to it")
            url = urljoin(url, location)
        raise GapError("the index redirects too often; check its address")

    def _failure(self, host: str, error: Exception) -> GapError:
        self._run.remaining()
        cause = getattr(error, "strerror", None) or type(error).__name__
        return GapError(f"{host} could not be reached ({cause}); check the network and the index's address")

    def _limited(self, chunks: Iterator[bytes], host: str) -> Iterator[bytes]:
        size = 0
        try:
            for chunk in chunks:
                self._run.remaining()
                if (size := size + len(chunk)) > _MAX_BYTES:
                    raise GapError("it is larger than the limit of 100 MiB; run guarddog on it yourself")
                yield chunk
        except (OSError, http.client.HTTPException) as error:
            raise self._failure(host, error) from None

    def _request(self, parts: SplitResult, accept: str) -> tuple[http.client.HTTPConnection, http.client.HTTPResponse]:
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(parts.scheme)
        headers = {"Accept": accept, "User-Agent": f"guardsh/{__version__}"}
        headers |= {"Authorization": login} if (login := self._login(parts)) else {}
        target = (parts.path or "/") + ("?" + parts.query if parts.query else "")
        proxy = self._proxy(parts)
        through = {"Proxy-Authorization": _basic(proxy)} if proxy and proxy.username else {}
        peer, timeout = proxy or parts, self._run.remaining()
        host, port = peer.hostname or "", peer.port or (443 if peer.scheme == "https" else 80)
        if parts.scheme == "https":
            connection: http.client.HTTPConnection = http.client.HTTPSConnection(
                host, port, timeout=timeout, context=self._tls
            )
            if proxy:
                connection.set_tunnel(parts.hostname, parts.port, through)
        else:
            connection = http.client.HTTPConnection(host, port, timeout=timeout)
            target, headers = (f"http://{_place(parts)}{target}", headers | through) if proxy else (target, headers)
        connection.request("GET", target, headers=headers)
        return connection, connection.getresponse()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        named = (self._sources.certificates, *(self._run.environment.get(name, "") for name in _CERTIFICATES))
        for path in filter(os.path.isfile, set(named) - {ssl.get_default_verify_paths().cafile}):
            context.load_verify_locations(path)
        return context

    def _proxy(self, parts: SplitResult) -> SplitResult | None:
        variables = {name.lower(): value for name, value in sorted(self._run.environment.items())}
        address = self._sources.proxy or variables.get(parts.scheme + "_proxy") or variables.get("all_proxy")
        exempt = [each.strip().lstrip(".") for each in variables.get("no_proxy", "").split(",")]
        if not address or any(
            each in ("*", _place(parts)) or f".{parts.hostname}".endswith("." + each) for each in exempt if each
        ):
            return None
        return urlsplit(address if "://" in address else "http://" + address)

    def _login(self, parts: SplitResult) -> str:
        """A log-in goes only to the host that it is for, whatever a page or a redirect points at."""
        for each in (parts, *map(urlsplit, (*self._sources.indexes, *self._sources.links))):
            if each.username and (each.scheme, _place(each)) == (parts.scheme, _place(parts)):
                return _basic(each)
        address = f"//{_place(parts)}{parts.path}"
        if login := next(
            (login for start, login in sorted(self._sources.logins, reverse=True) if address.startswith(start)), ""
        ):
            return login
        path = self._run.environment.get("NETRC") or self._run.home + "/.netrc"
        if not os.path.isfile(path):
            return ""
        import netrc

        try:
            entry = netrc.netrc(path).hosts.get(parts.hostname or "")
        except netrc.NetrcParseError:
            return ""  # as the installers do
        return _encoded(entry[0], entry[2]) if entry else ""


def link(page: str, target: str) -> str:
    """A page from the network cannot point at this machine's files."""
    url = urljoin(page, target)
    return url if page.startswith("file:") or not url.startswith("file:") else "refused:"


def _place(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]


def _basic(parts: SplitResult) -> str:
    return _encoded(unquote(parts.username or ""), unquote(parts.password or ""))


def _encoded(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _chunks(connection: http.client.HTTPConnection, response: http.client.HTTPResponse) -> Iterator[bytes]:
    try:
        if (response.length or 0) > _MAX_BYTES:
            raise GapError("it is larger than the limit of 100 MiB; run guarddog on it yourself")
        while chunk := response.read1(1 << 18):
            yield chunk
        if response.length:
            raise http.client.IncompleteRead(b"")
    finally:
        connection.close()


def _file_chunks(path: str) -> Iterator[bytes]:
    if not os.path.isfile(path):
        raise NotFoundError(f"{path} is missing; check the index")
    with open(path, "rb") as file:
        while chunk := file.read(1 << 18):
            yield chunk
