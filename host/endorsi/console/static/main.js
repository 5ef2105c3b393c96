// Joins the page to the server: what arrives is shown, and what the operator does is sent.
import { connect, lost, send } from "./connection.js";
import { bindAxes, dropKeys, gamepadPresses, held, holdKey, keyName, releaseKey } from "./controls.js";
import { amend, answer, closeDialog, deviate, followRecord, openDialog } from "./dialogs.js";
import { hintAfterKey, hintOfClick, showHint, WAY_OF_KEY } from "./hints.js";
import { showProgress } from "./progress.js";
import { $ } from "./shared/dom.js";
import { BETWEEN_ATTEMPTS, showLive, showLost, showRefusal } from "./status.js";
import { layOutAxes, trace } from "./traces.js";
import { endTyping, inWord, isTyping, noteLetter, startTyping } from "./typing.js";

const BEAT_MS = 45;
const STALE_PICTURE_MS = 500;
const BUTTON_OF_KEY = { r: "reset", enter: "arm", k: "check", d: "deviate" };
const OUTCOME_OF_KEY = { s: "S", f: "F", e: "E" };

const picture = $("picture").getContext("2d", { alpha: false });
let briefing = null;
let live = null;
let drawnAt = -Infinity;
let lastBeat = { at: 0, holding: false };
let setupCheck = false;
let hint = [0, 0];
// From a stop or a label until the server's word catches up with it.
let ending = false;

const attentive = () => document.visibilityState === "visible" && document.hasFocus();
const pictureIsLive = () => performance.now() - drawnAt < STALE_PICTURE_MS;
const running = () => ["arming", "running"].includes(live?.phase) && !ending;
const awaitsLabel = () => live.control && ["arming", "running", "stopped"].includes(live.phase) && !ending;

async function draw(jpeg) {
  const bitmap = await createImageBitmap(jpeg);
  picture.drawImage(bitmap, 0, 0);
  bitmap.close();
  drawnAt = performance.now();
  send("drawn");
}

function receive(message) {
  if (message.type === "briefing") {
    if (!briefing) {
      bindAxes(message.axes);
      layOutAxes(message.axes);
    }
    briefing = message;
    showProgress(briefing);
  } else if (message.type === "live") {
    live = message;
    if (live.phase !== "ready" && live.phase !== "arming") setupCheck = false;
    if (live.phase !== "running" && live.phase !== "stopped") {
      hint = [0, 0];
      ending = false;
    }
    showLive(live, briefing, { pictureIsLive: pictureIsLive(), attentive: attentive(), typing: isTyping(), setupCheck });
    showHint(live.hint);
    trace(live, briefing.axes);
    followRecord(briefing, BETWEEN_ATTEMPTS.includes(live.phase) || !live.control);
  } else if (!answer(message)) {
    showRefusal(message.error);
  }
}
connect(receive, draw);

// A heartbeat says that a person can see the scope and stop it.
function beat(controls = held()) {
  lastBeat = { at: performance.now(), holding: "axes" in controls };
  if (!live?.control || !attentive()) return;
  if (pictureIsLive()) send("beat", openDialog() ? {} : controls);
  else if (live.motors === "armed") send("away", { why: "picture" });
}

// Browsers give animation frames only to a page that is visible and running, so the heartbeat rides on them.
function everyFrame() {
  requestAnimationFrame(everyFrame);
  if (lost()) showLost(lost());
  for (const key of gamepadPresses()) {
    if (key === " ") stop();
    else if (!openDialog()) command(key);
  }
  const controls = held();
  const holding = "axes" in controls;
  if (performance.now() - lastBeat.at >= BEAT_MS || holding !== lastBeat.holding) beat(controls);
}
requestAnimationFrame(everyFrame);

function stop() {
  send("stop");
  dropKeys();
  ending ||= running();
}

function mark(outcome) {
  send("mark", { outcome });
  dropKeys();
  ending = true;
}

function away() {
  send("away");
  dropKeys();
}
addEventListener("blur", away);
addEventListener("pagehide", away);
document.addEventListener("visibilitychange", () => document.hidden && away());

function giveHint(given) {
  if (!live?.control || !running()) return;
  hint = given;
  send("hint", { way: hint });
}

// Carries out a key of the keyboard or the gamepad, and says whether it means anything now.
function command(key) {
  const button = key in BUTTON_OF_KEY && $(BUTTON_OF_KEY[key]);
  // A label is sent whatever this page believes the phase to be, since it also stops the motors.
  if (key in OUTCOME_OF_KEY) live?.control ? mark(OUTCOME_OF_KEY[key]) : stop();
  else if (key in WAY_OF_KEY && running()) giveHint(hintAfterKey(hint, key));
  else if (key === "n" && live && !awaitsLabel()) return amend();
  else if (key === "d" && (button.hidden || button.disabled)) return false;
  else if (!button) return false;
  else if (!button.hidden) button.click();
  return true;
}

function onKeyDown(event) {
  const key = keyName(event);
  if (key === "escape" || (key === " " && !openDialog())) {
    stop();
    if (key === "escape" && !event.isComposing) {
      closeDialog();
      endTyping();
    }
    return event.preventDefault();
  }
  if (openDialog()) return;
  // While Command is down, a Mac reports no other key's release.
  if (key === "meta") dropKeys();
  if (event.ctrlKey || event.metaKey || event.altKey) return send("typed");
  // Enter belongs to a button that the operator has tabbed to.
  if (key === "enter" && event.target instanceof HTMLButtonElement && !event.repeat && !isTyping()) return;
  const character = key.length === 1;
  if (!character && key !== "enter" && !key.startsWith("arrow")) return;
  event.preventDefault();
  if (event.repeat) return;

  if (running() || (live?.phase === "stopped" && key in OUTCOME_OF_KEY && !isTyping())) {
    // While the scope can move, a takeover and a label always work.
    if (holdKey(event)) beat();
    else if (!command(key) && character) startTyping();
  } else if (isTyping()) {
    if (key === "enter") endTyping();
    if (key in OUTCOME_OF_KEY) stop();
  } else if (key === "enter" || key === "k" || (key === "r" && !inWord())) {
    command(key);
  } else {
    // Enter arms only straight after R.
    send("typed");
    if (character) noteLetter(key);
    if (holdKey(event)) beat();
    else if (key !== "r" && !command(key) && character) startTyping();
  }
}
addEventListener("keydown", onKeyDown, { capture: true });
addEventListener("keyup", (event) => releaseKey(event) && beat(), { capture: true });

// A clicked button must not keep the focus, or the next Enter would press it again.
addEventListener("mousedown", (event) => event.target.closest?.("button") && event.preventDefault());
addEventListener("pointerdown", endTyping);
// An open menu would take the stop key, and the release of a held one.
addEventListener("contextmenu", (event) => openDialog() || event.preventDefault());

$("stop").onpointerdown = stop;
$("stop").onclick = (event) => event.detail === 0 && stop();
$("picture").onpointerdown = (event) => giveHint(hintOfClick(event));
$("amend").onclick = () => amend();
$("deviate").onclick = deviate;
const ACTIONS = {
  claim: () => send("claim"),
  reset: () => send("reset"),
  retry: () => send("reset"),
  arm: () => send("arm", { setup_check: setupCheck }),
  check: () => (setupCheck = !setupCheck),
  quit: () => send("quit"),
  ...Object.fromEntries(Object.values(OUTCOME_OF_KEY).map((outcome) => [`mark-${outcome}`, () => mark(outcome)])),
};
// The second half of a double click lands on whatever the first half brought up, and is no decision.
for (const [id, act] of Object.entries(ACTIONS)) $(id).onclick = (event) => event.detail < 2 && act();
