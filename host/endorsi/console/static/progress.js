// What the ledger says: who steers next and where, the tally, and the attempts so far.
import { amend, giveCause } from "./dialogs.js";
import { $, element, OUTCOMES, setGauge, setText } from "./shared/dom.js";

const percent = (share) => Math.round(100 * share);
const score = (tally) => `${tally.success}/${tally.attempts}`;

export function showProgress({ rig, kind, by_hand, setting, rule, causes, progress }) {
  const { card, total, left, protocol, attempts } = progress;
  setText($("rig"), rig === kind ? "twin (simulated)" : `${rig} (${kind})`);
  setText($("queue"), protocol ? `Protocol ${protocol}` : by_hand ? "Teleoperation" : "Candidate");
  for (const part of ["title", "subtitle", "instruction"]) setText($(part), card[part]);
  setText($("setting"), setting);
  setText($("rule"), rule);
  $("preflight").hidden = !card.preflight;
  if (card.preflight) setGauge($("preflight"), { ...card.preflight, text: `Pre-flight ${card.preflight.text}` });

  $("left").parentElement.hidden = left === null;
  setText($("left"), String(left));
  setText($("successes"), score(total));
  const others = [
    `${total.failure} F, ${total.emergency} E`,
    total.assisted && `${total.assisted} assisted`,
    total.interval && !protocol && `95% interval ${total.interval.map(percent).join("–")}%`,
  ];
  setText($("others"), others.filter(Boolean).join(" · "));
  $("others").hidden = progress.conditions.length > 0;
  const unlabelled = attempts.filter(({ labels }) => !labels.length).length;
  setText($("warning"), `${progress.warning} ${unlabelled ? `${unlabelled} unlabelled: click the ?.` : ""}`.trim());
  $("conditions").tBodies[0].replaceChildren(...progress.conditions.map(conditionRow));

  $("history").replaceChildren(...attempts.map(chip));
  $("history").scrollTop = $("history").scrollHeight;
  setText($("last-note"), attempts.at(-1)?.labels.at(-1)?.note ?? "");
  $("deviate").hidden = !protocol;
  const choice = (cause) => element("button", { onclick: () => giveCause($("causes").dataset.trial, cause) }, cause);
  $("causes").replaceChildren("Why?", ...causes.map(choice));
}

function conditionRow(tally) {
  const verdict = tally.halted ? "halted" : (tally.verdict ?? "");
  const versus = tally.p === null ? "" : `: ${tally.verdict} against the reference, P ${tally.p.toPrecision(2)}`;
  const cells = [tally.name, score(tally), verdict].map((text) => element("td", {}, text));
  return element("tr", { title: tally.name + versus, className: verdict }, ...cells);
}

function chip(attempt) {
  const { outcome, cause, note = "" } = attempt.labels.at(-1) ?? {};
  const words = [OUTCOMES[outcome] ?? "unlabelled", cause, attempt.assisted && "assisted"].filter(Boolean).join(", ");
  const title = `${attempt.name}: ${words}\n${note}`.trim();
  const button = element("button", { title, onclick: () => amend(attempt.trial) }, outcome ?? "?");
  if (outcome) button.dataset.outcome = outcome;
  button.classList.toggle("uncounted", !attempt.counted);
  button.classList.toggle("assisted", attempt.assisted);
  button.classList.toggle("noted", Boolean(note));
  return button;
}
