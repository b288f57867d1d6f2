// The whole page is drawn from its state, at most once a frame. A hidden tab gets no frames, and so does no work.

let draw = () => {};
let isDue = false;

/** @param {() => void} how */
export function drawWith(how) {
  draw = how;
  draw();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/** For a key press, since the next one may come before the next frame and has to find its target. */
export function redrawNow() {
  draw();
}
