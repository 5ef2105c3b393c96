"""The console's websocket. One page has control; any page may watch, stop and amend."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from endorsi.console import messages as said
from endorsi.console import view
from endorsi.console.picture import Picture
from endorsi.console.session import BETWEEN_ATTEMPTS, STILL_OPEN, OperatorSession
from endorsi.console.terminal import ending_on_signals
from endorsi.errors import Refusal
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.video import to_jpeg
from endorsi.web import LocalServer
from endorsi_core import Reason

STATIC = Path(__file__).with_name("static")
# A slow page skips pictures, and never shows a backlog.
PICTURES_IN_FLIGHT = 2
REFRESH_S = 0.075
AWAY = {
    "attention": "The page in control was closed or hidden, or lost the keyboard.",
    "picture": "The picture on the page in control stood still. Check the camera and the connection.",
}
WATCHER_STOPPED = "Someone at a page that only watches made an emergency stop."

_decode = msgspec.json.Decoder(said.Request).decode


class Page:
    """One connected browser tab."""

    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.undrawn = 0
        self.drew = asyncio.Event()
        self.answers: deque[said.Answer] = deque()

    async def send(self, message: said.Message) -> None:
        await self.socket.send_text(msgspec.json.encode(message).decode())


class Console:
    """Serves an operator's session to its pages."""

    def __init__(self, session: OperatorSession, picture: Picture, port: int = 0) -> None:
        self._session, self._picture = session, picture
        self._controller: Page | None = None
        routes = [WebSocketRoute("/socket", self._attend), Route("/first-frame/{trial}", self._first_frame)]
        self.server = LocalServer(Starlette(routes=routes), STATIC, port)

    def end(self, *_: object) -> None:
        self._session.stop(Reason.INTERRUPTED)
        self.server.stop()

    def _first_frame(self, request: Request) -> Response:
        trial = request.path_params["trial"]
        if trial in [attempt.trial for attempt in self._session.progress.attempts]:
            with suppress(Refusal):
                for pixels in open_recording(self._session.cart.workspace, trial).frames():
                    return Response(to_jpeg(pixels), media_type="image/jpeg")
        return Response(status_code=404)

    async def _attend(self, socket: WebSocket) -> None:
        await socket.accept()
        page = Page(socket)
        self._controller = self._controller or page
        tasks = [asyncio.create_task(work(page)) for work in (self._listen, self._show)]
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if page is self._controller:
                self._session.stop(Reason.OPERATOR_LEASE, AWAY["attention"])
                self._controller = None
            for task in tasks:
                task.cancel()
        for task in ended:
            with suppress(WebSocketDisconnect, msgspec.DecodeError):
                task.result()

    async def _show(self, page: Page) -> None:
        briefed, shown = None, None
        while True:
            # Made in this order and sent in the other, so that each arrives after the facts behind it.
            answers = [page.answers.popleft() for _ in range(len(page.answers))]
            live = view.live(self._session, self._picture, page is self._controller)
            if (briefing := view.briefing(self._session)) != briefed:
                briefed = briefing
                await page.send(briefing)
            for message in (live, *answers):
                await page.send(message)
            if page.undrawn >= PICTURES_IN_FLIGHT:
                page.drew.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(page.drew.wait(), REFRESH_S)
            elif jpeg := await asyncio.to_thread(self._picture.newer_than, shown, REFRESH_S):
                page.undrawn += 1
                shown = jpeg
                await page.socket.send_bytes(jpeg)

    async def _listen(self, page: Page) -> None:
        while (message := await page.socket.receive())["type"] == "websocket.receive":
            request = _decode(message.get("text") or "")
            try:
                done = self._obey(page, request)
            except Refusal as refusal:
                done = Future()
                done.set_exception(refusal)
            if done:
                done.add_done_callback(self._answerer(page, request))

    def _answerer(self, page: Page, request: said.Request) -> Callable[[Future[None]], None]:
        def answer(done: Future[None]) -> None:
            error = done.exception()
            text = self._session.trials.conceal(str(error) or repr(error)) if error else ""
            page.answers.append(said.Answer(type(request).__name__.lower(), text))

        return answer

    def _obey(self, page: Page, request: said.Request) -> Future[None] | None:
        session = self._session
        in_control = page is self._controller
        match request:
            case said.Stop():
                # As in the terminal, the operator's stop is the label E. A watcher's stop gives no label.
                if in_control and session.phase == "running":
                    return session.mark("E")
                session.stop(Reason.EMERGENCY, "" if in_control else WATCHER_STOPPED)
            case said.Amend():
                return session.amend(request)
            case said.Deviate():
                return session.deviate(request)
            case said.Drawn():
                page.undrawn = max(page.undrawn - 1, 0)
                page.drew.set()
            case said.Claim() if not in_control:
                if session.cart.loop.armed or session.phase == "arming":
                    raise Refusal("the motors are armed. Stop them before you take control.")
                session.stop(Reason.OPERATOR)
                self._controller = page
            case _ if in_control:
                return self._command(request)
            case said.Beat() | said.Away() | said.Typed():
                pass
            case _:
                raise Refusal("this page only watches. Take control first.")
        return None

    def _command(self, request: said.Request) -> Future[None] | None:
        session = self._session
        match request:
            case said.Beat():
                session.beat(request)
            case said.Away(why):
                session.stop(Reason.OPERATOR_LEASE, AWAY[why])
            case said.Typed():
                session.take_back_reset()
            case said.Hint(way):
                session.cart.set_hint(way)
            case said.Reset():
                return session.reset()
            case said.Arm(setup_check):
                if obstacle := view.obstacle(session, self._picture):
                    raise Refusal(obstacle)
                return session.arm(setup_check)
            case said.Mark(outcome):
                return session.mark(outcome)
            case said.Quit():
                if session.phase not in BETWEEN_ATTEMPTS:
                    raise Refusal(STILL_OPEN)
                self.end()
        return None


@contextmanager
def open_console(session: OperatorSession, port: int = 0) -> Iterator[Console]:
    with session, Picture(session.cart.camera) as picture:
        console = Console(session, picture, port)
        with console.server:
            yield console


def run_console(session: OperatorSession, port: int) -> None:
    """Serve the operator's page until they quit, or a signal comes."""
    with open_console(session, port) as console, ending_on_signals(console.end):
        click.echo(f"ready: {console.server.url}")
        click.echo("Open that address on this machine. Ctrl-C stops the motors and ends.", err=True)
        console.server.open_browser()
        console.server.wait()
    session.check_labelled()
