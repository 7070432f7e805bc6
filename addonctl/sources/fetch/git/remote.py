"""Asking one Git server, with the `git` program. Credentials travel in its environment and in private files."""

import os
import re
import shlex
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from addonctl import scratch
from addonctl.model import limits
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.redaction import Redactor, with_bare_urls
from addonctl.sources.errors import RemoteDown
from addonctl.sources.fetch.artifact import check_size
from addonctl.sources.fetch.download import basic_auth
from addonctl.sources.programs import ProgramFailed, run

_HTTPS = re.compile(r"https://[^/@\s]+/\S*")
_SSH = re.compile(r"ssh://(\w[-\w.]*@)?[\w\[][-\w.:\[\]]*/\S+|\w[-\w.]*@\w[-\w.]*:[^\s:]\S*")
# Inside a Git hook, these would lead every command to the user's own repository.
_OF_A_REPOSITORY = re.compile("GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|.*OBJECT_DIRECTOR.*)")
_CONFIG = {
    # One pack and no loose objects, so that a limit on a file's size is one on the download.
    "fetch.unpackLimit": "1",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "30",
}
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_LONGEST_CAUSE = 400


@dataclass(frozen=True, slots=True)
class Remote:
    git: Path
    url: str
    credentials: Mapping[str, str] = field(repr=False)
    # For documents from a cluster: nothing of this machine's may be used or reached.
    restricted: bool

    @property
    def shown(self) -> str:
        """The URL for messages. Some hosts take a token as its user name."""
        return with_bare_urls(self.url) if self.url.startswith("http") else self.url

    async def refs(self) -> dict[str, str]:
        """The commit of HEAD, and of each branch and tag."""
        async with self._session() as session:
            listed = await session.ask("ls-remote", "--", self.url, "HEAD", "refs/heads/*", "refs/tags/*")
        pairs = (line.partition("\t")[::2] for line in listed.decode(errors="replace").splitlines())
        # An annotated tag comes twice, and the second time with its commit.
        return {name.removesuffix("^{}"): commit for commit, name in pairs}

    async def listing(self, commit: str) -> bytes:
        """What `ls-tree -r -z` prints. No file is downloaded for it, if the server can leave them out."""
        async with self._session() as session:
            await session.fetch("--depth=1", "--filter=blob:none", "origin", commit)
            return await session.run("ls-tree", "-r", "-z", commit)

    async def blobs(self, commit: str, names: Mapping[str, str]) -> dict[str, bytes]:
        """`names` has a path for each blob's ID."""
        async with self._session() as session:
            try:
                await session.fetch("--filter=blob:none", "--stdin", "origin", lines=names)
            except RemoteDown:
                # Some servers hand out only what a commit reaches.
                await session.fetch("--depth=1", "--no-filter", "origin", commit)
            sizes = await session.run("cat-file", "--batch-check=%(objectsize)", lines=names)
            return await _read(session, _within_limits(names, sizes.splitlines()))

    @asynccontextmanager
    async def _session(self) -> AsyncIterator["_Session"]:
        if self.restricted:
            check_restricted(self.url, self.credentials)
        with scratch.folder() as folder:
            yield _Session(self, folder, self._environment(folder))

    def _environment(self, folder: Path) -> dict[str, str | None]:
        env: dict[str, str | None] = {name: None for name in os.environ if _OF_A_REPOSITORY.fullmatch(name)}
        env |= isolated(folder) if self.restricted else {}
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_DIR": str(folder / "git"), "LC_ALL": "C"}
        config, credentials = dict(_CONFIG), self.credentials
        if "bearerToken" in credentials or ("password" in credentials and "identity" not in credentials):
            token = credentials.get("bearerToken", "").strip()
            value = f"Bearer {token}" if token else f"Basic {basic_auth(credentials)}"
            # Git would send the header to wherever a redirect leads.
            config |= {"http.extraHeader": f"Authorization: {value}", "http.followRedirects": "false"}
        if "ca.crt" in credentials:
            env["GIT_SSL_CAINFO"] = _private_file(folder / "ca.crt", credentials["ca.crt"])
        if self.restricted or credentials.keys() & {"identity", "known_hosts"}:
            env["GIT_SSH_COMMAND"] = shlex.join(self._ssh(folder))
        first = 0 if self.restricted else int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for index, (key, value) in enumerate(config.items(), first):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return env | {"GIT_CONFIG_COUNT": str(first + len(config))}

    def _ssh(self, folder: Path) -> list[str]:
        options, given = ["BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=10"], self.credentials
        if "known_hosts" in given:
            hosts = _private_file(folder / "known_hosts", given["known_hosts"])
            options += ["StrictHostKeyChecking=yes", f"UserKnownHostsFile={hosts}", "GlobalKnownHostsFile=/dev/null"]
        if "identity" in given or self.restricted:
            identity = _private_file(folder / "identity", given.get("identity", ""))
            options += [f"IdentityFile={identity}", "IdentitiesOnly=yes", "IdentityAgent=none"]
        return ["ssh", *(["-F", "/dev/null"] if self.restricted else []), *(f"-o{each}" for each in options)]


@guard
def check_restricted(url: str, credentials: Mapping[str, str]) -> None:
    if not (_HTTPS.fullmatch(url) or _SSH.fullmatch(url)):
        raise SourceError("the controller takes only https and ssh URLs for Git, and credentials only from secretRef.")
    if _SSH.fullmatch(url) and "known_hosts" not in credentials:
        raise SourceError(
            'Git over ssh needs a secretRef whose Secret has "known_hosts". "ssh-keyscan HOST" prints it.'
        )


@guard
def isolated(home: Path) -> dict[str, str | None]:
    """Without the machine's Git configuration, credential helpers, .netrc and SSH agent."""
    unset = {name: None for name in os.environ if name.startswith(("GIT_", "SSH_", "XDG_CONFIG", "NETRC"))}
    ours = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "https:ssh"}
    return {**unset, **ours, "HOME": str(home)}


def _private_file(path: Path, text: str) -> str:
    """ssh closes inherited descriptors, and refuses a key with Windows' line ends or with no last one."""
    path.touch(0o600)
    path.write_text("".join(f"{line.strip()}\n" for line in text.lstrip("\ufeff").splitlines()))
    return str(path)


@dataclass(slots=True)
class _Session:
    """A bare repository that lasts for one question."""

    remote: Remote
    folder: Path
    env: Mapping[str, str | None] = field(repr=False)

    async def run(self, *arguments: str, lines: Collection[str] = ()) -> bytes:
        with scratch.UnnamedFiles() as unnamed:
            unnamed.add("".join(f"{line}\n" for line in lines).encode())
            stdin = unnamed.descriptors[0]
            return await run(self.remote.git, arguments, env=self.env, stdin=stdin, largest_file=limits.GIT_BYTES)

    async def ask(self, *arguments: str, lines: Collection[str] = ()) -> bytes:
        try:
            return await self.run(*arguments, lines=lines)
        except SourceError as error:
            if any(each.stat().st_size >= limits.GIT_BYTES for each in self.folder.glob("git/objects/pack/*")):
                limit = limits.GIT_BYTES // limits.MIB
                raise SourceError(
                    f"{self.remote.shown} sends more than the limit of {limit} MiB for one fetch."
                ) from None
            said = str(error).partition("Please make sure")[0].replace("fatal: ", "").replace(str(self.folder), "")
            cause = " ".join(Redactor(self.remote.credentials.values()).scrub(with_bare_urls(said)).split())
            cause = cause[:_LONGEST_CAUSE].rstrip(".")
            raise RemoteDown(f"cannot read {self.remote.shown}: {cause}. Check url and secretRef.") from None

    async def fetch(self, *arguments: str, lines: Collection[str] = ()) -> None:
        if not (self.folder / "git").exists():
            await self.run("init", "--quiet", "--bare", "--template=")
            await self.run("remote", "add", "--", "origin", self.remote.url)
        await self.ask(*_FETCH, *arguments, lines=lines)


def _within_limits(names: Mapping[str, str], printed: Sequence[bytes]) -> dict[str, int]:
    """Each blob's size."""
    if not all(each.isdigit() for each in printed):
        raise ProgramFailed("the Git server did not send every file")
    sizes = dict(zip(names, map(int, printed), strict=True))
    for blob in (blob for blob, size in sizes.items() if size > limits.GIT_FILE_BYTES):
        raise SourceError(
            f"{names[blob]} is over the limit of {limits.GIT_FILE_BYTES // limits.MIB} MiB for a file in Git."
        )
    check_size(sum(sizes.values()))
    return sizes


async def _read(session: _Session, sizes: Mapping[str, int]) -> dict[str, bytes]:
    """In as many runs as the limit on a program's output takes."""
    batches, room = [list[str]()], limits.GIT_FILE_BYTES
    for blob, size in sizes.items():
        if (room := room - size) < 0:
            batches.append([])
            room = limits.GIT_FILE_BYTES - size
        batches[-1].append(blob)
    found = dict[str, bytes]()
    for batch in batches:
        # With an empty format, each blob lies between two newlines.
        printed, start = await session.run("cat-file", "--batch=", lines=batch), 1
        for blob in batch:
            found[blob] = printed[start : start + sizes[blob]]
            start += sizes[blob] + 2
    return found
