// Updates the page without pulling anything from under the person who is using it.
import { patch } from "./patch.js";

/** How long a decision's buttons refuse a click after they appear or move, which is longer than a person needs to notice. */
const settleMs = 600;
const controls = "a, button, summary, label, input, select, textarea";

/** @type {{ x: number, y: number } | null} */
let pointer = null;
/** @type {WeakMap<Element, number>} */
const settling = new WeakMap();

addEventListener("pointermove", (event) => {
  pointer = event.pointerType === "touch" ? null : { x: event.clientX, y: event.clientY };
});
document.documentElement.addEventListener("pointerleave", () => {
  pointer = null;
});

/**
 * Lists the fields whose text is not what the server sent.
 * @param {Element} within
 */
export function typedIn(within) {
  /** @type {NodeListOf<HTMLInputElement | HTMLTextAreaElement>} */
  const fields = within.querySelectorAll("input:not([type=search], [type=checkbox]), textarea");
  return [...fields].filter((field) => field.value !== field.defaultValue);
}

/**
 * Says where a control is on the screen, and where it leads.
 * @param {Element} control
 */
function placeOf(control) {
  const { left, top } = control.getBoundingClientRect();
  return `${control.isConnected} ${Math.round(left)} ${Math.round(top)} ${control.getAttribute("href")}`;
}

/**
 * Makes main like fresh, and reports whether it did. Unless the person asked for the change, it does not if that
 * would move the control under the pointer, or take away the focus, a selection or typed text.
 * @param {HTMLElement} main
 * @param {Element} fresh
 * @param {boolean} asked
 */
export function update(main, fresh, asked) {
  const focused = document.activeElement;
  const pointed = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(controls);
  const pointedPlace = pointed && placeOf(pointed);
  const typed = typedIn(main);
  const restoreSelection = selectionKeeper();
  const decisions = () => [...main.querySelectorAll("[data-guard] > footer")];
  const places = new Map(decisions().map((buttons) => [buttons, placeOf(buttons)]));
  const following = [...main.querySelectorAll("[data-follow]")].filter(
    (box) => box.scrollTop + box.clientHeight >= box.scrollHeight - 2,
  );

  const undo = patch(main, fresh);
  const lostFocus = focused instanceof HTMLElement && focused !== document.activeElement;
  const disturbed =
    lostFocus ||
    (pointed && placeOf(pointed) !== pointedPlace) ||
    typed.some((field) => !field.isConnected) ||
    restoreSelection.needed();
  if (disturbed && !asked) {
    undo();
    if (lostFocus) focused.focus({ preventScroll: true });
    restoreSelection.run();
    return false;
  }

  if (lostFocus) (focused.isConnected ? focused : main).focus({ preventScroll: true });
  // The pointer now rests on whatever came to lie there, which the person has not chosen.
  if (asked) pointer = null;
  for (const box of following) box.scrollTop = box.scrollHeight;
  for (const buttons of decisions()) {
    if (places.get(buttons) !== placeOf(buttons) && buttons.parentElement) settle(buttons.parentElement);
  }
  return true;
}

/** Notes the text that is selected outside any field, so that it can be selected again. */
function selectionKeeper() {
  const selection = getSelection();
  const range = selection?.rangeCount && !selection.isCollapsed ? selection.getRangeAt(0) : null;
  if (!range) return { needed: () => false, run: () => {} };
  const { startContainer, startOffset, endContainer, endOffset } = range;
  const text = range.toString();
  return {
    needed: () => range.toString() !== text,
    run: () => selection?.setBaseAndExtent(startContainer, startOffset, endContainer, endOffset),
  };
}

/** @param {Element} form */
function settle(form) {
  clearTimeout(settling.get(form));
  form.setAttribute("aria-busy", "true");
  settling.set(
    form,
    setTimeout(() => form.removeAttribute("aria-busy"), settleMs),
  );
}
