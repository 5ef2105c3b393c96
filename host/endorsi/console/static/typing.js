// Tells text from commands, so that a note typed with no form open neither moves nor arms anything.

// Letters of one word follow each other faster than this.
const WORD_GAP_MS = 300;

let typing = false;
let letter = null;
let letterAt = -Infinity;

// From a character that is no command until Enter, Esc or a click.
export const isTyping = () => typing;
export const startTyping = () => (typing = true);
export function endTyping() {
  typing = false;
  letter = null;
  letterAt = -Infinity;
}

// Some words, such as "far", are spelt with commands alone. One key pressed again and again is no word.
export function noteLetter(key) {
  if (key !== letter || !inWord()) [letter, letterAt] = [key, performance.now()];
}
export const inWord = () => performance.now() - letterAt < WORD_GAP_MS;
