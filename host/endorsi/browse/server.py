"""The browser page's requests. Only a label's request writes to the workspace."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import av
import msgspec
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from endorsi.analysis.videos import anonymous_video
from endorsi.browse.catalogue import CatalogueCache
from endorsi.browse.exporting import export_trial
from endorsi.browse.generations import view_lineage
from endorsi.browse.viewing import check_ended, filmed_recording, replayed, thumbnail, view_trial
from endorsi.errors import Refusal
from endorsi.evidence.candidates import find_digest, open_candidate
from endorsi.evidence.files import partial, visible
from endorsi.evidence.lessons import picture_file
from endorsi.evidence.recordings import FRAMES, VIDEO, seal_interrupted
from endorsi.evidence.selection import select_trial
from endorsi.evidence.trials import FAILURE_CAUSES, SUCCESS_CAUSES, Label, TrialEntry, label_trial
from endorsi.evidence.workspace import Workspace
from endorsi.web import LocalServer, json_response, read_body

STATIC = Path(__file__).with_name("static")
VIDEOS_KEPT = 32


class Labelling(msgspec.Struct, forbid_unknown_fields=True):
    label: Label
    seen: str  # the trial's `label_hash`, as the page showed it


class Browser:
    """The page's server. `scratch` is a private folder for videos and exports."""

    def __init__(self, workspace: Workspace, operator: str | None, scratch: Path) -> None:
        self._workspace, self._operator, self._scratch = workspace, operator, scratch
        self._catalogues = CatalogueCache(workspace)

    def app(self) -> Starlette:
        self._catalogues.current()  # a ledger that cannot be trusted is refused in the terminal
        routes = [
            Route("/workspace", self._about),
            Route("/trials", self._listing),
            Route("/trials/{trial}", self._view),
            Route("/trials/{trial}/thumbnail", self._thumbnail),
            Route("/trials/{trial}/video", self._video),
            Route("/trials/{trial}/replay/{candidate}", self._replay),
            Route("/trials/{trial}/export.{suffix}", self._export),
            Route("/trials/{trial}/label", self._label, methods=["PUT"]),
            Route("/lineage", lambda _: json_response(view_lineage(self._catalogues.current()))),
            Route("/candidates/{candidate}/targets/{trial}", self._targets),
        ]
        failures = (Refusal, OSError, av.FFmpegError, ModuleNotFoundError)
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(failures, _explain))

    def _trial(self, request: Request) -> TrialEntry:
        return self._catalogues.current().trial(request.path_params["trial"])

    def _about(self, _: Request) -> Response:
        about = {
            "name": self._workspace.root.name,
            "writable": self._workspace.is_writable,
            "candidates": list(self._catalogues.current().record.names.items()),
            "causes": {"S": SUCCESS_CAUSES, "F": FAILURE_CAUSES, "E": FAILURE_CAUSES},
        }
        return json_response(about)

    def _listing(self, request: Request) -> Response:
        page = request.query_params.get("page", "")[:9]
        number = int(page) if page.isdecimal() else 1
        return json_response(self._catalogues.current().listing(request.query_params, number))

    def _view(self, request: Request) -> Response:
        catalogue = self._catalogues.current()
        return json_response(view_trial(catalogue, catalogue.trial(request.path_params["trial"])))

    def _thumbnail(self, request: Request) -> Response:
        return Response(thumbnail(self._workspace, self._trial(request)), media_type="image/jpeg")

    def _video(self, request: Request) -> Response:
        """A trial's video, served from a file, since a player asks for parts of it."""
        trial, folder = self._trial(request), self._scratch / "videos"
        path = folder / f"{trial.id}.mp4"
        if not path.exists():
            for old in sorted(visible(folder), key=lambda file: -file.stat().st_mtime)[VIDEOS_KEPT:]:
                old.unlink(missing_ok=True)
            with partial(folder) as staging:
                staging.write_bytes(anonymous_video(filmed_recording(self._workspace, trial, VIDEO, FRAMES)))
                staging.replace(path)
        return FileResponse(path)

    def _replay(self, request: Request) -> Response:
        """A line of JSON for each frame, so that the page draws as it goes, and leaving it ends the work."""
        trial = select_trial(self._workspace, self._trial(request).id, counting=True)

        def lines() -> Iterator[bytes]:
            try:
                for speeds in replayed(self._workspace, trial, request.path_params["candidate"]):
                    yield msgspec.json.encode(speeds) + b"\n"
            except (Refusal, ModuleNotFoundError) as error:
                yield msgspec.json.encode({"error": _words(error)}) + b"\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    def _export(self, request: Request) -> Response:
        trial_id = self._trial(request).id
        path = Path(mkdtemp(dir=self._scratch), f"{trial_id}.{request.path_params['suffix']}")
        export_trial(self._workspace, trial_id, path)
        return FileResponse(path, filename=path.name, background=BackgroundTask(path.unlink))

    async def _label(self, request: Request) -> Response:
        labelling = await read_body(request, Labelling, "label")
        return await run_in_threadpool(self._save, request, labelling)

    def _save(self, request: Request, labelling: Labelling) -> Response:
        trial, given = self._trial(request), labelling.label
        if not self._workspace.is_writable:
            raise Refusal(f"{self._workspace.root} is read-only. Work in a copy of it.")
        check_ended(self._workspace, trial)
        if trial.seal is None:
            seal_interrupted(self._workspace)
        # A judge's word stays the judge's while the outcome stands.
        by = trial.label.by if trial.label and trial.outcome == given.outcome else "person"
        label_trial(self._workspace, trial.id, replace(given, by=by), self._operator, labelling.seen)
        return self._view(request)

    def _targets(self, request: Request) -> Response:
        digest = find_digest(self._workspace, request.path_params["candidate"])
        candidate = open_candidate(self._workspace.candidates / digest)
        return Response(candidate.read(picture_file(request.path_params["trial"])), media_type="image/jpeg")


def _words(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"this needs {error.name}. In the EndoRSI folder, run: pip install '.[cpu,analysis]'"
    return str(error)


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(_words(error), 422)


@contextmanager
def serve(workspace: Workspace, operator: str | None = None, port: int = 0) -> Iterator[LocalServer]:
    with (
        TemporaryDirectory() as scratch,
        LocalServer(Browser(workspace, operator, Path(scratch)).app(), STATIC, port) as server,
    ):
        yield server
