// Keeps the end of a conversation in view as it grows, until the reader turns to something else.

const SLACK = 40;

/**
 * `held()` may give an element whose top should stay in view. `restart` follows again.
 * Call `move` after replacing content, as the browser's own jump would count as the reader's.
 */
export function followEnd(list, signal, held) {
  let [isFollowing, place] = [true, 0];
  const end = () => document.documentElement.scrollHeight - innerHeight;

  function move() {
    if (!isFollowing || !list.isConnected || !list.firstChild) return;
    scrollTo(0, Math.min(end(), scrollY + (held()?.getBoundingClientRect().top ?? Infinity) - 12));
    place = scrollY;
  }
  function onScroll() {
    if (!list.isConnected || Math.abs(scrollY - place) < 2) return;
    isFollowing = scrollY > end() - (scrollY < place ? 2 : SLACK) && !held();
    place = scrollY;
  }
  function onClick({ target }) {
    if (target.closest("a, button, input, summary") && !target.closest(".composer, .wait")) isFollowing = false;
  }
  const observer = new ResizeObserver(move);
  for (const element of [document.body, list]) observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  addEventListener("scroll", onScroll, { signal });
  addEventListener("click", onClick, { signal, capture: true });
  function restart() {
    isFollowing = true;
    move();
  }
  return { move, restart };
}
