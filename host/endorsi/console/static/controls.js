// Hold-to-run controls for the robot's axes: keys, the buttons that show them, and gamepads.
import { $, element } from "./shared/dom.js";

// For each role: its word, the keys for its positive and negative ways, and the gamepad's stick.
const SIDEWAYS = { keys: ["arrowleft", "arrowright"], stick: 2 };
const BINDINGS = {
  insert: { words: "in, out", keys: ["a", "z"], stick: 1 },
  bend_up: { words: "up, down", keys: ["arrowup", "arrowdown"], stick: 3 },
  bend_left: { words: "left, right", ...SIDEWAYS },
  roll: { words: "roll", keys: [",", "."], stick: 0 },
};
const CAPS = { arrowup: "↑", arrowdown: "↓", arrowleft: "←", arrowright: "→" };
const KEY_OF_CODE = { Space: " ", Comma: ",", Period: ".", Digit1: "1", Digit2: "2", Digit3: "3" };
const HOME_KEY = "h";
const GEAR_OF_KEY = { 1: "slow", 2: "medium", 3: "fast" };

// Buttons by their number in the W3C's standard layout.
const PAD_ENABLE = 4;
const PAD_HOME = 5;
const KEY_OF_PAD_BUTTON = { 0: "s", 1: " ", 2: "f", 8: "r", 9: "enter", 12: "i", 13: "m", 14: "j", 15: "l" };
const DEAD_ZONE = 0.15;

// By physical key or by pointer, since Shift can change a key's name between its press and its release.
const heldKeys = new Map();
let bindings = [];
let gear = "medium";
let padKeys = [];
$("gear").textContent = gear;

// A scope that rolls in place of bending sideways rolls with the sideways controls.
export function bindAxes(axes) {
  const bendsSideways = axes.some(({ role }) => role === "bend_left");
  bindings = axes.map(({ role }) => ({ ...BINDINGS[role], ...(role === "roll" && !bendsSideways && SIDEWAYS) }));
  const groups = [...bindings, { words: "home", keys: [HOME_KEY] }];
  $("drive-keys").replaceChildren(
    element("span", { id: "hold-to" }),
    ...groups.map(({ words, keys }) => element("span", {}, ...keys.map(holdButton), ` ${words}`)),
  );
}

function holdButton(key) {
  const button = element("button", { tabIndex: -1, value: key }, CAPS[key] ?? key.toUpperCase());
  button.onpointerdown = ({ pointerId }) => {
    button.setPointerCapture(pointerId);
    heldKeys.set(pointerId, key);
  };
  button.onlostpointercapture = ({ pointerId }) => heldKeys.delete(pointerId);
  return button;
}

// On a layout with no Latin letters, or under an input method, a key goes by its place.
export function keyName({ key = "", code = "" }) {
  const byPlace = code.startsWith("Key") && (key === "Process" || /[^\x00-\x7f]/.test(key));
  return KEY_OF_CODE[code] ?? (byPlace ? code.slice(3) : key).toLowerCase();
}

// Says whether the key is a driving control. Auto-repeat never takes hold, so a stop needs a fresh press.
export function holdKey(event) {
  const key = keyName(event);
  if (key in GEAR_OF_KEY) {
    $("gear").textContent = gear = GEAR_OF_KEY[key];
    return true;
  }
  if (key !== HOME_KEY && !bindings.some(({ keys }) => keys.includes(key))) return false;
  if (!event.repeat) heldKeys.set(event.code, key);
  return true;
}

export const releaseKey = (event) => heldKeys.delete(event.code);
export const dropKeys = () => heldKeys.clear();

const connectedPads = () => [...navigator.getGamepads()].filter(Boolean);
const pads = () => connectedPads().filter((pad) => pad.mapping === "standard");

function deflection(value) {
  return (-Math.sign(value) * Math.max(Math.abs(value) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);
}

// The fields of a `Beat`: none while nothing is held.
export function held() {
  const down = new Set(heldKeys.values());
  // Sticks drift, and a pad may lie on one, so they count only under a held button.
  const enabled = pads().filter((pad) => pad.buttons[PAD_ENABLE].pressed);
  if (!down.size && !enabled.length) return {};
  const axes = bindings.map(({ keys: [positive, negative], stick }) => {
    const sum = enabled.reduce((sum, pad) => sum + deflection(pad.axes[stick]), down.has(positive) - down.has(negative));
    return Math.max(-1, Math.min(1, sum));
  });
  return { axes, home: down.has(HOME_KEY) || enabled.some((pad) => pad.buttons[PAD_HOME].pressed), gear };
}

// The keys that stand for the gamepad buttons pressed since the last call.
export function gamepadPresses() {
  const before = padKeys;
  padKeys = Object.entries(KEY_OF_PAD_BUTTON)
    .filter(([button]) => pads().some((pad) => pad.buttons[button].pressed))
    .map(([, key]) => key);
  return padKeys.filter((key) => !before.includes(key));
}

function showPads() {
  const unusable = connectedPads().length ? "This gamepad has no standard layout" : "";
  $("gamepad").textContent = pads().length ? "Gamepad: hold LB, B stops" : unusable;
}
addEventListener("gamepadconnected", showPads);
addEventListener("gamepaddisconnected", showPads);
