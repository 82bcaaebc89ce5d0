"""The endpoints that write. Each learns who is asking before it reads any of the body."""

from typing import Annotated

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import Response

from clawhub.errors import RegistryError
from clawhub.registry.base import Publication
from clawhub.server.site import (
    MAX_JSON_BYTES,
    Site,
    as_ref,
    decode,
    json_reply,
    limited,
    read_body,
    read_json,
    requested_ref,
)
from clawhub.server.uploads import Promise
from clawhub.skill.files import MAX_SKILL_FILES
from clawhub.skill.ref import SkillRef

MAX_FILE_BYTES = 10 << 20
MAX_TOTAL_BYTES = 50 << 20


class _Uploaded(Promise, frozen=True, rename="camel"):
    storage_id: str

    @property
    def promise(self) -> Promise:
        return Promise(self.path, self.size, self.sha256)


class _Payload(Struct, rename="camel"):
    slug: str
    version: str
    display_name: Annotated[str, Meta(max_length=200)] = ""
    changelog: Annotated[str, Meta(max_length=100_000)] = ""
    owner_handle: str | None = None
    tags: Annotated[tuple[str, ...], Meta(max_length=100)] = ("latest",)
    topics: list[str] | None = None
    categories: list[str] | None = None
    migrate_owner: bool = False
    files: list[_Uploaded] = []


class _Change(Struct, rename="camel"):
    owner_handle: str | None = None
    version: str | None = None


async def issue_ticket(site: Site, request: Request) -> Response:
    user = site.writer(request)
    promise = await read_json(request, Promise, 1 << 16)
    _check_sizes([(promise.path, promise.size)])
    ticket = await run_in_threadpool(site.uploads.issue, user, promise)
    return json_reply(
        {"uploadUrl": f"{site.url(request)}/api/v1/skills/-/upload/{ticket}", "uploadTicket": ticket}
    )


async def upload(site: Site, request: Request) -> Response:
    user, ticket = site.writer(request), request.path_params["ticket"]
    content = await read_body(request, site.uploads.promise(user, ticket).size)
    await run_in_threadpool(site.uploads.fill, user, ticket, content)
    return json_reply({"storageId": ticket})


async def publish(site: Site, request: Request) -> Response:
    user = site.writer(request)
    match request.headers.get("content-type", "").partition(";")[0].strip().lower():
        case "multipart/form-data":
            payload, parts = await _read_form(request)
        case "application/json":
            payload, parts = await read_json(request, _Payload), []
        case _:
            raise RegistryError("send a skill as multipart/form-data or application/json", status=415)
    return json_reply(await run_in_threadpool(_publish, site, user, payload, parts))


async def set_tag(site: Site, request: Request) -> Response:
    ref, change = await _read_change(site, request)
    tag = request.path_params["tag"]
    if not change.version:
        raise RegistryError("the request names no `version`")
    await run_in_threadpool(site.registry.set_tag, ref, tag, change.version)
    return json_reply({"ok": True, "slug": ref.slug, "tag": tag, "version": change.version})


async def set_deleted(site: Site, request: Request) -> Response:
    """Delete or undelete a skill; withdraw or restore a version."""
    ref, change = await _read_change(site, request)
    version = request.path_params.get("version")
    if change.version not in (None, version):
        raise RegistryError("the `version` in the body is not the one in the address")
    await run_in_threadpool(site.registry.set_deleted, ref, request.method == "DELETE", version=version)
    return json_reply({"ok": True})


def _publish(site: Site, user: str, payload: _Payload, parts: list[tuple[str, bytes]]) -> object:
    ref = _own(as_ref(payload.slug, payload.owner_handle), user)
    if payload.migrate_owner:
        raise RegistryError("this registry does not move skills between owners", status=501)
    _check_sizes([(path, len(data)) for path, data in parts] + [(f.path, f.size) for f in payload.files])
    parts += [(f.path, site.uploads.content(user, f.storage_id, f.promise)) for f in payload.files]
    files = dict(parts)
    if len(files) < len(parts):
        raise RegistryError("the request holds one path twice")
    labels = {"topics": payload.topics, "categories": payload.categories}
    publication = Publication(
        ref=ref,
        version=payload.version,
        files=files,
        display_name=payload.display_name,
        changelog=payload.changelog,
        tags=payload.tags,
        extra={name: values for name, values in labels.items() if values is not None},
    )
    published = site.registry.publish(publication)
    for uploaded in payload.files:
        site.uploads.discard(user, uploaded.storage_id)
    ids = {"skillId": f"{user}/{ref.slug}", "versionId": published.version_id}
    return {"ok": True, **ids, "publicationStatus": published.status}


async def _read_form(request: Request) -> tuple[_Payload, list[tuple[str, bytes]]]:
    body = limited(request, MAX_TOTAL_BYTES + MAX_JSON_BYTES)
    try:
        form = await MultiPartParser(request.headers, body, max_files=MAX_SKILL_FILES, max_fields=8).parse()
    except MultiPartException as error:
        raise RegistryError(f"the form cannot be read: {error.message}") from error
    try:
        payload = form.get("payload")
        if not isinstance(payload, str):
            raise RegistryError("the form has no text field `payload`")
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        if len(parts) < len(form.getlist("files")):
            raise RegistryError("each `files` part of the form needs a filename")
        return decode(payload, _Payload), [(part.filename or "", await part.read()) for part in parts]
    finally:
        await form.close()


async def _read_change(site: Site, request: Request) -> tuple[SkillRef, _Change]:
    user = site.writer(request)
    change = await read_json(request, _Change, 1 << 16)
    return _own(requested_ref(request, change.owner_handle), user), change


def _own(ref: SkillRef, user: str) -> SkillRef:
    if ref.owner not in (None, user):
        raise RegistryError(f"this token writes only under @{user}, not @{ref.owner}", status=403)
    return SkillRef(ref.slug, user)


def _check_sizes(sizes: list[tuple[str, int]]) -> None:
    for path, size in sizes:
        if not 0 <= size <= MAX_FILE_BYTES:
            raise RegistryError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    if sum(size for _, size in sizes) > MAX_TOTAL_BYTES:
        raise RegistryError(f"the skill is larger than {MAX_TOTAL_BYTES >> 20} MiB")
