"""From an addon's `git` to its artifact. Addons that share a repository share each answer of its server."""

import asyncio
import time
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

from addonctl.lru import Lru
from addonctl.model import files, limits
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import digest
from addonctl.model.source import GitSource, Source
from addonctl.sources.errors import RemoteDown
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.git import overlays
from addonctl.sources.fetch.git.charts import ChartBuilder
from addonctl.sources.fetch.git.remote import Remote
from addonctl.sources.fetch.git.tree import Listing, Tree
from addonctl.sources.fetch.memo import Memo
from addonctl.sources.fetch.remote import RemoteCharts
from addonctl.sources.programs import Programs

_REPOSITORIES = 256
# After a failure, a server's answer serves for only so many seconds.
_AFTER_A_FAILURE = 3

# The commit of each ref, or why the server could not be asked.
Refs = Mapping[str, str] | str


class GitSources:
    def __init__(
        self, programs: Programs, charts: RemoteCharts, memo: Memo[Artifact], poll: float | None, *, restricted: bool
    ) -> None:
        """With `poll`, a server's answer serves for so many seconds."""
        self._programs, self._charts, self._memo = programs, charts, memo
        self._poll, self._restricted = poll, restricted
        self._refs = Memo[Refs](_REPOSITORIES, lambda _: 1)
        self._listings = Memo[Listing](limits.FILE_BYTES, lambda listing: listing.size)
        self._blobs: Lru[bytes] = Lru(limits.SOURCE_BYTES)

    async def fetch(self, addon: Addon, access: SourceAccess, commit: str = "") -> Artifact:
        """`commit` takes the place of the document's branch or tag."""
        try:
            return await self._fetch(addon, access, commit)
        except (SourceError, InvalidInput) as error:
            if not (commit or isinstance(error, RemoteDown)):
                # What a new document names may have been pushed since the last poll.
                self.expire(addon, older_than=_AFTER_A_FAILURE)
            raise

    async def _fetch(self, addon: Addon, access: SourceAccess, commit: str) -> Artifact:
        source = addon.spec.source
        assert source and source.git
        git, warnings = source.git, list[str]()
        remote = Remote(
            self._programs.locate("git"), _url(addon, git, self._restricted), access.credentials, self._restricted
        )
        tag = digest([git.url, git.tag]) if git.tag else ""
        if not (commit := commit or (git.commit or "").lower()):
            now = await self._resolve(remote, source, git, access)
            if (commit := first_seen(access, tag, now)) != now:
                warnings.append(
                    f"the tag {git.tag} has moved from {commit[:12]} to {now[:12]}, which is not followed. "
                    "To take that, give it as commit, or make a new tag."
                )
        location = _repository(remote), source.path, bool(source.helm), bool(source.kustomize), *addon.spec.values_files
        try:
            artifact = await self._memo.once((location, commit), partial(self._build, addon, source, remote, commit))
        except RemoteDown as error:
            raise RemoteDown(" ".join([*warnings, str(error)])) from None
        return replace(artifact, commit=commit, tag=tag, warnings=tuple(warnings))

    def expire(self, addon: Addon, older_than: float = 0) -> None:
        source = addon.spec.source
        assert source and source.git
        self._refs.forget((source.git.url, source.credentials), before=time.monotonic() - older_than)

    async def _resolve(self, remote: Remote, source: Source, git: GitSource, access: SourceAccess) -> str:
        async def ask() -> Refs:
            try:
                return await remote.refs()
            except RemoteDown as error:
                return str(error)

        since = access.since if self._poll is None else time.monotonic() - self._poll
        refs = await self._refs.once((git.url, source.credentials), ask, state=_repository(remote), since=since)
        if isinstance(refs, str):
            raise RemoteDown(refs)
        ref = f"refs/tags/{git.tag}" if git.tag else f"refs/heads/{git.branch}" if git.branch else "HEAD"
        if ref not in refs:
            what = f'tag "{git.tag}"' if git.tag else f'branch "{git.branch}"' if git.branch else "default branch"
            raise SourceError(f"{remote.shown} has no {what}. Check the name.")
        return refs[ref]

    async def _build(self, addon: Addon, source: Source, remote: Remote, commit: str) -> Artifact:
        async def list_files() -> Listing:
            return await asyncio.to_thread(Listing, await remote.listing(commit))

        listing = await self._listings.once((_repository(remote), commit), list_files)
        tree = Tree(listing, partial(self._read, remote, commit))
        path = await tree.resolve("", (source.path or "").lstrip("/"))
        if not (tree.is_file(path) or tree.is_folder(path)):
            raise SourceError(f"{remote.shown} has no {source.path} at commit {commit[:12]}. Check the path.")
        if source.helm:
            artifact = await ChartBuilder(tree, self._charts).build(path)
        else:
            artifact = await (
                overlays.build(self._programs, tree, path) if source.kustomize else _manifests(tree, path)
            )
        paths = {name: await tree.resolve("", name.lstrip("/")) for name in addon.spec.values_files}
        contents = await tree.read(paths.values())
        return replace(artifact, values={name: contents[each] for name, each in paths.items()})

    async def _read(self, remote: Remote, commit: str, names: Mapping[str, str]) -> Mapping[str, bytes]:
        """A commit that leaves an addon's files as they are costs no download of them."""
        repository = _repository(remote)
        found = {blob: data for blob in names if (data := self._blobs.get((repository, blob))) is not None}
        if missing := {blob: name for blob, name in names.items() if blob not in found}:
            for blob, data in (await remote.blobs(commit, missing)).items():
                self._blobs.put((repository, blob), data, len(data) + len(blob))
                found[blob] = data
        return found


@guard
def first_seen(access: SourceAccess, tag: str, commit: str) -> str:
    """A tag stands for one release, so whoever moves it must not change what clusters run."""
    return access.tags.get(tag, commit)


def _repository(remote: Remote) -> Hashable:
    """With the credentials in it, a private repository is not served to a document without them."""
    return digest([remote.url, dict(remote.credentials)])


def _url(addon: Addon, git: GitSource, restricted: bool) -> str:
    """A path starts at the document's file. As in Git, it is one unless a colon comes before any slash."""
    return git.url if restricted or ":" in git.url.partition("/")[0] else str(addon._resolve(git.url))


async def _manifests(tree: Tree, path: str) -> Artifact:
    def wanted(name: str, is_folder: bool) -> bool:
        return not any(part.startswith(".") for part in name.split("/")) and (is_folder or files.is_manifest(name))

    paths = {"": path} if tree.is_file(path) else await tree.files(path, wanted)
    contents = await tree.read(paths.values())
    # In the order of a local folder: its own files, and then each folder's.
    names = sorted(paths, key=lambda name: (name.split("/")[:-1], name))
    return Artifact.of_manifests({f"{path}/{name}".strip("/"): contents[paths[name]] for name in names})
