// Draws the page at most once a frame, however many things change.

let draw = () => {};
let frame = null;

export function drawWith(painter) {
  draw = painter;
}

export function redraw() {
  frame ??= requestAnimationFrame(drawNow);
}

/** For callers that go on to use the page, and for hidden tabs, which get no frames. */
export function drawNow() {
  cancelAnimationFrame(frame);
  frame = null;
  const focused = document.activeElement;
  draw();
  // Moving an element takes its focus away, and rows move when their verdict changes.
  if (focused?.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** An event handler that changes some state, and then shows it. */
export function act(change) {
  return (event) => {
    change(event);
    drawNow();
  };
}
